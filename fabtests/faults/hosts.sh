#!/bin/sh
# Runs fi_sched_test_hosts over each core.  Its cases mostly wait, so the cores go side by side.
set -u

program=fabtests/fi_sched_test_hosts
quick=''
[ "${FI_SCHED_TEST_QUICK:-0}" = 0 ] || quick=--quick

scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT

providers=$($program --list-providers) || exit 1
for provider in $providers; do
	{
		echo "# ${program##*/} -p '$provider'"
		$program -p "$provider" ${quick:+"$quick"} || echo "$provider" >"$scratch/failed"
	} >"$scratch/$provider.log" 2>&1 &
done
wait

count() {
	cat "$scratch"/*.log | grep -c "^$1 "
}

cat "$scratch"/*.log
echo "$(count PASS) passed, $(count FAIL) failed, $(count SKIP) skipped"
[ ! -e "$scratch/failed" ] || exit 1
[ "$(count PASS)" -gt 0 ] || exit 77
