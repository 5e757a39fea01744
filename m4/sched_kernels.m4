# What the reduction kernels need: 128-bit integers, and on x86-64 a flag set for each variant.
AC_DEFUN([SCHED_KERNELS], [
AC_CHECK_TYPE([__uint128_t], [], [AC_MSG_ERROR([a 64-bit target is needed, for FI_INT128])])

AC_SUBST([AVX2_CFLAGS], ["-mavx2 -mf16c"])
have_x86_kernels=no
AS_IF([test "$host_cpu" = x86_64], [SCHED_TRY_CFLAGS([$AVX2_CFLAGS], [have_x86_kernels=yes])])
AS_IF([test $have_x86_kernels = yes],
	[AC_DEFINE([HAVE_X86_KERNELS], [1], [The AVX2 kernels are built.])])
AM_CONDITIONAL([HAVE_X86_KERNELS], [test $have_x86_kernels = yes])
])
