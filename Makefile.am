ACLOCAL_AMFLAGS = -I m4

# A target that sets its own flags starts from these, as in x_CFLAGS = $(AM_CFLAGS) ...
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include -I$(top_srcdir) $(FABRIC_CFLAGS)
AM_CFLAGS = -std=c11 -pthread $(WARN_CFLAGS) $(SANITIZE_CFLAGS)

# Tests load the provider from the build tree, and their traffic stays on loopback.  Criterion
# must be verbose to say why it skips, and leaks when tests with time limits run side by side.
AM_TESTS_ENVIRONMENT = \
	export FI_PROVIDER_PATH='$(abs_top_builddir)/prov/sched/.libs'; \
	export FI_TCP_IFACE=lo FI_NET_IFACE=lo FI_SOCKETS_IFACE=lo FI_UDP_IFACE=lo; \
	export CRITERION_VERBOSITY_LEVEL=1 CRITERION_JOBS=1;

# A test's ranks want every core, so "make -j check" builds in parallel but runs one at a time.
# Unit tests need no turn, nor do scripts that mostly sleep through libfabric's start.
side_by_side = %_test.log %/launch.sh.log %/examples.sh.log %/perf.sh.log
LOG_COMPILER = $(if $(filter $(side_by_side),$@),,flock --close Makefile)

rdmaincludedir = $(includedir)/rdma
rdmainclude_HEADERS = include/rdma/fi_sched.h
pkgconfig_DATA = libfabric-sched.pc

# Each folder's Makefile.include appends to these.
bin_PROGRAMS =
bin_SCRIPTS =
dist_bin_SCRIPTS =
noinst_PROGRAMS =
noinst_HEADERS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
provider_LTLIBRARIES =
check_PROGRAMS =
EXTRA_PROGRAMS =
check_LTLIBRARIES =
check_SCRIPTS =
dist_check_SCRIPTS =
TESTS =
EXTRA_DIST = README.md util/install_packages.sh util/quickstart.sh util/run_tests.sh
CLEANFILES =
MAN_PAGES =

include util/Makefile.include
include prov/sched/Makefile.include
include prov/sched/test/Makefile.include
include prov/sched/test/strict/Makefile.include
include util/mpi/Makefile.include
include util/mpi/halo/Makefile.include
include util/tools/launch/Makefile.include
include util/examples/Makefile.include
include util/examples/fmm/Makefile.include
include util/tools/exec/Makefile.include
include util/tools/tune/Makefile.include
include util/tools/perf/Makefile.include
include util/tools/goal/Makefile.include
include util/tools/table/Makefile.include
include util/tools/mpi_bench/Makefile.include
include fabtests/Makefile.include

# Last, when MAN_PAGES is complete.
include man/Makefile.include

# A client builds from the pkg-config file alone, and that file leads to a working provider.
installcheck-local: installcheck-fisched
	export PKG_CONFIG_PATH='$(pkgconfigdir)'; \
	$(CC) $$($(PKG_CONFIG) --cflags $(PACKAGE)) -fsyntax-only -include rdma/fi_sched.h \
		-xc /dev/null && \
	FI_PROVIDER_PATH=$$($(PKG_CONFIG) --variable=providerdir $(PACKAGE)) $(bindir)/fi_sched_demo
