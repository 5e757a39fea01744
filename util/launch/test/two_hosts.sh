#!/bin/sh
# Usage: two_hosts.sh openmpi|mpich MPIEXEC PROGRAM...
# In fresh network, UTS and mount namespaces: makes a second host, and runs two ranks on each.
set -eu
PATH=$PATH:/usr/sbin:/sbin

# mpirun calls this script again in place of ssh.
if [ -n "${OTHER_HOST:-}" ]; then
	while [ "${1#-}" != "$1" ]; do shift; done
	shift
	exec nsenter --target "$OTHER_HOST" --net --uts --mount --wd="$PWD" sh -c "$*"
fi

unshare --net --uts --mount sleep 120 >/dev/null 2>&1 &
export OTHER_HOST=$!
trap 'kill $OTHER_HOST' EXIT
until [ "$(cat /proc/$OTHER_HOST/comm)" = sleep ]; do sleep 0.01; done

ip link add wire type veth peer name wire netns $OTHER_HOST
# shellcheck disable=SC2016 # the inner shell expands it
set_up='hostname $1; mount -t sysfs none /sys
	ip address add $1/24 dev wire; ip link set lo up; ip link set wire up'
sh -ec "$set_up" sh 192.0.2.1
nsenter --target $OTHER_HOST --net --uts --mount sh -ec "$set_up" sh 192.0.2.2
for host in $$ $OTHER_HOST; do
	until nsenter --target "$host" --net ip link show wire | grep -q 'state UP'; do sleep 0.02; done
done

# The program is given no interface: it must find one that is not loopback.
unset FI_TCP_IFACE FI_NET_IFACE FI_SOCKETS_IFACE
export FI_OFI_SCHED_SHM=0 HYDRA_IFACE=wire UCX_NET_DEVICES=wire UCX_TLS=tcp,self
export OMPI_MCA_oob_tcp_if_include=wire OMPI_MCA_btl_tcp_if_include=wire OMPI_MCA_btl=self,tcp
self=$(readlink -f "$0") hosts=192.0.2.1:2,192.0.2.2:2 mpi=$1 mpiexec=$2
shift 2
case $mpi in
openmpi) "$mpiexec" --mca plm_rsh_agent "$self" --host $hosts -n 4 "$@" ;;
mpich) "$mpiexec" -launcher rsh -launcher-exec "$self" -hosts $hosts -n 4 "$@" ;;
esac
