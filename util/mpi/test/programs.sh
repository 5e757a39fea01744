#!/bin/sh
# Programs of other kinds under the layer: Fortran, profiled, on sessions, and those that bypass it.
# Usage: programs.sh [openmpi|mpich|mpi-abi]...
set -u

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=jobs.sh
. "$here/jobs.sh"

sources=$here/programs
small_report=$(report 8 4 0)

# fortran_binding FLAG
fortran_binding() {
	set -- "$1" -ffree-line-length-none -fallow-argument-mismatch "$sources/fortran.F90"
	[ "$mpi" = openmpi ] || set -- -DHAS_SUBARRAYS "$@"
	compile mpifort -o fortran -DMAIN "$@"
	compile mpifort -o mixed mixed.o "$@"
	job 0 "$all_ran" 3 FI_SCHED_MPI_STRICT=0 "$wrapper" "$scratch/fortran"
	job 0 "$all_ran" 2 "$wrapper" "$scratch/mixed"
	job 0 "$(report 6 6 0)" 2 "$wrapper" "$scratch/mixed" part : \
		-n 1 "$wrapper" "$scratch/fortran" part
}

fortran() {
	if ! command -v gfortran >/dev/null; then
		skip "Fortran on $mpi" 'install gfortran'
		return
	fi
	compile mpicc -c "$sources/mixed.c"
	for flag in $(subset -DUSE_MPI_F08 '-DMPIF_H -DUSE_MPI -DUSE_MPI_F08'); do
		fortran_binding "$flag"
	done
}

# profiled ARGUMENT...: the tool's own allreduce is the fifth collective of each rank.  It has
# the plan of the program's.
profiled() {
	job 0 "$(report 10 4 0)" 2 "$@"
	printed 2 '^counted 6 allreduce, 2 ibarrier, 2 wait, 0 others$'
}

profilers() {
	compile mpicc -shared -fPIC -o libcounter.so "$sources/counter.c"
	compile mpicc -shared -fPIC -o libnext.so -Wl,--no-as-needed -DBY_DLSYM "$sources/counter.c"
	compile mpicc -o with-counter "$sources/small.c" "$scratch/libcounter.so"
	compile mpicc -o with-next "$sources/small.c" "$scratch/libnext.so"
	compile mpicc -o counter-inside "$sources/small.c" "$sources/counter.c"
	profiled LD_PRELOAD="$scratch/libcounter.so" "$wrapper" "$scratch/small"
	profiled LD_PRELOAD="$scratch/libnext.so" "$wrapper" "$scratch/small"
	profiled "$wrapper" "$scratch/with-counter"
	profiled "$wrapper" "$scratch/counter-inside"
	# shellcheck disable=SC2016 # the inner shell expands it
	profiled "$wrapper" sh -c 'LD_PRELOAD=$LD_PRELOAD:$1 exec "$2"' - "$scratch/libcounter.so" \
		"$scratch/small"
	job 0 'warning: .*libnext.so wraps MPI without' 2 FI_SCHED_MPI_STRICT=0 "$wrapper" \
		"$scratch/with-next"
	printed 2 '^counted 6 allreduce, 2 ibarrier, 2 wait, 0 others$'
}

# traced COMMAND...: the trace has the program's calls, and those of the layer would be more.
traced() {
	rm -rf "$scratch/small_trace"
	job 0 "$all_ran" 2 --chdir="$scratch" "$@" ./small
	output=$(otf2-print "$scratch/small_trace/eztrace_log.otf2" 2>&1)
	printed 6 '^ENTER .*"MPI_Allreduce"'
	printed 2 '^ENTER .*"MPI_Ibarrier"'
	printed 0 '^ENTER .*"MPI_(Allgather|Iallreduce|Test|Recv_init|Irecv)"'
}

# Debian's is built for Debian's MPIs.
tracer() {
	[ "${mpiexec#/usr/bin/}" != "$mpiexec" ] || return
	if ! command -v eztrace >/dev/null || ! command -v otf2-print >/dev/null; then
		skip "eztrace on $mpi" 'install eztrace and otf2-tools'
		return
	fi
	traced "$wrapper" eztrace -t "$mpi"
	traced eztrace -t "$mpi" "$wrapper"
}

sessions() {
	compile mpicc -o sessions "$sources/sessions.c"
	grep -q MPI_Session_init "$scratch/sessions" || return
	for world in before after; do
		job 0 "$all_ran" 3 "$wrapper" "$scratch/sessions" $world
		printed 3 '^PASS'
	done
	# MPICH 4.0 needs MPI_Init for a communicator of several processes.
	! "$mpiexec" --version | grep -q 'Version: *4\.0' || return
	job 0 "$(report 8 2 0)" 3 "$wrapper" "$scratch/sessions"
	printed 3 '^PASS'
}

# bypasses CAUSE COMMAND...
bypasses() {
	cause=$1
	shift
	job 0 "warning: the layer is bypassed: .*$cause" 2 FI_SCHED_MPI_STRICT=0 "$wrapper" "$@"
	printed 2 '^the sum is 8$'
	fails "STRICT fails the job, .*$cause" "$mpiexec" -n 2 "$wrapper" "$@"
	job 0 '^the sum is 8$' 2 -u FI_SCHED_MPI_STRICT -u FI_SCHED_MPI_REPORT "$wrapper" "$@"
	printed 0 fi_sched_mpi
}

bypassing() {
	library=$(ldd "$scratch/small" | awk '$1 ~ /^libmpi/ { print $3; exit }')
	compile mpicc -o by-handle -DBY_HANDLE -Wl,--as-needed "$sources/small.c"
	bypasses 'through a handle' "$scratch/by-handle" "$library"
	archive=${library%.so*}.a
	[ -e "$archive" ] || return
	compile mpicc -o static -s "$sources/small.c" "$archive" -Wl,--as-needed \
		-l:libhwloc.so.15 -l:libucp.so.0 -l:libucs.so.0
	bypasses 'linked statically' "$scratch/static"
}

switched_off() {
	job 0 '^the sum is 8$' 2 FI_SCHED_MPI_DISABLE=1 "$wrapper" "$scratch/small"
	printed 0 fi_sched_mpi
	job 0 '^the sum is 8$' 2 "$wrapper" env FI_SCHED_MPI_DISABLE=yes "$scratch/small"
	printed 0 fi_sched_mpi
	fails 'some rank has no layer: start every rank under fi_sched_exec' "$mpiexec" \
		-n 1 env FI_SCHED_MPI_START_TIMEOUT=1 "$wrapper" "$scratch/small" : \
		-n 1 "$scratch/small"
}

# Intel MPI loads a libfabric of its own as it starts, whose providers are files beside it.
intel_mpi() {
	if [ -z "${FI_SCHED_TEST_IMPI:-}" ]; then
		skip 'Intel MPI' 'FI_SCHED_TEST_IMPI does not name its prefix'
		return
	fi
	may_unshare 'Intel MPI' || return
	compile mpicc -c "$sources/small.c"
	cc -o "$scratch/intel" "$scratch/small.o" "$FI_SCHED_TEST_IMPI/lib/libmpi.so.12" \
		-Wl,-rpath,"$FI_SCHED_TEST_IMPI/lib"
	expect 0 "$small_report" env -u FI_PROVIDER_PATH -u LD_LIBRARY_PATH \
		"$here/../../tools/launch/test/offline.sh" \
		"$FI_SCHED_TEST_IMPI/bin/mpiexec" -n 2 "$wrapper" "$scratch/intel" </dev/null
}

all_kinds() {
	compile mpicc -o small "$sources/small.c"
	job 0 "$small_report" 2 "$wrapper" "$scratch/small"
	[ "$mpi" = mpi-abi ] || fortran
	profilers
	sessions
	switched_off
	is_full || return
	tracer
	[ "$mpi" = openmpi ] || bypassing
	[ "$mpi" != mpich ] || intel_mpi
}

if [ -n "${SANITIZE_CFLAGS:-}" ]; then
	skip 'other programs' 'they cannot load a layer that is built with a sanitizer'
else
	for_each_mpi all_kinds "$@"
fi
summary
