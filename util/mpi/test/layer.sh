#!/bin/sh
# The MPI layer under each MPI that configure found: see fi_sched_mpi(7).
# Usage: layer.sh [openmpi|mpich]...
set -u

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=../../launch/test/expect.sh
. "$here/../../launch/test/expect.sh"
# shellcheck source=mpi.sh
. "$here/mpi.sh"

wrapper=$PWD/util/mpi/fi_sched_exec
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
export FI_SCHED_MPI_STRICT=1 FI_SCHED_MPI_REPORT=1
# The libraries' own results are the reference, but their tuned allgatherv fails if ranks use
# different datatypes, and Open MPI's treematch can hang in MPI_Dist_graph_create.
export OMPI_MCA_coll=basic,libnbc,self,inter OMPI_MCA_topo=basic
export MPIR_CVAR_ALLGATHERV_PIPELINE_MSG_SIZE=0
# MPICH 4.0's other algorithm for ops that do not commute overruns a buffer on a padded type.
export MPIR_CVAR_REDUCE_SCATTER_INTRA_ALGORITHM=recursive_doubling
export MPIR_CVAR_REDUCE_SCATTER_BLOCK_INTRA_ALGORITHM=recursive_doubling
all_ran='^fi_sched_mpi: [1-9][0-9]* collectives ran as schedules \([1-9][0-9]* built\), 0 went'

# holds TEXT COMMAND...: a case of its own, about what the last job left behind.
holds() {
	text=$1
	shift
	if "$@"; then
		passed=$((passed + 1))
		echo "PASS: $text"
	else
		failed=$((failed + 1))
		printf 'FAIL: %s, in:\n%s\n' "$text" "$output"
	fi
}

prints_lines() {
	[ "$(printf '%s\n' "$output" | grep -Ec -- "$2")" -eq "$1" ]
}

# printed COUNT PATTERN
printed() {
	holds "$1 lines match /$2/" prints_lines "$@"
}

# job STATUS PATTERN RANKS [VARIABLE=VALUE]... PROGRAM [ARGUMENT]...
job() {
	want=$1 pattern=$2 ranks=$3
	shift 3
	expect "$want" "$pattern" "$mpiexec" -n "$ranks" env "$@" </dev/null
}

# suites RANKS SETTING SUITE...: each test of the suites counts as a case.
suites() {
	ranks=$1 setting=$2
	shift 2
	job 0 "$all_ran" "$ranks" "$setting" "$wrapper" "$program" "$@"
	passed=$((passed + $(printf '%s\n' "$output" | grep -c '^PASS ')))
}

report() {
	echo "^fi_sched_mpi: $1 collectives ran as schedules \\($2 built\\), $3 went to the MPI library\$"
}

results() {
	suites 4 FI_OFI_SCHED_SHM=1 values random requests progress errors
	suites 3 FI_OFI_SCHED_SHM=0 --threads threads every_collective mixed_waitsome \
		user_op_while_blocked invalid_on_one_rank
	suites 2 FI_OFI_SCHED_SHM=1 scale
	[ "$(subset quick full)" = full ] || return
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
	job 0 "$(report 3 3 18)" 3 FI_SCHED_MPI_STRICT=0 "$wrapper" "$program" intercommunicator
	[ "$(subset quick full)" = full ] || return

	job 0 '^PASS' 2 -u FI_SCHED_MPI_REPORT "$wrapper" "$program" counted
	printed 0 fi_sched_mpi
	# shellcheck disable=SC2016 # the inner shell expands these
	expect 0 'STRICT forbids handing MPI_Allreduce .*intercommunicator' sh -c '! "$@"' - \
		"$mpiexec" -n 2 "$wrapper" "$program" intercommunicator </dev/null
	# shellcheck disable=SC2016
	expect 0 'rank 0: MPI_Bcast: the root is 2, of 2 ranks' sh -c '! "$@"' - \
		"$mpiexec" -n 2 "$wrapper" "$program" fatal_error </dev/null
}

# What one rank has must decide for all.
one_rank_differs() {
	job 0 "$(report 0 0 '[1-9][0-9]*')" 2 FI_SCHED_MPI_STRICT=0 "$wrapper" "$program" counted : \
		-n 1 env FI_SCHED_MPI_STRICT=0 FI_PROVIDER=^ofi_sched "$wrapper" "$program" counted
	printed 1 'warning'
	printed 1 'warning: .* on rank 2: no provider'
	job 0 "$(report 4 '[0-9]+' 14)" 1 FI_SCHED_MPI_STRICT=0 "$wrapper" "$program" device : \
		-n 1 env FI_SCHED_MPI_STRICT=0 FI_SCHED_TEST_DEVICE=1 "$wrapper" "$program" device
	[ "$(subset quick full)" = full ] || return
	job 0 "$all_ran" 2 "$wrapper" "$program" every_collective user_op_while_blocked : \
		-n 1 "$wrapper" "$program" --threads every_collective user_op_while_blocked
}

python_script() {
	if ! /usr/bin/python3 -c 'import mpi4py'; then
		skip mpi4py 'install python3-mpi4py'
		return
	fi
	job 0 "$all_ran" 3 "$wrapper" /usr/bin/python3 "$here/collectives.py"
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
	if [ "$(subset quick full)" = full ]; then
		# Only TCP reaches a spawned process.
		OMPI_MCA_btl=self,vader,tcp
		job 0 "$(report 2 2 8)" 2 FI_SCHED_MPI_STRICT=0 "$wrapper" "$program" spawn
		OMPI_MCA_btl=self,vader
	fi
	if [ -n "${SANITIZE_CFLAGS:-}" ]; then
		skip 'hpcc and mpi4py' 'they cannot load a layer that is built with a sanitizer'
		return
	fi
	python_script
	[ "$(subset quick full)" = quick ] || benchmark
}

[ $# -gt 0 ] || set -- openmpi mpich
for mpi; do
	mpiexec=$(mpiexec_of "$mpi") program=$PWD/util/mpi/test/layer-$mpi
	if [ -z "$mpiexec" ]; then
		skip "$mpi" 'configure did not find it'
		continue
	fi
	results
	settings
	one_rank_differs
	[ "$mpi" != openmpi ] || only_on_openmpi
done
summary
