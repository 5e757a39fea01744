#!/bin/sh
# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"

demo=util/examples/fi_sched_demo

for program in $demo util/examples/rotate util/examples/pool; do
	for shm in 1 0; do
		for ranks in $(subset 3 '1 2 3 4 7'); do
			expect 0 ": $ranks processes over .*;ofi_sched$" \
				env FI_OFI_SCHED_SHM=$shm "$program" -n "$ranks"
		done
		for core in $(subset sockets 'tcp;ofi_rxm sockets'); do
			expect 0 ": 3 processes over $core;ofi_sched$" \
				env FI_OFI_SCHED_SHM=$shm "$program" -n 3 -p "$core"
		done
	done
done

expect 0 'complete and correct when the main threads woke' $demo
expect 0 '4 processes over sockets;ofi_sched$' $demo -p 'sockets;ofi_sched'
expect 1 'ofi_sched provider did not load' env FI_PROVIDER_PATH=util/examples/test $demo
expect 1 "no provider matches 'nonesuch'" $demo -p nonesuch
expect 0 '^Usage' $demo --help
expect 2 'ranks must be a number from 1' $demo -n 0
expect 2 'unexpected argument' $demo 4
expect 2 '^Usage' $demo --nonesuch

summary
