#!/bin/sh
# Runs fi_sched_test_hosts over each core.  Its cases mostly wait, so the cores go side by side.
set -u

# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"

program=fabtests/fi_sched_test_hosts
make_scratch

providers=$($program --list-providers) || exit 1
for provider in $providers; do
	{
		echo "# ${program##*/} -p '$provider'"
		# shellcheck disable=SC2046 # no option at all for the full list
		$program -p "$provider" $(subset --quick '')
		echo $? >"$scratch/$provider.status"
	} >"$scratch/$provider.log" 2>&1 &
done
wait

replay() {
	cat "$scratch/$1.log"
	return "$(cat "$scratch/$1.status")"
}

for provider in $providers; do
	run_cases replay "$provider"
done
summary
