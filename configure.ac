AC_PREREQ([2.69])
AC_INIT([libfabric-sched], [0.1.0])
AC_CONFIG_SRCDIR([include/rdma/fi_sched.h])
AC_CONFIG_AUX_DIR([config])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_SUBST([providerdir], ['${libdir}/libfabric'])

SCHED_LIBFABRIC
SCHED_WARNINGS
SCHED_SANITIZERS
SCHED_FAST_CFLAGS
SCHED_KERNELS
AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h was not found: install uthash])])
SCHED_MPI

PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.5],
	[have_hwloc=yes
	 AC_DEFINE([HAVE_HWLOC], [1], [The MPI layer finds NUMA nodes and caches.])],
	[have_hwloc="no, hwloc 2.5 was not found: the MPI layer takes each host as one level"])

PKG_CHECK_MODULES([LIBDW], [libdw],
	[have_libdw=yes
	 AC_DEFINE([HAVE_LIBDW], [1], [The recorder names functions and source lines.])],
	[have_libdw="no, libdw was not found: a recording names only exported functions"])

dnl Criterion maps its arena at an address that ThreadSanitizer keeps for itself.
AS_CASE([$enable_sanitize],
	[*thread*], [have_criterion="no, Criterion cannot run under ThreadSanitizer: skipped"],
	[PKG_CHECK_MODULES([CRITERION], [criterion], [have_criterion=yes],
		[have_criterion="no, Criterion was not found: skipped"])])
AM_CONDITIONAL([HAVE_CRITERION], [test "$have_criterion" = yes])

AC_OPENMP
AS_IF([test "$enable_openmp" = no], [have_openmp="no, disabled"],
	[test "$ac_cv_prog_c_openmp" = unsupported], [have_openmp="no, OpenMP was not found: skipped"],
	[have_openmp=yes])
AM_CONDITIONAL([HAVE_OPENMP], [test "$have_openmp" = yes])

AC_ARG_VAR([PANDOC], [the pandoc that builds the man pages])
AC_PATH_PROG([PANDOC], [pandoc])
AS_IF([test -n "$PANDOC"], [have_pandoc=yes], [have_pandoc="no, pandoc was not found: skipped"])
AM_CONDITIONAL([HAVE_PANDOC], [test "$have_pandoc" = yes])

AC_CONFIG_FILES([Makefile fisched.pc libfabric-sched.pc])
AC_OUTPUT

AC_MSG_NOTICE([$PACKAGE_STRING
  libfabric:   $FABRIC_LIBS
  Open MPI:    $have_openmpi
  MPICH:       $have_mpich
  MPI 5 ABI:   $have_mpi_abi
  hwloc:       $have_hwloc
  libdw:       $have_libdw
  OpenMP:      $have_openmp
  Unit tests:  $have_criterion
  Man pages:   $have_pandoc])
