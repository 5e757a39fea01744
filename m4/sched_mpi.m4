# SCHED_MPI_FLAGS(PREFIX), which starts from the linker flags in sched_search
# MPI's headers are not ours to warn about.  Its pkg-config file may also list the libraries that it
# needs itself, which must not be loaded ahead of those of another build of it.
AC_DEFUN([SCHED_MPI_FLAGS], [
$1_CFLAGS=`echo " $$1_CFLAGS" | $SED 's/ -I/ -isystem /g'`
sched_library=
for sched_flag in $$1_LIBS; do
	AS_CASE([$sched_flag],
		[-L* | -Wl,-rpath,*], [sched_search="$sched_search $sched_flag"],
		[-l* | /*], [: ${sched_library:=$sched_flag}])
done
$1_LIBS="$sched_search $sched_library"
])

# SCHED_MPI_SONAME(PREFIX, MACRO)
# Sets PREFIX_SONAME if a program links, and its mpi.h defines MACRO.
AC_DEFUN([SCHED_MPI_SONAME], [
sched_saved_CPPFLAGS=$CPPFLAGS
sched_saved_LIBS=$LIBS
CPPFLAGS="$$1_CFLAGS $CPPFLAGS"
LIBS="$$1_LIBS $LIBS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return PMPI_Finalize() + $2;]])],
	[$1_SONAME=`$OBJDUMP -p conftest$EXEEXT | $SED -n 's/^ *NEEDED *\(libmpi.*\)/\1/p'`])
CPPFLAGS=$sched_saved_CPPFLAGS
LIBS=$sched_saved_LIBS
])

# SCHED_ONE_MPI(name, PREFIX, TITLE, PKG-CONFIG MODULE, MACRO OF ITS HEADER)
# Sets PREFIX_CFLAGS, PREFIX_LIBS, PREFIX_SONAME, PREFIX_EXEC, have_name and the conditional
# HAVE_PREFIX.
AC_DEFUN([SCHED_ONE_MPI], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=DIR], [use the $3 installed under DIR])])
AC_ARG_VAR([$2_EXEC], [the mpiexec of $3, for the tests])
sched_saved_path=$PKG_CONFIG_PATH
sched_search=
AS_CASE([$with_$1],
	['' | yes | no], [],
	[/*], [AS_IF([test ! -f "$with_$1/lib/pkgconfig/$4.pc"],
		[AC_MSG_ERROR([$with_$1/lib/pkgconfig/$4.pc does not exist])])
	       export PKG_CONFIG_PATH="$with_$1/lib/pkgconfig"
	       sched_search=-Wl,-rpath,$with_$1/lib
	       : ${$2_EXEC:=$with_$1/bin/mpiexec}],
	[AC_MSG_ERROR([--with-$1 takes an absolute directory])])

$2_SONAME=
AS_IF([test "$with_$1" != no],
	[PKG_CHECK_MODULES([$2], [$4], [SCHED_MPI_FLAGS([$2]) SCHED_MPI_SONAME([$2], [$5])], [:])])
PKG_CONFIG_PATH=$sched_saved_path

AS_IF([test -n "$$2_SONAME"], [have_$1="yes, $$2_SONAME"
	AC_PATH_PROGS([$2_EXEC], [mpiexec.$1 mpiexec])],
      [test "$with_$1" = no], [have_$1="no, not wanted"],
      [test -z "$with_$1"], [have_$1="no, $3 was not found: skipped"],
      [AC_MSG_ERROR([cannot link a program to a shared library of $3: see config.log])])
AC_SUBST([$2_SONAME])
AM_CONDITIONAL([HAVE_$2], [test -n "$$2_SONAME"])
])

# The standard ABI of MPI 5, which has no pkg-config file.  Sets the same as SCHED_ONE_MPI.
AC_DEFUN([SCHED_MPI_ABI], [
AC_ARG_WITH([mpi-abi], [AS_HELP_STRING([--with-mpi-abi=DIR],
	[use the libmpi_abi installed under DIR (default: that of MPICH, if it has one)])])
AC_ARG_VAR([MPI_ABI_EXEC], [the mpiexec of libmpi_abi, for the tests])
AS_CASE([$with_mpi_abi],
	['' | yes | no],
	[MPI_ABI_CFLAGS="$MPICH_CFLAGS -DMPI_ABI"
	 MPI_ABI_LIBS="${MPICH_LIBS% *} -lmpi_abi"
	 : ${MPI_ABI_EXEC:=$MPICH_EXEC}],
	[/*],
	[MPI_ABI_CFLAGS="-isystem $with_mpi_abi/include -DMPI_ABI"
	 MPI_ABI_LIBS="-L$with_mpi_abi/lib -Wl,-rpath,$with_mpi_abi/lib -lmpi_abi"
	 : ${MPI_ABI_EXEC:=$with_mpi_abi/bin/mpiexec}],
	[AC_MSG_ERROR([--with-mpi-abi takes an absolute directory])])
MPI_ABI_SONAME=
AS_IF([test "$with_mpi_abi" != no], [SCHED_MPI_SONAME([MPI_ABI], [MPI_ABI_VERSION])])
AS_IF([test -n "$MPI_ABI_SONAME"], [have_mpi_abi="yes, $MPI_ABI_SONAME"],
      [test "${with_mpi_abi:-no}" = no], [have_mpi_abi="no, see --with-mpi-abi"; MPI_ABI_EXEC=],
      [AC_MSG_ERROR([the layer for libmpi_abi needs that library: see config.log])])
AC_SUBST([MPI_ABI_CFLAGS])
AC_SUBST([MPI_ABI_LIBS])
AM_CONDITIONAL([HAVE_MPI_ABI], [test -n "$MPI_ABI_SONAME"])
])

AC_DEFUN([SCHED_MPI], [
SCHED_ONE_MPI([openmpi], [OPENMPI], [Open MPI], [ompi-c], [OMPI_MAJOR_VERSION])
SCHED_ONE_MPI([mpich], [MPICH], [MPICH], [mpich], [MPICH_NUMVERSION])
SCHED_MPI_ABI
AM_CONDITIONAL([HAVE_MPI], [test -n "$OPENMPI_SONAME$MPICH_SONAME$MPI_ABI_SONAME"])
dnl GCC 12 takes MPICH's MPI_STATUSES_IGNORE, the address 1, for an array that is too short.
SCHED_TRY_CFLAGS([--param=min-pagesize=0], [MPICH_WARN_CFLAGS=--param=min-pagesize=0], [:])
AC_SUBST([MPICH_WARN_CFLAGS])
])
