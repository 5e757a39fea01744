#!/bin/busybox sh
# shellcheck shell=sh
# The init of the machine that guest.sh starts.  The two talk through the files in /share.
[ $$ -eq 1 ] || {
	echo 'Only the guest of guest.sh runs this.' >&2
	exit 2
}
export PATH=/usr/sbin:/usr/bin:/sbin:/bin

# A step of the set-up.  guest.sh finds the reason for a failure on the console.
must() {
	"$@" 2>/error && return
	echo "init: $* failed: $(head -n 1 /error)"
	reboot -f
}

mount_files() {
	options=trans=virtio,version=9p2000.L,msize=512000
	must mount -t 9p -o $options share /share
	must mount -t 9p -o $options,ro,cache=loose host /host
	must mount -o bind /host /guest
	must mount -t sysfs none /guest/sys
	must mount -t devtmpfs none /guest/dev
	must mkdir /guest/dev/shm /guest/dev/pts
	must mount -t devpts none /guest/dev/pts
	must mount -t tmpfs none /guest/dev/shm
	must mount -t tmpfs none /guest/run
	must mkdir -m 1777 /guest/run/tmp
	must ln -s /proc/self/fd /guest/dev/fd
	must ln -s fd/0 /guest/dev/stdin
	must ln -s fd/1 /guest/dev/stdout
	must ln -s fd/2 /guest/dev/stderr

	# Those mounts would hide a build tree or a source that lies below them.
	grep -Eo '^/(run|dev/shm)/[^/]+' /share/folders | sort -u | while read -r folder; do
		must mkdir -p "/guest$folder"
		must mount -o bind "/host$folder" "/guest$folder"
	done
}

set_up_network() {
	must hostname guest
	printf '127.0.0.1 localhost\n192.0.2.1 guest\n' >/hosts
	must mount -o bind /hosts /guest/etc/hosts
	# A link-local address would appear in the middle of a test, and give it a second domain.
	echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
	must ip link set lo up
	must ip link add wire type veth
	must ip address add 192.0.2.1/24 dev wire
	must ip link set veth0 up
	# Large enough for RoCE's largest packet, since every packet is costly here.
	must ip link set wire mtu 4200 up
	must chroot /guest /bin/sh -c 'rdma link add rxe0 type rxe netdev wire'
	must test -c /guest/dev/infiniband/uverbs0
}

# The command has a PID namespace, so that whatever it leaves running ends and lets go of the pipe.
if [ "${1:-}" = job ]; then
	mount -t proc none /guest/proc || exit
	# libfabric 1.17 reads all of this in every process.
	mount -o bind /guest/dev/null /guest/proc/kallsyms
	: >/share/started
	# This shell's remark on a command that dies of a signal is not the command's output.
	exec 3>&2 2>/dev/null
	(exec chroot /guest /bin/sh /run/job 2>&3 3>&-)
	echo $? >/share/status
	exit
fi

/bin/busybox --install -s /bin
must mkdir -p /proc /share /host /guest
must mount -t proc none /proc
must mount -t devtmpfs none /dev
while read -r module; do
	must insmod "/modules/$module"
done </modules/order
mount_files
set_up_network
must cp /share/job /guest/run/job

must ulimit -l unlimited
must ulimit -n 65536
# The job's own settings come later, and win.
export HOME=/run/tmp TMPDIR=/run/tmp FI_VERBS_IFACE=wire FI_UNIVERSE_SIZE=8
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
unshare --pid --fork /init job </dev/null 2>&1 | cat >>/share/output
# QEMU exits instead of starting again.
reboot -f
