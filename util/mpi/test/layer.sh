#!/bin/sh
# The MPI layer under each MPI that configure found: see fi_sched_mpi(7).
# Usage: layer.sh [openmpi|mpich|mpi-abi]...
set -u

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=jobs.sh
. "$here/jobs.sh"

# suites RANKS SETTING SUITE...: each test of the suites counts as a case.
suites() {
	ranks=$1 setting=$2
	shift 2
	job 0 "$all_ran" "$ranks" "$setting" "$wrapper" "$program" "$@"
	count_cases
}

results() {
	suites 4 FI_OFI_SCHED_SHM=1 values random requests progress errors caller
	suites 3 FI_OFI_SCHED_SHM=0 --threads threads every_collective mixed_waitsome \
		user_op_while_blocked invalid_on_one_rank
	suites 4 FI_OFI_SCHED_SHM=1 datatypes
	suites 2 FI_OFI_SCHED_SHM=1 scale
	suites 2 FI_OFI_SCHED_SHM=1 --at-exit large_while_blocked
	is_full || return
	suites 2 FI_OFI_SCHED_SHM=1 many_early_broadcasts
	suites 3 FI_OFI_SCHED_SHM=0 datatypes caller
	suites 1 FI_OFI_SCHED_SHM=1 random
	suites 2 FI_OFI_SCHED_SHM=1 random requests progress
	suites 2 FI_OFI_SCHED_SHM=1 huge
	suites 3 FI_OFI_SCHED_SHM=1 --threads threads random requests errors
	suites 5 FI_OFI_SCHED_SHM=0 values random thousand_in_flight progress errors
	suites 7 FI_OFI_SCHED_SHM=1 every_collective subsets distributed_graphs
}

settings() {
	job 0 "$(report 45 6 0)" 3 "$wrapper" "$program" counted
	printed 1 'collectives ran'
	printed 1 'allreduce +30 ran +3 built +0 to'
	printed 1 'barrier +15 ran +3 built +0 to'
	job 0 "$(report 1200 '[0-9]+' 0)" 3 "$wrapper" "$program" changing_arguments
	printed 1 'bcast +300 ran +3 built'
	printed 1 'alltoallv +300 ran +3 built'
	printed 1 'allreduce +600 ran +[3-6] built'
	job 0 "$(report 3 3 18)" 3 FI_SCHED_MPI_STRICT=0 "$wrapper" "$program" intercommunicator
	is_full || return

	job 0 '^PASS' 2 -u FI_SCHED_MPI_REPORT "$wrapper" "$program" counted
	printed 0 fi_sched_mpi
	fails 'STRICT forbids handing MPI_Allreduce .*intercommunicator' \
		"$mpiexec" -n 2 "$wrapper" "$program" intercommunicator
	fails 'rank 0: MPI_Bcast: the root is 2, of 2 ranks' \
		"$mpiexec" -n 2 "$wrapper" "$program" fatal_error
	job 0 "$(report 6 6 3)" 3 FI_SCHED_MPI_STRICT=0 "$wrapper" "$program" user_op_while_blocked
	printed 1 'to the library because its op calls MPI'
}

# The launcher has the first and the last of our CPUs, and binds the rank to the first.
spare_cpu() {
	cpus=$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)
	first=${cpus%%[-,]*} last=${cpus##*[-,]}
	set -- taskset -c "$first,$last" "$mpiexec" -n 1 taskset -c "$first"
	expect 0 "^Cpus_allowed_list:\\s*$last\$" "$@" "$wrapper" "$program" show_the_thread </dev/null
	expect 0 "^Cpus_allowed_list:\\s*$first\$" "$@" env "FI_OFI_SCHED_PROGRESS_AFFINITY=$first" \
		"$wrapper" "$program" show_the_thread </dev/null
}

# on_topology DESCRIPTION: ranks 0 and 3 have the first CPU, 1 and 2 the second, and 4 both.
on_topology() {
	set -- env HWLOC_SYNTHETIC="$1" FI_SCHED_COLL_ALGORITHM="$two_level" FI_LOG_LEVEL=info \
		FI_LOG_PROV=sched_mpi \
		"$wrapper" "$program" every_collective
	expect 0 "$all_ran" "$mpiexec" -n 1 taskset -c 0 "$@" : -n 2 taskset -c 1 "$@" : \
		-n 1 taskset -c 0 "$@" : -n 1 taskset -c 0,1 "$@" </dev/null
}

topologies() {
	if ! pkg-config --exists 'hwloc >= 2.5' || [ "$(taskset -c 0,1 nproc)" != 2 ]; then
		skip topologies 'they need libhwloc-dev, and CPUs 0 and 1'
		return
	fi
	on_topology 'pack:1 [numa] l3:2 pu:1'
	printed 2 'rank [03] is on NUMA node 0 and cache 0$'
	printed 2 'rank [12] is on NUMA node 0 and cache 1$'
	printed 1 'rank 4 is on NUMA node 0 and cache -1$'
	is_full || return
	on_topology 'l3:1 group:2 [numa] pu:1'
	printed 2 'rank [12] is on NUMA node 1 and cache 0$'
	printed 1 'rank 4 is on NUMA node -1 and cache 0$'
}

# A sanitizer's heap is not the one that it measures.
large_job() {
	[ -z "${SANITIZE_CFLAGS:-}" ] && [ -x util/mpi/test/large_job ] || return
	expect 0 '^held for each peer: ([1-5][0-9]|6[0-4]) bytes' util/mpi/test/large_job 100000 128 4
}

gpus() {
	job 0 "$(report 30 4 0)" 2 FI_SCHED_MPI_STRICT=0 FI_SCHED_TEST_DEVICE=1 "$wrapper" "$program" \
		counted
	may_unshare "a GPU under $mpi" || return
	# The second of two ranks has an MPI library that takes the memory of the host's GPU.
	set -- "$here/with_device.sh" nvidia0 "$mpiexec" -n 1 "$wrapper" "$program"
	second="-n 1 env FI_SCHED_TEST_DEVICE=1"
	# shellcheck disable=SC2086 # several words
	{
		expect 0 "$(report 0 0 18)" env FI_SCHED_MPI_STRICT=0 \
			"$@" device : $second "$wrapper" "$program" device
		expect 0 "$(report 30 4 0)" env FI_SCHED_MPI_STRICT=0 FI_SCHED_MPI_HOST_BUFFERS=1 \
			"$@" counted : $second "$wrapper" "$program" counted
		expect 0 "$(report 30 4 0)" "$@" counted : $second "$wrapper" "$program" counted
		fails 'rank 1: .*STRICT forbids .*in device memory' \
			"$@" device : $second "$wrapper" "$program" device
	} </dev/null
}

# limited PATTERN RANKS FILES TESTS [SHM]: with that limit, and as a user who is not root.
# shellcheck disable=SC2086 # one word for each test
limited() {
	expect 0 "$1" unshare --map-user=1000 --map-group=1000 "$mpiexec" -n "$2" \
		env FI_SCHED_MPI_STRICT=0 FI_OFI_SCHED_SHM="${5:-1}" prlimit --nofile="$3" "$wrapper" "$program" $4 </dev/null
}

limits() {
	is_full && may_unshare "limits under $mpi" || return
	limited 'warning: .*limit on open files \(ulimit -n\) of 64' 32 64 alltoall 0
	printed 1 '^PASS'
	set -- unshare --map-user=1000 --map-group=1000 "$mpiexec" -n 8 \
		prlimit --nofile=1024 "$wrapper" "$program"
	fails 'MPI_Alltoall: .*limit on open files' "$@" alltoall_with_few_files
	fails 'MPI_Alltoall: .*limit on open files' env FI_LOG_LEVEL=warn "$@" outlive_few_files
	printed 0 'is gone'
	[ "$mpi" = openmpi ] || return
	limited "$(report 192 192 0)" 64 64 'alltoall_without_tcp split_many_ranks'
}

# Open MPI 5's.
fault_tolerance() {
	"$mpiexec" --version | grep -q ' [5-9]\.[0-9]' || return
	for fault in revoked_barrier barrier_with_the_dead; do
		expect 0 '^the barrier gave the right error' env -u OMPI_MCA_coll -u OMPI_MCA_btl \
			FI_SCHED_MPI_STRICT=0 "$mpiexec" --with-ft ulfm -n 3 "$wrapper" "$program" $fault \
			</dev/null
		printed 2 '^the barrier gave the right error'
	done
}

# What one rank has must decide for all.
one_rank_differs() {
	job 0 "$(report 0 0 '[1-9][0-9]*')" 2 FI_SCHED_MPI_STRICT=0 "$wrapper" "$program" counted : \
		-n 1 env FI_SCHED_MPI_STRICT=0 FI_PROVIDER=^ofi_sched "$wrapper" "$program" counted
	printed 1 'warning'
	printed 1 'warning: .* on rank 2: no provider'
	is_full || return
	job 0 "$all_ran" 2 "$wrapper" "$program" every_collective user_op_while_blocked : \
		-n 1 "$wrapper" "$program" --threads every_collective user_op_while_blocked
}

python_script() {
	if ! /usr/bin/python3 -c 'import mpi4py'; then
		skip mpi4py 'install python3-mpi4py'
		return
	fi
	# As Slurm sets it, whatever the MPI.
	job 0 "$all_ran" 3 PMI_RANK=0 "$wrapper" /usr/bin/python3 "$here/collectives.py"
}

# hpcc reads one value from the start of each line.  This is a matrix of order 300 on 2x2 ranks.
benchmark() {
	if ! command -v hpcc >/dev/null; then
		skip hpcc 'install hpcc'
		return
	fi
	printf '%s\n' - - - 8 1 300 1 32 0 1 2 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0 \
		>"$scratch/hpccinf.txt"
	job 0 "$all_ran" 4 --chdir="$scratch" "$wrapper" hpcc
	output=$(cat "$scratch/hpccoutf.txt")
	printed 1 '^Success=1$'
	printed 1 '^HPL_N=300$'
	printed 1 '^MPIRandomAccess_Errors=0$'
	printed 1 '^MPIFFT_maxErr=.*e-1[3-9]$'
	printed 0 'FAILED|[1-9][0-9]* tests completed and failed'
}

# Debian builds these for Open MPI, and its MPICH cannot spawn.
only_on_openmpi() {
	if is_full; then
		# Only TCP reaches a spawned process.
		OMPI_MCA_btl=self,vader,tcp
		job 0 "$(report 2 2 8)" 2 FI_SCHED_MPI_STRICT=0 "$wrapper" "$program" spawn
		OMPI_MCA_btl=self,vader
	fi
	fault_tolerance
	large_job
	# It has no large counts, so the layer narrows them, even if it is off.
	job 0 '^PASS' 3 "$wrapper" env FI_SCHED_MPI_DISABLE=1 "$program" \
		large_counts_on_a_ring
	[ "${mpiexec#/usr/bin/}" != "$mpiexec" ] || return
	if [ -n "${SANITIZE_CFLAGS:-}" ]; then
		skip 'hpcc and mpi4py' 'they cannot load a layer that is built with a sanitizer'
		return
	fi
	python_script
	! is_full || benchmark
}

all_cases() {
	results
	settings
	spare_cpu
	topologies
	one_rank_differs
	gpus
	limits
	[ "$mpi" != openmpi ] || only_on_openmpi
}

for_each_layer all_cases "$@"
summary
