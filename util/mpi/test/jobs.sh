# shellcheck shell=sh disable=SC2034,SC2154 # it shares variables with expect.sh and its callers
# Sourced by the layer's tests, from the top of the build tree, with $here as their folder.
# FI_SCHED_TEST_EXEC names the fi_sched_exec of another build.

# shellcheck source=../../tools/launch/test/expect.sh
. "$here/../../tools/launch/test/expect.sh"
# shellcheck source=mpi.sh
. "$here/mpi.sh"

wrapper=${FI_SCHED_TEST_EXEC:-$PWD/util/mpi/fi_sched_exec}
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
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

# fails PATTERN COMMAND...: with any status, since launchers differ.
fails() {
	pattern=$1
	shift
	# shellcheck disable=SC2016 # the inner shell expands it
	expect 0 "$pattern" sh -c '! "$@"' - "$@" </dev/null
}

# Each test that the last job passed counts as a case.
count_cases() {
	passed=$((passed + $(printf '%s\n' "$output" | grep -c '^PASS ')))
}

# report RAN BUILT HANDED_OVER: the pattern of the report's first line.
report() {
	echo "^fi_sched_mpi: $1 collectives ran as schedules \\($2 built\\), $3 went to the MPI library\$"
}

is_full() {
	[ "$(subset quick full)" = full ]
}

# for_each_mpi FUNCTION [MPI]...: by default all.  Only some installations have the standard ABI.
for_each_mpi() {
	function=$1
	shift
	[ $# -gt 0 ] || set -- openmpi mpich ${MPI_ABI_EXEC:+mpi-abi}
	for mpi; do
		mpiexec=$(mpiexec_of "$mpi") program=$PWD/util/mpi/test/layer-$mpi
		if [ -z "$mpiexec" ]; then
			skip "$mpi" 'configure did not find it'
		else
			$function
		fi
	done
}

# may_unshare NAME
may_unshare() {
	unshare --map-root-user --net --uts --mount true && return
	skip "$1" 'cannot make a namespace'
	return 1
}
