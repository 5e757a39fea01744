#!/bin/sh
# fi_sched_exec: which libraries it picks, what it keeps, and its errors.
set -u

here=$(dirname "$0")
# shellcheck source=../../launch/test/expect.sh
. "$here/../../launch/test/expect.sh"
# shellcheck source=mpi.sh
. "$here/mpi.sh"

wrapper=$PWD/util/mpi/fi_sched_exec
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
unset OMPI_COMM_WORLD_RANK PMI_RANK

own_errors() {
	expect 0 '^Usage' "$wrapper" --help
	expect 125 '^Usage' "$wrapper"
	expect 125 'unrecognized option' "$wrapper" --bogus true
	expect 125 "not 'lam'" "$wrapper" --mpi=lam true
	expect 125 'no MPI library for true' "$wrapper" true
	expect 125 'missing/libmpi.so.12: No such file' "$wrapper" -m missing/libmpi.so.12 true
	expect 125 'ABI of neither' "$wrapper" -m "$wrapper" true
	expect 126 'Permission denied' "$wrapper" "$here/Makefile.include"
	expect 127 'no-such-program: No such file' "$wrapper" no-such-program
}

# by_launcher MPI VARIABLE: programs that link no MPI.
by_launcher() {
	layer="[^:]*/libfisched-$1.so.0"
	expect 0 "^$layer" env "$2=0" "$wrapper" printenv LD_PRELOAD
	expect 0 "^$layer:libm.so.6\$" env LD_PRELOAD=libm.so.6 "$wrapper" -m "$1" printenv LD_PRELOAD
	expect 0 '^/my own:[^:]*/prov/sched/.libs$' env 'FI_PROVIDER_PATH=/my own' \
		"$wrapper" -m "$1" "$wrapper" -m "$1" printenv FI_PROVIDER_PATH
	# shellcheck disable=SC2016 # the inner shell expands these
	expect 7 '^--help,a b,$' "$wrapper" -m "$1" sh -c 'echo "$1,$2,$3"; exit 7' - --help 'a b' ''
}

by_program() {
	expect 125 "is linked to $1" "$wrapper" -m "$2" "util/mpi/test/layer-$1"
	expect 0 '^fi_sched_mpi: 15 collectives ran' "$(mpiexec_of "$1")" -n 1 \
		env FI_SCHED_MPI_REPORT=1 "PATH=$PWD/util/mpi/test:$PATH" "$wrapper" "layer-$1" counted
}

# This MPICH has another soname than Debian's, and a libfabric of its own.
other_mpich() {
	mkdir "$scratch/a b"
	: >"$scratch/a b/libmpi.so.12"
	expect 125 'cannot hold a space' "$wrapper" -m "$scratch/a b/libmpi.so.12" true

	if [ -z "${FI_SCHED_TEST_MPICH:-}" ]; then
		skip 'a second MPICH' 'FI_SCHED_TEST_MPICH does not name the prefix of one'
		return
	fi
	lib=$(realpath "$FI_SCHED_TEST_MPICH/lib")
	# shellcheck disable=SC2016 # for awk
	expect 0 "^( $lib/lib(mpi|fabric)[^ ]*){2}\$" "$FI_SCHED_TEST_MPICH/bin/mpiexec" -n 1 \
		env -u LD_LIBRARY_PATH "$wrapper" \
		awk '$6 ~ /lib(mpi|fabric)[^/]*$/ && !seen[$6]++ { printf " %s", $6 }' /proc/self/maps
}

# test_mpi MPI OTHER VARIABLE
test_mpi() {
	if [ -z "$(mpiexec_of "$1")" ]; then
		skip "$1" 'configure did not find it'
		return
	fi
	by_program "$1" "$2"
	if [ -n "${SANITIZE_CFLAGS:-}" ]; then
		skip "other programs on $1" 'they cannot load a layer that is built with a sanitizer'
		return
	fi
	by_launcher "$1" "$3"
	[ "$1" != mpich ] || other_mpich
}

[ ! -x "$wrapper" ] || own_errors
test_mpi openmpi mpich OMPI_COMM_WORLD_RANK
test_mpi mpich openmpi PMI_RANK
summary
