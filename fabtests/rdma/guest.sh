#!/bin/sh
# Usage: guest.sh COMMAND [ARGUMENT]...
# Runs the command as root in an emulated machine that has a Soft-RoCE device and no network card.
# It sees this host's files read-only, may write in $TMPDIR and /dev/shm, and has no input.
# Exits with the command's status, with 124 at the time limit, or with 77 if no guest can be had.
#   FI_SCHED_TEST_GUEST_DIR      where the kernel and the initramfs are kept (./rdma-guest)
#   FI_SCHED_TEST_GUEST_TIMEOUT  the time limit in seconds, boot included (600)
# shellcheck disable=SC2317 # or_skip and the trap call functions by name
set -u

here=$(dirname "$(readlink -f "$0")")
cache=$(readlink -m "${FI_SCHED_TEST_GUEST_DIR:-rdma-guest}")
limit=${FI_SCHED_TEST_GUEST_TIMEOUT:-600}
modules='virtio_pci 9pnet_virtio 9p crc32_generic rdma_rxe rdma_ucm veth'

# give_up STATUS REASON
give_up() {
	printf 'guest.sh: %s\n' "$2" >&2
	exit "$1"
}

# or_skip REASON COMMAND...: a step of the preparation, whose last line explains a failure.
or_skip() {
	reason=$1
	shift
	("$@") </dev/null >"$scratch/log" 2>&1 ||
		give_up 77 "$reason: $(grep . "$scratch/log" | tail -n 1)"
}

# download_kernel [APT_OPTION]...: linux-image-amd64 itself is empty, and depends on the real one.
download_kernel() {
	package=$(apt-cache "$@" depends linux-image-amd64 | grep -om 1 'linux-image-[0-9].*')
	apt-get "$@" -qq download "${package:-linux-image-amd64}"
}

# Leaves the kernel in $cache, and in $cache/root the modules with the order to load them in.
fetch_kernel() {
	mkdir -p "$scratch/package/lists/partial" && cd "$scratch/package" || return
	# The system's package lists may be stale, and only root can update those.
	download_kernel || {
		set -- -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD"
		apt-get "$@" -qq update && download_kernel "$@"
	} || return

	# Which of these exist varies with the release, so modprobe is the judge and not tar.
	dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x --wildcards '*/vmlinuz*' \
		'*/modules.builtin*' '*/modules.order' '*/drivers/virtio/*' '*/9p/*' '*/netfs/*' \
		'*/fscache/*' '*/configfs/*' '*/crc32_generic.ko*' '*udp_tunnel.ko*' '*/veth.ko*' \
		'*/infiniband/core/*' '*/infiniband/sw/rxe/*'
	[ -d lib ] || ln -s usr/lib lib
	release=$(ls lib/modules)
	/sbin/depmod --basedir "$PWD" "$release" || return
	# shellcheck disable=SC2086 # one word for each module
	/sbin/modprobe --config /dev/null --dirname "$PWD" --set-version "$release" \
		--show-depends --all $modules >needed || return

	rm -rf "$cache/root" "$cache/initramfs" && mkdir -p "$cache/root/modules" || return
	sed -n 's/^insmod \(.*[^ ]\) *$/\1/p' needed | awk '!seen[$0]++' | while read -r file; do
		cp "$file" "$cache/root/modules" && basename "$file" || exit
	done >"$cache/root/modules/order" || return
	decompress_kernel "boot/vmlinuz-$release" >"$cache/kernel" ||
		cp "boot/vmlinuz-$release" "$cache/kernel" || return
	echo "$modules" >"$cache/fetched"
}

# An emulated CPU takes seconds over this.  The offsets are those of the x86 boot protocol's
# setup_sects and payload_offset.
decompress_kernel() {
	sectors=$(od -An -tu1 -j 497 -N 1 "$1") payload=$(od -An -tu4 -j 584 -N 4 "$1")
	tail -c +$(((sectors + 1) * 512 + payload + 1)) "$1" | xz --decompress --single-stream
}

make_initramfs() {
	cd "$cache/root" && mkdir -p bin && cp /bin/busybox bin &&
		install -m 755 "$here/guest_init.sh" init &&
		find . | cpio --quiet -o -H newc -R 0:0 >../initramfs.new &&
		mv ../initramfs.new ../initramfs
}

# The lock is for tests that start side by side.
prepare() {
	mkdir -p "$cache" && command exec 9<"$cache" && flock 9 || return
	grep -qsxF "$modules" "$cache/fetched" || fetch_kernel || return
	if [ ! -f "$cache/initramfs" ] || ! cmp -s "$here/guest_init.sh" "$cache/root/init"; then
		rm -f "$cache/initramfs"
		make_initramfs
	fi
}

# Prints the words so that a shell reads them back unchanged.
quote() {
	for word; do
		printf "'"
		printf %s "$word" | LC_ALL=C sed "s/'/'\\\\''/g"
		printf "' "
	done
}

# Prints the script that the guest runs, once it is among the host's files.
describe_job() {
	awk 'BEGIN { for (name in ENVIRON) print name }' |
		grep -Ex 'PATH|LD_LIBRARY_PATH|(FI|OMPI|MPIR|UCX)_[A-Za-z0-9_]*' |
		grep -vx FI_VERBS_IFACE | while read -r name; do
		eval "set -- \"\$$name\""
		printf 'export %s\n' "$(quote "$name=$1")"
	done
	printf 'cd %s && exec %s\n' "$(quote "$PWD")" "$(quote "$@")"
}

# All that TCG offers, AVX2 included, less what is slow there: a fifth level of page tables,
# protection checks, and the flag that has memcpy move single bytes.
cpu=max,la57=off,smap=off,smep=off,pku=off,pks=off,erms=off
kernel_options='console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable no_timer_check'
kernel_options="$kernel_options cryptomgr.notests init_on_alloc=0 audit=0 apparmor=0 nowatchdog"

# The parent-death signal ends QEMU even if this script is killed outright.
run_qemu() {
	files=local,security_model=none
	cd "$scratch" || exit
	exec setpriv --pdeathsig TERM timeout --foreground --kill-after=5 "$limit" \
		qemu-system-x86_64 -nodefaults -no-user-config -display none -nic none -no-reboot \
		-machine pc,smm=off -accel tcg,thread=multi -cpu $cpu -smp 2 -m 4G \
		-kernel "$cache/kernel" -initrd "$cache/initramfs" -append "$kernel_options" \
		-serial file:console \
		-virtfs "$files,mount_tag=host,path=/,readonly=on,multidevs=remap" \
		-virtfs "$files,mount_tag=share,path=share"
}

clean_up() {
	[ -z "$qemu" ] || kill "$qemu" 2>/dev/null
	[ -z "$reader" ] || kill "$reader" 2>/dev/null
	wait
	rm -rf "$scratch"
}

[ $# -gt 0 ] || give_up 2 'usage: guest.sh COMMAND [ARGUMENT]...'
case $limit in
*[!0-9]* | 0*) give_up 2 "FI_SCHED_TEST_GUEST_TIMEOUT must be a positive integer, not $limit" ;;
esac
[ "$(uname -m)" = x86_64 ] || give_up 77 'the guest needs an x86-64 host'

qemu='' reader=''
scratch=$(mktemp -d) || exit 77
scratch=$(readlink -f "$scratch") share=$scratch/share
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

or_skip 'cannot install the packages' "$here/../../util/install_packages.sh" qemu-system-x86 \
	busybox-static ibverbs-providers iproute2 cpio kmod xz-utils
or_skip "cannot prepare Debian's kernel" prepare

mkdir "$share"
describe_job "$@" >"$share/job"
printf '%s\n' "$(pwd -P)" "$PWD" "$here" >"$share/folders"
: >"$share/output"

# Both run in the background, since a shell takes no signal while it waits for any other command.
# The output comes through a file, which unlike a serial port is quick and loses nothing at the end.
run_qemu </dev/null >"$scratch/log" 2>&1 &
qemu=$!
tail -c +1 -f -s 0.1 --pid=$qemu "$share/output" &
reader=$!
wait $qemu
ended=$? qemu=''
wait $reader
reader=''

[ ! -s "$share/status" ] || exit "$(cat "$share/status")"
[ $ended -ne 124 ] || give_up 124 "the guest was ended at its time limit of $limit s"
if [ -e "$share/started" ]; then
	tail -n 40 "$scratch/console" "$scratch/log" | tr -d '\r' >&2
	give_up 1 'the guest stopped before the command ended'
fi
reason=$(grep -Es -m 1 '^init: |Kernel panic' "$scratch/console" || tail -n 1 "$scratch/log")
give_up 77 "the guest did not start: $(printf %s "$reason" | tr -d '\r')"
