#!/bin/sh
# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"
# shellcheck source=util/mpi/test/mpi.sh
. "${srcdir:-.}/util/mpi/test/mpi.sh"

# suites RANKS SETTING ARGUMENT...: each test of the suites counts as a case.
suites() {
	ranks=$1 setting=$2
	shift 2
	expect 0 '^PASS' env "$setting" "$mpiexec" -n "$ranks" "$cases" "$@"
	count_cases
}

halos() {
	cases=util/mpi/halo/test/halo-$mpi
	convolution=util/examples/convolution-$mpi

	suites 3 FI_OFI_SCHED_SHM=1 --threads data errors threads
	# It exits with 1 if any image differs.  The last kernel has 2 * 3 ranks * 5 layers * 77 cells.
	expect 0 '^11x11 +zero-copy( +[0-9.]+){2} +0 +0 +2310  identical' \
		"$mpiexec" -n 3 "$convolution" --width 77 --height 23 --steps 5
	is_full || return

	suites 1 FI_OFI_SCHED_SHM=1 data errors
	suites 2 FI_OFI_SCHED_SHM=0 data errors
	fails 'MPIX_Halo_exchange_commit: .*no local cell' "$mpiexec" -n 2 "$cases" fatal
	if unshare --map-root-user --mount mount -t tmpfs none /dev/shm; then
		expect 0 'MPIX_Halo_alloc: .*shared memory has no room' unshare --map-root-user --mount \
			sh -c "mount -t tmpfs -o size=40m none /dev/shm && ! $mpiexec -n 2 $convolution"
	else
		skip "a full /dev/shm on $mpi" "cannot make a mount namespace"
	fi
	case $mpi in
	openmpi)
		expect 0 '^11x11 +forced copy( +[0-9.]+){2} +336960 +112320 +112320  identical' \
			"$mpiexec" -n 2 "$convolution" --steps 1
		fails 'halos need the ofi_sched provider' \
			env FI_PROVIDER=nonesuch "$mpiexec" -n 1 "$convolution" -x 5 -y 5
		;;
	mpich)
		# MPICH treats these as two hosts, of ranks 0 and 1, and 2 and 3.
		export MPIR_CVAR_CLIQUES_BY_BLOCK=1
		suites 4 MPIR_CVAR_NUM_CLIQUES=2 two_to_a_host data errors
		expect 2 'at least 5 rows' "$mpiexec" -n 2 "$convolution" --height 9
		;;
	esac
}

for_each_mpi halos openmpi mpich
summary
