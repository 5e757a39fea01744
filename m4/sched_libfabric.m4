# Sets FABRIC_CFLAGS and FABRIC_LIBS, from --with-libfabric or else from pkg-config.
AC_DEFUN([SCHED_LIBFABRIC], [
AC_ARG_WITH([libfabric],
	[AS_HELP_STRING([--with-libfabric=DIR], [use the libfabric installed under DIR])],
	[], [with_libfabric=yes])
AS_CASE([$with_libfabric],
	[yes], [PKG_CHECK_MODULES([FABRIC], [libfabric >= 1.17])],
	[/*], [AS_IF([test ! -f "$with_libfabric/include/rdma/fabric.h"],
		[AC_MSG_ERROR([$with_libfabric/include/rdma/fabric.h does not exist])])
	       FABRIC_CFLAGS="-isystem $with_libfabric/include"
	       FABRIC_LIBS="-L$with_libfabric/lib -Wl,-rpath,$with_libfabric/lib -lfabric"],
	[AC_MSG_ERROR([--with-libfabric takes an absolute directory])])

sched_saved_CPPFLAGS=$CPPFLAGS
sched_saved_LIBS=$LIBS
CPPFLAGS="$FABRIC_CFLAGS $CPPFLAGS"
LIBS="$FABRIC_LIBS $LIBS"
AC_MSG_CHECKING([for libfabric 1.17 or later])
AC_LINK_IFELSE([AC_LANG_PROGRAM([[
#include <rdma/fabric.h>
#if FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) < FI_VERSION(1, 17)
#error libfabric is too old
#endif
]], [[return !fi_version();]])],
	[AC_MSG_RESULT([yes])],
	[AC_MSG_RESULT([no])
	 AC_MSG_ERROR([cannot build against libfabric 1.17 or later: see config.log])])
CPPFLAGS=$sched_saved_CPPFLAGS
LIBS=$sched_saved_LIBS

# libtool drops the run path of a convenience library, so every link gets it directly.
AS_IF([test "$with_libfabric" != yes], [LDFLAGS="$LDFLAGS -Wl,-rpath,$with_libfabric/lib"])
])
