#!/bin/sh
# Programs on launch.h, as the ranks of each MPI's mpirun.
# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"
# shellcheck source=util/mpi/test/mpi.sh
. "${srcdir:-.}/util/mpi/test/mpi.sh"

job=util/tools/launch/test/scenarios
demo=util/examples/fi_sched_demo
perf=util/tools/fi_sched_perf

# The MPI libraries do not free all that they allocate.
export ASAN_OPTIONS="$ASAN_OPTIONS:detect_leaks=0"

expect 0 'libfabric\.so' ldd $perf $demo
printed 0 libmpi
expect 2 'the job has 3 ranks, but mpirun started 2|built without it' \
	env PMI_SIZE=2 MPI_LOCALNRANKS=2 $demo -n 3

under_mpirun() {
	case ${SANITIZE_CFLAGS:-} in *thread*)
		skip "$mpi" 'ThreadSanitizer cannot see how its threads synchronise'
		return
		;;
	esac

	expect 0 '^1$' sh -c "set -e; lines=\$($mpiexec -n 3 $perf -m sched -s 8 -b 1 -i 2)
		echo \"\$lines\" | grep -c '^# .* 3 ranks'"
	is_full || return

	expect 0 'the job is over' "$mpiexec" -n 3 $job gather
	fails 'rank 2 exited with status 5' "$mpiexec" -n 3 $job fail
	fails 'still ran at the time limit of 1 s' "$mpiexec" -n 3 $job hang
	if may_unshare "$mpi on two hosts"; then
		expect 0 '^Every result was complete' env FI_OFI_SCHED_SHM=0 \
			"${srcdir:-.}/util/tools/launch/test/on_hosts.sh" 2 2 "$mpi" "$mpiexec" $demo
	fi
}

for_each_mpi under_mpirun openmpi mpich
summary
