#!/bin/sh
# What verbs.sh runs in the guest.  That is one host, so without shared memory all goes over verbs.
set -u

here=$(dirname "$0")/../../util/mpi/test
# shellcheck source=../../util/mpi/test/jobs.sh
. "$here/jobs.sh"

provider='verbs;ofi_rxm;ofi_sched'
export FI_OFI_SCHED_SHM=0

over_verbs() {
	job 0 "$all_ran" 3 FI_SCHED_TEST_QUICK=1 "$wrapper" "$program" every_collective large_persistent
	printed 1 "over $provider on rxe0"
	count_cases
}

expect 0 "provider: $provider" sh -c 'fi_info -p ofi_sched | head -n 1'
if [ "${1:-}" = all ]; then
	run_cases fabtests/fi_sched_runtests -p verbs
	run_cases util/lib/pattern/test/pattern_test -p verbs
else
	for name in transfer endpoint faults; do
		run_cases "fabtests/fi_sched_test_$name" -p verbs --quick
	done
fi
expect 0 '^1048576,0,1,2.00,1.00,0.00,32$' util/tools/fi_sched_perf -p verbs --csv -m count -s 1M -i 1
for_each_layer over_verbs openmpi
summary
