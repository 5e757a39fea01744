ACLOCAL_AMFLAGS = -I m4

# A target that sets its own flags starts from these, as in x_CFLAGS = $(AM_CFLAGS) ...
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include -I$(top_srcdir) $(FABRIC_CFLAGS)
AM_CFLAGS = -std=c11 -pthread $(WARN_CFLAGS) $(SANITIZE_CFLAGS)

# Tests load the provider from the build tree, and their traffic stays on loopback.
AM_TESTS_ENVIRONMENT = \
	export FI_PROVIDER_PATH='$(abs_top_builddir)/prov/sched/.libs'; \
	export FI_TCP_IFACE=lo FI_NET_IFACE=lo FI_SOCKETS_IFACE=lo;

rdmaincludedir = $(includedir)/rdma
rdmainclude_HEADERS = include/rdma/fi_sched.h
pkgconfig_DATA = libfabric-sched.pc

# Each folder's Makefile.include appends to these.
bin_PROGRAMS =
bin_SCRIPTS =
dist_bin_SCRIPTS =
noinst_PROGRAMS =
noinst_HEADERS =
noinst_LTLIBRARIES =
provider_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
check_SCRIPTS =
dist_check_SCRIPTS =
TESTS =
EXTRA_DIST =
CLEANFILES =
MAN_PAGES =

include prov/sched/Makefile.include
include util/launch/Makefile.include
include util/examples/Makefile.include
include util/tools/Makefile.include
include fabtests/Makefile.include

include man/Makefile.include
