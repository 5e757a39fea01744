#!/bin/sh
# The solver checks itself against the direct sum, and its exit status tells.
# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"

case ${SANITIZE_CFLAGS:-} in
*thread*)
	skip fmm "ThreadSanitizer cannot see how the OpenMP runtime orders its threads"
	summary
	exit
	;;
esac

fmm=util/examples/fmm/fmm
small='--particles 1000 --levels 4 --steps 3'
accurate='potential [0-9.]+e-(0[7-9]|1[0-9]), field [0-9.]+e-(0[7-9]|1[0-9])$'
export OMP_MAX_TASK_PRIORITY=6 OMP_WAIT_POLICY=passive

expect 0 "$accurate" $fmm -n 3 -t 2 --particles "$(subset 1000 10000)" --levels 4 --steps 3
# shellcheck disable=SC2086 # $small is several words
for setting in $(subset '' 'FI_OFI_SCHED_SHM=0 FI_OFI_SCHED_PROGRESS_THREAD=0 OMP_THREAD_LIMIT=1'); do
	expect 0 "$accurate" env -u OMP_MAX_TASK_PRIORITY "$setting" $fmm -n 4 -t 2 $small
done
# shellcheck disable=SC2086
if is_full; then
	expect 0 "$accurate" $fmm -n 1 -t 4 --particles 1000 --levels 5 --steps 1
	# Some ranks have no box, and most leaves no particle.
	expect 0 "$accurate" $fmm -n 5 -t 1 --particles 20 --levels 3
	# Rank 0 has the lower 8 of 16 rows of leaves.  It sends 1 row twice for particles, 2 rows of
	# multipoles at each of levels 4 and 3, and half of the local expansions of level 2.
	expect 0 'sends 88 boxes in 15 messages' $fmm -n 2 $small
	expect 1 'error is above 1e-06' $fmm --terms 4 $small
fi
expect 0 '^Usage' $fmm --help
expect 2 'levels must be a number from 2 to 8' $fmm --levels 1
expect 2 'unexpected argument' $fmm 4

summary
