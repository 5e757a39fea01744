#!/bin/sh
# fi_sched_perf checks its own results; this checks its output and its options, never its speed.
# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"

perf=util/tools/fi_sched_perf
figure=',[0-9]+\.[0-9]+'

# brief PATTERN ARGUMENT...: a run that is as short as can be.
brief() {
	pattern=$1
	shift
	expect 0 "$pattern" env FI_OFI_SCHED_SHM="$shm" $perf --batches=1 --iterations=2 "$@"
}

for shm in 1 0; do
	for ranks in $(subset 2 '1 2 3 6'); do
		brief "^1048584($figure){9}$" --csv -n "$ranks" -s 8,1048584
		brief "^300($figure){2}$" --csv -n "$ranks" -m match -c 1,300
	done
	for core in 'tcp;ofi_rxm' sockets; do
		brief "^# bare: the same steps on $core," -p "$core" -m sched,bare -s 8,64K
	done
done

shm=1
brief "^10000($figure){4}$" --csv -m chain -c 1,10000
brief '^bytes,sched_us,sched_MBps$' --csv -m sched -s 8
brief '^bytes,bare_us,bare_MBps$' --csv -m bare -s 8
brief '^bytes,sched_us,sched_MBps,sleep_us,sleep_pct$' --csv -m sleep -s 8
brief '^ +2048 +[0-9.]+ +[0-9.]+$' -m sched -s 512:3K
brief ' 2 ranks, not bound, ' --no-bind -m sched -s 8
expect 0 "^8($figure){4}$" $perf --csv -m sched,bare -s 8 -b 2
expect 0 "^8($figure){9}$" env FI_OFI_SCHED_PROGRESS_THREAD=0 $perf --csv -s 8 -b 1 -i 2
expect 124 'time limit of 1 s' $perf -t 1 -m sleep -s 8 -b 99 -i 100
expect 1 'cannot write the results' sh -c "$perf -m sched -s 8 -b 1 -i 1 >/dev/full"
expect 1 "no provider matches 'nonesuch'" $perf -p nonesuch
expect 0 '^Usage' $perf --help

for sizes in '' 0 12 -8 '8,' 8: 64:8 8x 2G 99999999999999999999; do
	expect 2 'sizes takes multiples of 8' $perf -s "$sizes"
done
expect 2 'at most 64 values' $perf -s 8:1G,8:1G,8:1G
expect 2 'counts takes multiples of 1' $perf -m chain -c 17M
expect 2 "unknown measurement 'sch'" $perf -m bare,sch
expect 2 'must be measured alone' $perf -m sched,chain
expect 2 'alone, on 2 ranks' $perf -m count -n 3
expect 2 'not --sizes' $perf -m match -s 8
expect 2 'counts is for chain and match' $perf -c 8
expect 2 'ranks must be a number' $perf -n 0
expect 2 'batches must be a number' $perf -b 100
expect 2 'iterations must be a number' $perf -i 1x
expect 2 'timeout must be a number' $perf -t -1
expect 2 'unexpected argument' $perf 8
expect 2 'fi_sched_perf --help' $perf --nonesuch

summary
