#!/bin/sh
# Programs that know nothing of schedules run on ofi_sched: see fi_sched_test_faults(1).
set -u
# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"

here=$(dirname "$0")
telltale=$(sed -n 's/^#define TELLTALE_BYTES //p' "$here/mpi_client.c")
make_scratch

# check NAME COUNT COMMAND...
# The command must succeed, and ofi_sched must log COUNT arrivals of the telltale size.
check() {
	name="$1 on $FI_PROVIDER with FI_OFI_SCHED_SHM=$FI_OFI_SCHED_SHM" wanted=$2
	shift 2
	capture env FI_LOG_LEVEL=debug FI_LOG_PROV=ofi_sched "$@" </dev/null
	seen=$(lines_matching "rx MSG .* len $telltale ")
	output=$(printf '%s\n' "$output" | grep -Ev '<(debug|info)>' | tail -n 40)
	holds "$name" [ $((status == 0 && seen >= wanted)) = 1 ] ||
		echo "exit status $status; ofi_sched carried $seen of $wanted messages"
}

# Its control socket has a fixed port, so it gets a network of its own.
pingpong() {
	# shellcheck disable=SC2016 # the inner shell expands these
	check fi_pingpong 20 "${srcdir:-.}/util/tools/launch/test/offline.sh" sh -ec '
		"$@" &
		until ss --listening --tcp --numeric | grep -q :47592; do kill -0 $!; sleep 0.05; done
		"$@" 127.0.0.1 || { kill $!; exit 1; }
		wait $!' sh fi_pingpong -p "$FI_PROVIDER" -e rdm -c -I 10 -S "$telltale"
}

openmpi() {
	check 'Open MPI' 3 mpirun.openmpi -n 3 --allow-run-as-root --oversubscribe --bind-to none \
		--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include "$FI_PROVIDER" \
		--mca btl self --mca osc pt2pt --mca oob_tcp_if_include lo \
		--mca mpi_yield_when_idle 1 fabtests/clients/openmpi_client
}

mpich() {
	check MPICH 3 env MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1 \
		"$FI_SCHED_TEST_MPICH/bin/mpiexec" -n 3 -iface lo "$scratch/mpich"
}

find_clients() {
	if ! command -v fi_pingpong >/dev/null || ! command -v ss >/dev/null; then
		skip fi_pingpong 'install libfabric-bin and iproute2'
	elif may_unshare fi_pingpong; then
		clients=pingpong
	fi

	if [ -x fabtests/clients/openmpi_client ]; then
		clients="$clients openmpi"
	else
		skip 'Open MPI' 'install openmpi-bin and libopenmpi-dev'
	fi

	if [ -n "${FI_SCHED_TEST_MPICH:-}" ]; then
		MPICH_CC=cc "$FI_SCHED_TEST_MPICH/bin/mpicc" -O -o "$scratch/mpich" \
			"$here/mpi_client.c" -Wl,-rpath,"$FI_SCHED_TEST_MPICH/lib" || exit 1
		clients="$clients mpich"
	else
		skip MPICH 'FI_SCHED_TEST_MPICH does not name the prefix of one with ch4:ofi'
	fi
}

PATH=$PATH:/usr/sbin:/sbin
clients=''
if [ -n "${SANITIZE_CFLAGS:-}" ]; then
	skip clients 'they cannot load a provider that is built with a sanitizer'
else
	find_clients
fi

# Provider and link.  A client may bring its own libfabric, so the fastest core goes unnamed.
setups='ofi_sched:1 ofi_sched:0 tcp;ofi_rxm;ofi_sched:0 sockets;ofi_sched:0'
is_full || setups=${setups%% *}
for setup in $setups; do
	export FI_PROVIDER="${setup%:*}" FI_OFI_SCHED_SHM="${setup#*:}"
	for client in $clients; do
		$client
	done
done

summary
