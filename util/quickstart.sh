#!/bin/sh
# From a fresh Debian 12 to a running demo, or to the results of the tests.
set -eu

usage() {
	cat <<END
Usage: $0 demo|check [CONFIGURE_OPTION]...
Installs the Debian packages that are missing, and builds in build/.

  demo   then runs an allreduce among 4 processes on loopback
  check  then runs the tests; FI_SCHED_TEST_QUICK=1 makes them a short subset
END
}

packages='gcc libc6-dev make autoconf automake libtool pkgconf libfabric-dev uthash-dev'
test_packages='libcriterion-dev libfabric-bin iproute2 nftables openmpi-bin libopenmpi-dev'
test_packages="$test_packages mpich libmpich-dev hpcc python3-mpi4py gnuplot-nox"
test_packages="$test_packages libhwloc-dev libdw-dev gfortran eztrace otf2-tools"

action=${1:-}
case $action in
demo) ;;
check) packages="$packages $test_packages" ;;
-h | --help) usage && exit 0 ;;
*) usage >&2 && exit 2 ;;
esac
shift

cd "$(dirname "$0")/.."
# shellcheck disable=SC2086 # one word for each package
util/install_packages.sh $packages

echo "Building in $PWD/build"
LIBTOOLIZE='libtoolize --quiet' autoreconf --install
mkdir -p build
(cd build && ../configure --quiet "$@")

if [ "$action" = check ]; then
	exec util/run_tests.sh build
fi
make -C build --silent -j"$(nproc)"
FI_PROVIDER_PATH=$PWD/build/prov/sched/.libs exec build/util/examples/fi_sched_demo
