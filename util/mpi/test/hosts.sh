#!/bin/sh
# The MPI layer on several hosts.  Usage: hosts.sh [openmpi|mpich|mpi-abi]...
set -u

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=jobs.sh
. "$here/jobs.sh"

on_hosts=$here/../../tools/launch/test/on_hosts.sh

# across PATTERN HOSTS RANKS_EACH ARGUMENT...: the arguments are for env.
across() {
	pattern=$1 hosts=$2 each=$3
	shift 3
	expect 0 "$pattern" "$on_hosts" "$hosts" "$each" "$mpi" "$mpiexec" env "$@" </dev/null
}

# with_decoy ADDRESS: each host's first interface has it, and leads nowhere.  libfabric lists the highest index first.
with_decoy() {
	export SET_UP_HOST="ip link add decoy index 100 up type veth peer name end; ip link set end up
		ip address add $1/24 dev decoy; ip link add decoy2 index 90 up type veth peer name end2
		ip link set end2 up; ip address add 203.0.113.\$1/24 dev decoy2"
}

interfaces() {
	with_decoy 198.51.100.1
	across "$all_ran" 2 2 "$wrapper" "$program" counted
	is_full || return
	# shellcheck disable=SC2016 # each host expands it
	with_decoy '198.51.100.$1'
	across "$all_ran" 3 1 "$wrapper" "$program" counted
	across 'warning: .* other hosts cannot connect' 2 1 FI_SCHED_MPI_STRICT=0 \
		FI_TCP_IFACE=decoy FI_NET_IFACE=decoy "$wrapper" "$program" counted
	printed 1 "$(report 0 0 22)"
}

# rdma PATTERN SETTING...
rdma() {
	pattern=$1
	shift
	across "$pattern" 2 2 "$@" "$wrapper" "$program" on_and_between_hosts
}

faster_network() {
	export SET_UP_HOST="IN_OWN_MOUNTS=1 '$here/with_device.sh' infiniband/uverbs0 true"
	rdma "$(report 8 4 12)" FI_SCHED_MPI_STRICT=0
	printed 1 'to the library because its hosts have an RDMA network'
	is_full || return
	rdma "$all_ran" FI_SCHED_MPI_STRICT=0 FI_SCHED_MPI_OVER_TCP=1
	rdma "$all_ran" FI_SCHED_MPI_STRICT=1
}

# The strict core stands for a card.  Every rank must have it.
cards() {
	with_card=FI_PROVIDER_PATH=$FI_PROVIDER_PATH:$PWD/prov/sched/test/strict/.libs
	across "$all_ran" 2 2 "$with_card" FI_SCHED_TEST_QUICK=1 \
		FI_STRICT_LIKE="$([ "$mpi" = openmpi ] && echo efa || echo cxi)" "$wrapper" "$program" \
		every_collective large_persistent
	printed 1 'over strict;ofi_sched on strict'
	count_cases
	is_full || return
	rdma "$all_ran" "$with_card" FI_SCHED_MPI_STRICT=0
	rdma "$all_ran" "$with_card" FI_SCHED_MPI_OVER_TCP=1
	printed 1 'over (net|tcp);ofi_sched'
	# shellcheck disable=SC2016 # each rank expands it
	rdma "$(report 8 4 12)" FI_SCHED_MPI_STRICT=0 sh -c \
		'[ "$(hostname)" = host1 ] || export "$0"; exec "$@"' "$with_card"
}

# It outlasts the provider's default timeout, so it runs beside the other tests.
start_long_stop() {
	timeout 120 "$on_hosts" 2 1 "$mpi" "$mpiexec" env FI_SCHED_TEST_STOP=70 "$wrapper" \
		"$program" stopped >"$scratch/stop" 2>&1 </dev/null &
	long_stop=$!
}

check_long_stop() {
	wait "$long_stop"
	expect 0 "$all_ran" sh -c "cat '$scratch/stop'; exit $?"
	printed 1 'peer 1 .*192\.0\.2\.2.* has not answered'
}

on_several_hosts() {
	may_unshare "$mpi on several hosts" || return
	unset SET_UP_HOST
	if is_full; then
		[ -n "$long_stop" ] || start_long_stop
		fails 'MPI_Ibarrier: with rank 1 .*FI_OFI_SCHED_PEER_TIMEOUT' "$on_hosts" 2 1 "$mpi" \
			"$mpiexec" env FI_OFI_SCHED_PEER_TIMEOUT=1 FI_SCHED_TEST_STOP=5 "$wrapper" \
			"$program" stopped
	fi
	# shellcheck disable=SC2046 # one word for each test
	across "$all_ran" 4 3 FI_SCHED_TEST_QUICK=1 "$wrapper" "$program" every_collective \
		$(subset '' 'values subsets user_op_while_blocked nothing_blocks_around_idup')
	count_cases
	# shellcheck disable=SC2046 # likewise
	across "$all_ran" 2 2 FI_SCHED_TEST_QUICK=1 FI_SCHED_COLL_ALGORITHM="$two_level" "$wrapper" \
		"$program" every_collective $(subset '' 'random changing_arguments')
	count_cases
	faster_network
	cards
	interfaces
}

long_stop=''
for_each_layer on_several_hosts "$@"
[ -z "$long_stop" ] || check_long_stop
summary
