#!/bin/sh
# fi_sched_tune, tuning files under the MPI layer, and the report that shows their effect.
# Usage: tune.sh [openmpi|mpich|mpi-abi]...
set -u

here=$(cd "$(dirname "$0")" && pwd)/../../../mpi/test
# shellcheck source=../../../mpi/test/jobs.sh
. "$here/jobs.sh"

export FI_SCHED_MPI_STRICT=0
tune=$PWD/util/mpi/fi_sched_tune
rows=$scratch/rows

# with_rows TEXT STATUS PATTERN [VARIABLE=VALUE]...: ';' is a newline.
with_rows() {
	printf '%s\n' "$1" | tr ';' '\n' >"$rows"
	want=$2 pattern=$3
	shift 3
	job "$want" "$pattern" 2 FI_SCHED_COLL_TUNING="$rows" "$@" "$wrapper" "$program" sizes_and_forms
}

# row COLLECTIVE SIZE CALLS REST: a line of the report's table.
row() {
	printed 1 "^fi_sched_mpi:   $1 +(<= )?$2 +$3( +[0-9.]+ [A-Za-z]+){3} +$4"
}

tuned='version 1;allreduce 3- * * flat;allreduce 2 1 0-64 library;allreduce 2 1 0-1K ring;gather * * 1K- library'

reports() {
	job 0 "$(report 112 '[0-9]+' 0)" 2 FI_SCHED_MPI_REPORT_CSV="$scratch/csv" "$wrapper" \
		"$program" sizes_and_forms
	row allreduce '16 B' 20 '- +recursive_doubling +shm$'
	row iallreduce '16 B' 8 '[0-9]+% +recursive_doubling +shm$'
	row allreduce_init '16 B' 6 '[0-9]+% +recursive_doubling +shm$'
	printed 1 'the mean rank spent .* in collectives'
	output=$(cat "$scratch/csv")
	printed 1 '^program,collective,min_size,max_size,calls,bytes,time_ns,background_calls,'
	printed 1 '^"layer-[a-z-]+",allreduce,257,1024,20,20480,[1-9][0-9]*,0,recursive_doubling,"shm",""$'
	job 0 "$(report 0 0 108)" 2 FI_SCHED_MPI_TIME_ONLY=1 "$wrapper" "$program" sizes_and_forms
	row allreduce '16 B' 20 '- +library +because FI_SCHED_MPI_TIME_ONLY'
	row iallreduce '16 B' 8 '[0-9]+% +library'
	row allreduce_init '16 B' 6 '[0-9]+% +library'
	is_full || return

	job 0 "$all_ran" 2 "$wrapper" "$program" in_the_background
	row ibcast '1 MiB' 16 '[1-9][0-9]*% '
	row ibarrier 0 2 '5?0% '
	printed 1 'ibarrier +0 +2 +0 B +[0-9.]+ m?s '
	# As when a launcher passes the variable only to its own host.
	ln -sf "$program" "$scratch/=a,\"b"
	job 0 'allreduce +<= 16 B +20 ' 1 FI_OFI_SCHED_SHM=0 FI_SCHED_MPI_REPORT_CSV="$scratch/csv" \
		"$wrapper" "$scratch/=a,\"b" sizes_and_forms : \
		-n 1 env -u FI_SCHED_MPI_REPORT FI_OFI_SCHED_SHM=0 "$wrapper" "$program" sizes_and_forms
	row allreduce '16 B' 20 '- +recursive_doubling +(net|tcp)$'
	expect 0 "^\"'=a,\"\"b\",allreduce," cat "$scratch/csv"
	job 0 'cannot write the report to /dev/full: No space' 1 FI_SCHED_MPI_REPORT_CSV=/dev/full \
		"$wrapper" "$program" sizes_and_forms
	echo older >"$scratch/log"
	# shellcheck disable=SC2016 # that shell expands them
	job 0 '' 1 FI_SCHED_MPI_REPORT_CSV=/dev/stdout sh -c 'exec "$@" >>"$0"' "$scratch/log" \
		"$wrapper" "$program" sizes_and_forms
	expect 0 '^older$' cat "$scratch/log"
	printed 1 '^program,collective,'
}

files() {
	with_rows "$tuned" 0 "$(report 82 '[0-9]+' 30)"
	row allreduce '16 B' 20 '- +library +because FI_SCHED_COLL_TUNING'
	row iallreduce '16 B' 8 '[0-9]+% +ring '
	row allreduce '1 KiB' 20 '- +ring '
	row allreduce '4 KiB' 20 '- +recursive_doubling '
	# With no report, calls take the shortcut to the library.
	with_rows "$tuned" 0 '^PASS' FI_SCHED_MPI_REPORT=0
	printf 'version 1\ngather * * 0-1K library\n' >"$rows"
	job 0 '^PASS' 2 FI_SCHED_MPI_REPORT=0 FI_SCHED_COLL_TUNING="$rows" "$wrapper" "$program" \
		a_root_frees_its_send_type
	is_full || return

	with_rows "$tuned" 0 "$(report 112 '[0-9]+' 0)" FI_SCHED_MPI_STRICT=1
	with_rows "$tuned" 0 "$(report 28 '[0-9]+' 80)" FI_SCHED_COLL_ALGORITHM=allreduce=library
	fails 'rank 1 has other rows from FI_SCHED_COLL_TUNING than rank 0' "$mpiexec" \
		-n 1 env FI_SCHED_COLL_TUNING="$rows" "$wrapper" "$program" counted : \
		-n 1 "$wrapper" "$program" counted
	printf 'version 1\n\nbcast * * * ring\n' >"$rows"
	fails "^$rows:3: bcast has no algorithm \"ring\"" "$mpiexec" -n 1 "$wrapper" "$program" counted : \
		-n 1 env FI_SCHED_COLL_TUNING="$rows" "$wrapper" "$program" counted
}

tuner() {
	set -- "$tune" -t 0.1
	[ "$mpi" != mpi-abi ] || set -- "$@" --mpi "${mpiexec%/bin/*}/lib/libmpi_abi.so.1"
	job 0 '^all( +[0-9]+\.[0-9]+){4} at ' 2 "$@" -o "$rows" -c "$(subset scatterv 'Barrier, scan,scatterv')"
	machine=$(printf '%s\n' "$output" | sed -n 's/.*fi_sched_goal \(simulate .*\) FILE$/\1/p')
	expect 0 '^[1-9][0-9]*$' sh -c \
		"util/tools/fi_sched_goal gen bcast -n 2 | util/tools/fi_sched_goal $machine -"
	expect 0 '^(# )?scatterv +2 +1 +\* ' cat "$rows"
	job 0 '^PASS' 2 FI_SCHED_COLL_TUNING="$rows" "$wrapper" "$program" counted
	is_full || return

	fails 'cannot write .*none/x: No such file' "$mpiexec" -n 2 "$@" -o "$scratch/none/x"
	fails "there is no collective 'cast'" "$mpiexec" -n 2 "$@" -o "$rows" -c cast
	fails 'there is nothing to tune' "$mpiexec" -n 2 env FI_PROVIDER=none "$@" -o "$rows"
	fails 'needs two ranks' "$mpiexec" -n 1 "$@" -o "$rows"
}

all_parts() {
	reports
	files
	tuner
}

expect 2 '^Usage' "$tune"
expect 2 "time takes .*, not '0'" "$tune" -o x -t 0
for_each_layer all_parts "$@"
summary
