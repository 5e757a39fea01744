# SCHED_TRY_CFLAGS(FLAGS, IF-ACCEPTED, IF-NOT)
AC_DEFUN([SCHED_TRY_CFLAGS], [
AC_MSG_CHECKING([whether $CC accepts $1])
sched_saved_CFLAGS=$CFLAGS
CFLAGS="$CFLAGS -Werror $1"
AC_LINK_IFELSE([AC_LANG_SOURCE([[int main(void) { return 0; }]])],
	[sched_accepted=yes], [sched_accepted=no])
CFLAGS=$sched_saved_CFLAGS
AC_MSG_RESULT([$sched_accepted])
AS_IF([test $sched_accepted = yes], [$2], [$3])
])

# Sets WARN_CFLAGS.
AC_DEFUN([SCHED_WARNINGS], [
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AC_SUBST([WARN_CFLAGS], ["-Wall -Wextra"])
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])
])

# Sets SANITIZE_CFLAGS.  A finding ends the process, so that no test passes with one.
AC_DEFUN([SCHED_SANITIZERS], [
AC_ARG_ENABLE([sanitize],
	[AS_HELP_STRING([--enable-sanitize=LIST],
		[build with -fsanitize=LIST, such as address,undefined or thread])],
	[], [enable_sanitize=no])
AS_IF([test "$enable_sanitize" != no],
	[SCHED_TRY_CFLAGS([-fsanitize=$enable_sanitize], [],
		[AC_MSG_ERROR([$CC cannot build with -fsanitize=$enable_sanitize])])
	 SANITIZE_CFLAGS="-fsanitize=$enable_sanitize -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZE_CFLAGS])
])

# Sets LTO_CFLAGS.  The probe goes through an archive, as a convenience library does.
AC_DEFUN([SCHED_LTO], [
AC_CACHE_CHECK([for the flag of link-time optimisation], [sched_cv_lto], [
	echo 'int probe(void) { return 0; }' >conftest_lib.c
	echo 'int probe(void); int main(void) { return probe(); }' >conftest.c
	for sched_cv_lto in -flto=auto -flto none; do
		rm -f conftest.a
		{ $CC $CFLAGS -Werror $sched_cv_lto -c conftest_lib.c &&
		  $AR cr conftest.a conftest_lib.$OBJEXT && $RANLIB conftest.a &&
		  $NM conftest.a | grep probe &&
		  $CC $CFLAGS $LDFLAGS $sched_cv_lto -o conftest$EXEEXT conftest.c conftest.a
		} >&AS_MESSAGE_LOG_FD 2>&1 && break
	done
	rm -f conftest*])
AS_IF([test "$sched_cv_lto" != none], [LTO_CFLAGS=$sched_cv_lto])
AC_SUBST([LTO_CFLAGS])
])

# Sets FAST_CFLAGS, for the libraries that every small message goes through.  A message crosses
# every layer, so inlining between files pays.  GCC would clear and copy small structs with x86's
# string instructions, which take longer to start than plain moves take in all.
AC_DEFUN([SCHED_FAST_CFLAGS], [
SCHED_LTO
FAST_CFLAGS="$LTO_CFLAGS -fvisibility=hidden -fno-plt"
SCHED_TRY_CFLAGS([-mstringop-strategy=libcall],
	[FAST_CFLAGS="$FAST_CFLAGS -mstringop-strategy=libcall"], [:])
AC_SUBST([FAST_CFLAGS])
])
