#!/bin/sh
# Usage: on_hosts.sh HOSTS RANKS_EACH openmpi|mpich|mpi-abi MPIEXEC PROGRAM...
# Runs a job on hosts that are network, UTS and mount namespaces, as a user who is not root.
# Each host runs the commands in $SET_UP_HOST, with its number as $1, before it is wired up.
# With OWN_IPC=1 they are IPC namespaces too, which is how UCX tells hosts apart.
set -eu
PATH=$PATH:/usr/sbin:/sbin
ipc=${OWN_IPC:+--ipc}

# mpirun calls this script again in place of ssh.
if [ -n "${HOST_PIDS:-}" ]; then
	while [ "${1#-}" != "$1" ]; do shift; done
	pid=$(echo "$HOST_PIDS" | cut -d ' ' -f "${1#host}")
	shift
	exec nsenter --target "$pid" --net --uts --mount ${ipc:+"$ipc"} --wd="$PWD" sh -c "$*"
fi

[ -n "${ON_FIRST_HOST:-}" ] || ON_FIRST_HOST=1 exec unshare --map-user=1000 --map-group=1000 \
	--keep-caps --net --uts --mount ${ipc:+"$ipc"} "$0" "$@"

count=$1 each=$2 mpi=$3 mpiexec=$4 self=$(readlink -f "$0")
shift 4

names=$(mktemp) others=''
{
	echo 127.0.0.1 localhost
	seq "$count" | sed 's/.*/192.0.2.& host&/'
} >"$names"
mount --bind "$names" /etc/hosts
rm "$names"
for _ in $(seq 2 "$count"); do
	unshare --net --uts --mount ${ipc:+"$ipc"} tail --pid=$$ -s 0.2 -f /dev/null >/dev/null 2>&1 &
	others="$others $!"
	until [ "$(cat /proc/$!/comm)" = tail ]; do sleep 0.01; done
done

on() {
	nsenter --target "$pid" --net --uts --mount sh -ec "$1" sh "$number"
}

# The first host has a wire like the others, since UCX will not use a bridge.
ip link add switch up type bridge
number=0 hosts=''
for pid in $$ $others; do
	number=$((number + 1)) hosts=$hosts,host$number:$each
	on "hostname host$number; mount -t sysfs none /sys; ip link set lo up
		${SET_UP_HOST:-}"
	ip link add port$number up master switch type veth peer name wire netns "$pid"
	on "ip address add 192.0.2.$number/24 dev wire; ip link set wire up"
done
for pid in $$ $others; do
	on 'until ip link show wire | grep -q "state UP"; do sleep 0.02; done'
done

# The program is given no interface: it must find one that is not loopback.
unset FI_TCP_IFACE FI_NET_IFACE FI_SOCKETS_IFACE PMIX_MCA_ptl_tcp_if_include
export HOST_PIDS="$$$others" HYDRA_IFACE=wire
# MPICH 4.0 can hang in MPI_Finalize over UCX's TCP, so its own messages take a short cut.
export UCX_TLS=posix,self
export OMPI_MCA_oob_tcp_if_include=wire OMPI_MCA_btl_tcp_if_include=wire OMPI_MCA_btl=self,tcp
hosts=${hosts#,} ranks=$((count * each))
case $mpi in
openmpi) exec "$mpiexec" --mca plm_rsh_agent "$self" --host "$hosts" -n $ranks "$@" ;;
*) exec "$mpiexec" -launcher rsh -launcher-exec "$self" -hosts "$hosts" -n $ranks "$@" ;;
esac
