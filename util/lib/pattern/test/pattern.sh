#!/bin/sh
# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"

# cases SHM ARGUMENT...: runs the test program, and counts each of its cases.
cases() {
	shm=$1
	shift
	echo "With FI_OFI_SCHED_SHM=$shm: $*"
	run_cases env FI_OFI_SCHED_SHM="$shm" util/lib/pattern/test/pattern_test "$@"
}

if ! is_full; then
	cases 1 --quick
	cases 0 --quick commit_measures reads_follow_a_moved_source exchange_during_a_run
else
	cases 1
	cases 0 --quick
	for core in 'tcp;ofi_rxm' sockets; do
		cases 0 --quick --provider "$core" commit_measures random_reads exchanges_of_2
	done
	# Algorithms that the library picks only for more ranks.
	export FI_SCHED_COLL_ALGORITHM="allgather=bruck allgatherv=bruck alltoall=bruck
		gather=knomial scatter=knomial"
	cases 1 collectives_of_7 allgather_in_place_writes_no_source
	unset FI_SCHED_COLL_ALGORITHM
fi

for example in spmv bfs; do
	for ranks in $(subset 3 '1 2 7'); do
		expect 0 "the serial ones?: $ranks processes" "util/examples/$example" -n "$ranks"
	done
done

summary
