#!/bin/sh
# fi_sched_exec --record, and what fi_sched_goal makes of its files: see fi_sched_record(7).
# Usage: record.sh [openmpi|mpich|mpi-abi]...
set -u

sources=$(cd "$(dirname "$0")" && pwd)/programs
here=$sources/../../../test
# shellcheck source=../../test/jobs.sh
. "$here/jobs.sh"

unset FI_SCHED_MPI_STRICT FI_SCHED_MPI_REPORT
goal=$PWD/util/tools/fi_sched_goal
file=$scratch/run.goal
wrote='^fi_sched_record: wrote .*run.goal: [1-9][0-9]* operations'

# record RANKS ARGUMENT...: of fi_sched_exec.  The file must have no fault.
record() {
	ranks=$1
	shift
	job 0 "$wrote" "$ranks" "$wrapper" --record "$file" "$@"
	expect 0 '^ok: ' "$goal" check "$file"
}

# has COUNT PATTERN: lines of the file.
has() {
	output=$(cat "$file")
	printed "$@"
}

# finds LINE FUNCTION: the last detect has a paragraph with both.
finds() {
	holds "detect finds $1 in $2" paragraph_has "$@"
}

paragraph_has() {
	printf '%s\n' "$output" | awk -v first="$1" -v place=" in $2, by_hand." '
		/^[^ ]/ { is_ours = $0 == first }
		is_ours && index($0, place) { found = 1 }
		END { exit !found }'
}

by_hand() {
	record 6 "$scratch/by_hand" 7 linear_bcast tree_bcast split_bcast column_bcast gather \
		ring_allgather scatter alltoall barrier matrix_bcast real_collectives
	expect 0 '^  MPI_Allgather would save [0-9.]+ [nu]s of the ' "$goal" detect "$file"
	printed 10 '^[a-z]'
	for caller in linear_bcast tree_bcast column_bcast matrix_bcast; do
		finds 'bcast bytes=64 ranks=6 times=7' $caller
	done
	finds 'bcast bytes=64 ranks=3 times=14' chain
	finds 'gather bytes=64 ranks=6 times=7' gather
	finds 'scatter bytes=64 ranks=6 times=7' scatter
	finds 'allgather bytes=64 ranks=6 times=7' ring_allgather
	finds 'alltoall bytes=64 ranks=6 times=7' alltoall
	finds 'barrier ranks=6 times=7' barrier
	is_full || return

	for look_alike in near_miss late_near_miss halo; do
		record 6 "$scratch/by_hand" 4 $look_alike
		expect 0 '^none$' "$goal" detect "$file"
	done
	record 4 "$scratch/by_hand" 5 through_root
	expect 0 '^allgather bytes=64 ranks=4 times=5$' "$goal" detect "$file"
	record 4 "$scratch/by_hand" 1 until_told
	expect 0 '^  MPI_Bcast would .* the [1-9][0-9.]* ms that these take' "$goal" detect -L 1e8 "$file"
	# The repeats overlap, so their sum would be several times the run.
	record 6 "$scratch/by_hand" 2000 pipelined_bcast
	expect 0 '^  MPI_Bcast would .* these take(, [0-9]{1,2}\.[0-9]% of the run)?$' "$goal" detect -L 1e6 "$file"
	record 6 "$scratch/by_hand" 4 row_bcast
	expect 0 'MPI_Bcast, on a communicator of those 3 of 6 ranks,' "$goal" detect "$file"
	finds 'bcast bytes=64 ranks=3 times=8' chain
}

# 20,000 steps are more than the recorder holds in memory, and than a picture shows one by one.
long_run() {
	record 3 "$scratch/by_hand" 20000 linear_bcast
	expect 0 '^bcast bytes=64 ranks=3 times=20000$' "$goal" detect "$file"
	expect 0 'operations: --from and --until show fewer' "$goal" draw --svg "$file"
	holds 'the picture is small' [ ${#output} -lt 100000 ]
	expect 0 '40000 transfers' "$goal" draw "$file"
	printed 3 fillcolor
	# Steps 10 to 19 on even ranks, and from 11 on odd ones.
	record 4 --pcontrol "$scratch/by_hand" 30 ring_allgather
	expect 0 '^allgather bytes=64 ranks=4 times=9$' "$goal" detect "$file"
	has 114 ': send .* turn (3[0-9]|4[0-9]|5[0-9]) '
	job 0 'the run ended before the part' 2 "$wrapper" -r "$file" --from 1000 "$scratch/by_hand" 1 halo
	record 3 --memory 0 "$scratch/by_hand" 3 linear_bcast
	expect 0 '^none$' "$goal" detect "$file"
	has 1 '^// left out 12 contents of messages'
}

all_modes() {
	record 4 "$scratch/modes"
	has 1 '^l[0-9]+: recv 4b from 3 tag 1 buf '
	printed 4 'send 4b .* tag 1 buf .* buffered '
	printed 12 'send 8b .* tag 20 buf g.* synchronous '
	printed 40 ': recv .* tag 1[0-4] buf '
	printed 0 ' tag (5|15) buf '
	printed 4 ': send .* tag 42 comm '
	printed 80 ': send .* tag 50 '
	printed 7 '^comm c[0-9a-f]+ (0-3|0 2|1 3)$'
	printed 1 '^// left out 4 collectives on intercommunicators'
	printed 0 '^partial'
	printed 4 '^site [0-9]+ "MPI_Neighbor_alltoallv" "collectives, modes.c:[0-9]+"$'
	capture "$goal" simulate "$file"
	holds "rank 0's sleep is computing" [ "$(printf '%s\n' "$output" | tail -n 1)" -ge 200000000 ]
	expect 0 '^ok: ' sh -c "$goal plain $file | $goal check -"
	is_full || return

	record 4 "$scratch/modes" free
	has 1 '^// left out 4 transfers'
	record 4 --memory 0 "$scratch/modes"
	record 4 --from 0.1 "$scratch/modes"
	has 0 '^l[0-9]+: calc [2-9][0-9]{8}$'
	job 0 "$wrote" 4 FI_SCHED_MPI_DISABLE=1 "$wrapper" -r "$file" --until 0.1 "$scratch/modes"
	expect 0 '^ok: ' "$goal" check "$file"
}

fortran() {
	if ! command -v gfortran >/dev/null; then
		skip "Fortran on $mpi" 'install gfortran'
		return
	fi
	for flag in $(subset -DUSE_MPI_F08 '-DMPIF_H -DUSE_MPI -DUSE_MPI_F08'); do
		compile mpifort -g -o fortran "$flag" -fallow-argument-mismatch "$sources/by_hand.F90"
		record 3 "$scratch/fortran"
		expect 0 '^  MPI_Send in .*, by_hand.F90:21$' "$goal" detect "$file"
		printed 1 '^bcast bytes=64 ranks=3 times=5$'
		has 3 '"MPI_Allreduce"'
	done
}

# It loads MPI late, and for its own module only.
python() {
	if ! /usr/bin/python3 -c 'import mpi4py' 2>/dev/null; then
		skip 'recording Python' 'install python3-mpi4py'
		return
	fi
	record 2 /usr/bin/python3 -c 'from mpi4py import MPI; c = MPI.COMM_WORLD; c.sendrecv(0, 1 - c.rank, 9)'
	has 2 ': recv .* tag 9 '
}

is_missing() {
	holds 'there is no recording' [ ! -e "$file" ]
}

# shellcheck disable=SC2016 # the inner shells expand them
failures() {
	for ending in exit abort; do
		echo old >"$file"
		fails 'rank 0 ends before MPI_Finalize' "$mpiexec" -n 2 "$wrapper" -r "$file" \
			"$scratch/modes" $ending
		is_missing
	done
	fails '' "$mpiexec" -n 2 "$wrapper" -r "$file" "$scratch/modes" kill
	expect 2 'partial is there: the job .* was killed' "$goal" detect "$file"
	expect 2 "has no 'end': it was cut short" "$goal" detect "$file.partial"
	fails 'cannot write beside .*none/x: No such file' "$mpiexec" -n 2 "$wrapper" \
		-r "$scratch/none/x" "$scratch/modes"

	may_unshare 'a full disk' || return
	mkdir -p "$scratch/small"
	# The ranks' own files fill the smaller, and the text the larger.
	for size in 256k 5m; do
		expect 0 'there is no .*/run.goal, .*No space left on device' \
			unshare --map-root-user --mount sh -c \
			'mount -t tmpfs -o "size=$0" none "$1" && cd "$1" && shift && "$@" && ls -A' \
			$size "$scratch/small" "$mpiexec" -n 2 "$wrapper" -r run.goal \
			"$scratch/by_hand" 14000 linear_bcast </dev/null
		printed 1 '^done$'
		printed 0 '^run.goal'
	done
}

odd_names() {
	odd=$(printf 'a"<&\\\001\377\303\251')
	compile mpicc -s -o "$odd" "$sources/by_hand.c"
	record 3 "$scratch/$odd" 1 linear_bcast
	expect 0 'MPI_Send in a"&lt;&amp;\\\?\?é\+0x' "$goal" draw --svg "$file"
	expect 0 'MPI_Send\\na\\"&lt;&amp;\\\\\?\?é\+0x' "$goal" draw "$file"
}

# shellcheck disable=SC2086 # any number of flags
all_programs() {
	compile mpicc -g ${SANITIZE_CFLAGS:-} -o by_hand "$sources/by_hand.c"
	compile mpicc -g ${SANITIZE_CFLAGS:-} -o modes -pthread "$sources/modes.c"
	all_modes
	[ "$mpi" = mpi-abi ] || [ -n "${SANITIZE_CFLAGS:-}" ] || fortran
	# Debian's MPICH never yields, and takes minutes for these on a few CPUs.
	[ "$mpi" = openmpi ] || return
	by_hand
	is_full || return
	long_run
	failures
	odd_names
	[ "${mpiexec#/usr/bin/}" = "$mpiexec" ] || python
}

expect 125 'from needs --record' "$wrapper" --from 1 true
expect 125 'from must be before --until' "$wrapper" -r x --from 2 --until 1 true
expect 125 "until takes a number .*, not '1s'" "$wrapper" -r x --until 1s true
case ${SANITIZE_CFLAGS:-} in
*thread*) skip recordings "ThreadSanitizer cannot see how MPI's threads synchronise" ;;
*) for_each_mpi all_programs "$@" ;;
esac
summary
