#!/bin/sh
# The cores without TCP that run on any host: the strict one in each of its forms, shm and rxd.
set -u

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=../../util/tools/launch/test/expect.sh
. "$here/../../util/tools/launch/test/expect.sh"

# A process that a case kills leaves its region of the shm core behind.
if [ -z "${IN_OWN_MOUNTS:-}" ] && unshare --map-current-user --keep-caps --mount true; then
	# shellcheck disable=SC2016 # that shell expands it
	IN_OWN_MOUNTS=1 exec unshare --map-current-user --keep-caps --mount \
		sh -ec 'mount -t tmpfs none /dev/shm; exec "$0"' "$0"
fi
FI_PROVIDER_PATH=$FI_PROVIDER_PATH:$PWD/prov/sched/test/strict/.libs
export FI_OFI_SCHED_SHM=0
# glibc counts the freed blocks in its threads' caches as in use, and reordered frames fill those.
export GLIBC_TUNABLES=glibc.malloc.tcache_count=0

# conform SETTING PROVIDER OPTIONS PROGRAM...
# shellcheck disable=SC2086 # any number of options
conform() {
	setting=$1 provider=$2 options=$3
	shift 3
	for program; do
		echo "# $setting $program -p $provider $options"
		run_cases env "$setting" "fabtests/fi_sched_test_$program" -p "$provider;ofi_sched" $options
	done
}

# The other programs send nothing that these do not.
programs='transfer random endpoint collective faults'
# shellcheck disable=SC2046,SC2086 # one word for each
{
	conform FI_STRICT_LIKE=efa strict "$(subset -q '')" $programs
	conform FI_STRICT_LIKE=cxi strict -q $programs
	conform FI_STRICT_PREFIX=1 strict '' $(subset '' endpoint)
	conform FI_OFI_SCHED_SHM=1 strict -q $(subset '' 'transfer faults')
	conform FI_OFI_SCHED_SHM=0 'udp;ofi_rxd' -q $(subset transfer "$programs")
	# A process that is killed or stopped while it holds a lock of shm's leaves its peers spinning.
	conform FI_OFI_SCHED_SHM=0 shm -q $(subset transfer "${programs% faults}")
}

for like in $(subset cxi 'efa cxi'); do
	export FI_STRICT_LIKE="$like"
	run_cases fabtests/fi_sched_test_hosts -p 'strict;ofi_sched' a_read_outlasts_its_peer
	run_cases util/lib/pattern/test/pattern_test -p strict commit_measures random_reads
	expect 0 '^4194304,0,1,2.00,4.00,0.00,32$' util/tools/fi_sched_perf -p strict --csv -m count -s 8,4M
	printed 4 '^8,[01],[01],1.00,0.00,0.00,16$'
done
expect 0 ': 3 processes over strict;ofi_sched$' util/examples/fi_sched_demo -n 3 -p strict
expect 0 '^1048576,' util/tools/fi_sched_perf -p strict --csv -s 8,1M -b 1 -i 2
printed 1 '^fi_sched_perf: .*leaving out bare'

# A card comes before TCP, and a core that reaches only this host is there only by name.
if [ -n "${SANITIZE_CFLAGS:-}" ]; then
	skip fi_info 'it cannot load a provider that is built with a sanitizer'
else
	expect 0 'provider: strict;ofi_sched' sh -c 'fi_info -p ofi_sched | head -n 1'
	capture fi_info -p ofi_sched
	printed 0 'provider: shm'
	expect 0 'provider: shm;ofi_sched' fi_info -p 'shm;ofi_sched'
fi

summary
