# shellcheck shell=sh disable=SC2034,SC2154 # it shares variables with expect.sh and its callers
# Sourced by the layer's tests, from the top of the build tree, with $here as their folder.
# FI_SCHED_TEST_EXEC names the fi_sched_exec of another build.

# shellcheck source=../../tools/launch/test/expect.sh
. "$here/../../tools/launch/test/expect.sh"
# shellcheck source=mpi.sh
. "$here/mpi.sh"

wrapper=${FI_SCHED_TEST_EXEC:-$PWD/util/mpi/fi_sched_exec}
make_scratch
export FI_SCHED_MPI_STRICT=1 FI_SCHED_MPI_REPORT=1
all_ran='^fi_sched_mpi: [1-9][0-9]* collectives ran as schedules \([1-9][0-9]* built\), 0 went'

# The libraries' own results are the reference, but their tuned allgatherv fails if ranks use
# different datatypes, and Open MPI's treematch can hang in MPI_Dist_graph_create.
export OMPI_MCA_coll=basic,libnbc,self,inter OMPI_MCA_topo=basic
export MPIR_CVAR_ALLGATHERV_PIPELINE_MSG_SIZE=0
# MPICH 4.0's other algorithm for ops that do not commute overruns a buffer on a padded type.
export MPIR_CVAR_REDUCE_SCATTER_INTRA_ALGORITHM=recursive_doubling
export MPIR_CVAR_REDUCE_SCATTER_BLOCK_INTRA_ALGORITHM=recursive_doubling
# MPICH 5's own collectives on shared memory mishandle a type that does not begin at 0.
export MPIR_CVAR_DEVICE_COLLECTIVES=none

two_level=$(printf '%s=two_level,' barrier bcast reduce allreduce gather gatherv scatter scatterv \
	allgather allgatherv alltoall alltoallv reduce_scatter reduce_scatter_block)

# job STATUS PATTERN RANKS [VARIABLE=VALUE]... PROGRAM [ARGUMENT]...
job() {
	want=$1 pattern=$2 ranks=$3
	shift 3
	expect "$want" "$pattern" "$mpiexec" -n "$ranks" env "$@" </dev/null
}

export OMPI_CC=cc MPICH_CC=cc OMPI_FC=gfortran

# compile mpicc|mpifort ARGUMENT...: with that MPI's wrapper, in the scratch folder.
compile() {
	name=$1 abi=''
	shift
	[ "$mpi" != mpi-abi ] || abi=-mpi-abi
	(cd "$scratch" && env PATH="${mpiexec%/*}:$PATH" \
		"${mpiexec%mpiexec*}$name${mpiexec##*mpiexec}" $abi -D_GNU_SOURCE "$@" \
			-Wl,-rpath,"${mpiexec%/*}/../lib") >"$scratch/log" 2>&1 && return
	output=$(cat "$scratch/log")
	holds "$name $*" false
}

# report RAN BUILT HANDED_OVER: the pattern of the report's first line.
report() {
	echo "^fi_sched_mpi: $1 collectives ran as schedules \\($2 built\\), $3 went to the MPI library\$"
}

# for_each_layer FUNCTION [MPI]...: as for_each_mpi, with the tests for that MPI as $program.
for_each_layer() {
	on_layer=$1
	shift
	for_each_mpi with_program "$@"
}

with_program() {
	program=$PWD/util/mpi/test/layer-$mpi
	$on_layer
}
