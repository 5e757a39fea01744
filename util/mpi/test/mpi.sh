# shellcheck shell=sh
# Sourced by tests that start MPI jobs, from the top of the build tree and after expect.sh.

# Jobs stay on loopback, and may have more ranks than there are cores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_oob_tcp_if_include=lo PMIX_MCA_ptl_tcp_if_include=lo
# ThreadSanitizer objects to the order in which Open MPI's TCP takes its locks.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_tcp_if_include=lo
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_odls_base_sigkill_timeout=0
export PRTE_MCA_rmaps_default_mapping_policy=slot:oversubscribe
export MPIR_CVAR_CH4_PROGRESS_THROTTLE=1 MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=1
export HYDRA_IFACE=lo UCX_NET_DEVICES=lo

# A preloaded library comes before the sanitizer's.  Both MPIs leak, from plug-ins that they have
# unloaded by then, so the tests watch the size of the heap instead.
export ASAN_OPTIONS="verify_asan_link_order=0:detect_leaks=0:${ASAN_OPTIONS:-}"

suppressions=$(readlink -m "${srcdir:-.}/util/mpi/test/tsan.supp")
export TSAN_OPTIONS="suppressions=$suppressions:${TSAN_OPTIONS:-}"

# With UCX's memory hooks, any MPICH program that has threads crashes under ThreadSanitizer.
export UCX_MEM_EVENTS=no

# mpiexec_of openmpi|mpich|mpi-abi: prints the launcher, or nothing if configure did not find that MPI.
mpiexec_of() {
	case $1 in
	openmpi) echo "${OPENMPI_EXEC:-}" ;;
	mpich) echo "${MPICH_EXEC:-}" ;;
	mpi-abi) echo "${MPI_ABI_EXEC:-}" ;;
	esac
}

# for_each_mpi FUNCTION [MPI]...: calls it with $mpi and $mpiexec set, by default for all.
# Only some installations have the standard ABI.
for_each_mpi() {
	function=$1
	shift
	[ $# -gt 0 ] || set -- openmpi mpich ${MPI_ABI_EXEC:+mpi-abi}
	for mpi; do
		mpiexec=$(mpiexec_of "$mpi")
		if [ -z "$mpiexec" ]; then
			skip "$mpi" 'configure did not find it'
		else
			$function
		fi
	done
}
