# shellcheck shell=bash
# Sourced by every job, each of which can be run by itself after .ci/install.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

top=$PWD
work=$top/build-ci
export FI_SCHED_TEST_MPICH=$work/conda/mpich FI_SCHED_TEST_IMPI=$work/conda/impi
mkdir -p "$work"

# Prefixes for a command.  Jobs may run side by side: one at a time has the cores for its tests,
# which mostly wait, and meanwhile one at a time compiles in the gaps.
tests_lock=$work/tests.lock
alone=(flock --close "$tests_lock")
in_gaps=(flock --close "$work/builds.lock" "$top/.ci/idly")

# configure_tree NAME [OPTION]...: makes an empty build tree, and enters it.
configure_tree() {
	[ -x "$top/configure" ] || autoreconf --install "$top"
	rm -rf "${work:?}/$1"
	mkdir -p "$work/$1"
	cd "$work/$1"
	# Only build/ needs link-time optimisation, which compiles a library again for each program.
	# libtool starts twice as fast in dash.
	CONFIG_SHELL=/bin/sh "$top/.ci/idly" /bin/sh "$top/configure" --quiet --enable-werror \
		sched_cv_lto=none "${@:2}"
}

# build_tree [TARGET]...: by default, all that the tests need.
build_tree() {
	[ $# -gt 0 ] || set -- check TESTS=
	"${in_gaps[@]}" make --silent -j"$(nproc)" "$@" >/dev/null
}

# make_says EXPRESSION: prints its value in the Makefile of this folder.
make_says() {
	make --silent --no-print-directory --eval "says: ; @echo $1" says
}

# quick_tests BUILD_DIR [MAKE_ARGUMENT]...
quick_tests() {
	FI_SCHED_TEST_QUICK=1 "${alone[@]}" "$top/util/run_tests.sh" "$@"
}

# tests_matching BUILD_DIR GREP_ARGUMENT...: prints the argument that makes make run only those.
tests_matching() {
	# shellcheck disable=SC2016 # make expands it
	echo "TESTS=$(cd "$1" && make_says '$(TESTS)' | xargs -n 1 | grep -E "${@:2}" | xargs)"
}

# With these arguments, "make check" builds nothing.
as_built=(--old-file=all-am check_PROGRAMS= check_LTLIBRARIES= check_SCRIPTS=)

# mpi_tests BUILD_DIR TESTS [MAKE_ARGUMENT]...: runs the scripts with those names, and builds nothing.
# Open MPI 5 would use any interface that it found beside loopback.
mpi_tests() {
	"${alone[@]}" "$top/util/tools/launch/test/offline.sh" "$top/util/run_tests.sh" "$1" \
		"${as_built[@]}" "TESTS=\$(filter \$(addprefix %/test/,\$(addsuffix .sh,$2)),\$(dist_check_SCRIPTS))" "${@:3}"
}

# Passes the output of several test runs on, with one line of totals at its end.
sum_totals() {
	awk '/^[0-9]+ passed, / { p += $1; f += $3; s += $5; next } { print }
		END { printf "%d passed, %d failed, %d skipped\n", p, f, s }'
}

# expect_libfabric BUILD_DIR VERSION: the provider and the programs load conda's, not the system's.
expect_libfabric() {
	local file loaded

	for file in prov/sched/.libs/libsched-fi.so util/examples/fi_sched_demo; do
		loaded=$(ldd "$1/$file" | awk '$1 == "libfabric.so.1" { print $3 }')
		if [ "$loaded" != "$work/conda/libfabric-$2/lib/libfabric.so.1" ]; then
			echo "$file loads '$loaded', not libfabric $2" >&2
			return 1
		fi
	done
	LD_PRELOAD=$loaded fi_info --version | grep -Fx "libfabric: $2"
}
