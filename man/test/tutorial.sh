#!/bin/sh
# The program of fi_sched_tutorial(7) prints what its page shows.
# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"

program=man/test/mean
# shellcheck disable=SC2016 # the backquotes are Markdown's
shown=$(sed -n '/^```text$/,/^```$/{/^```/!p}' "${srcdir:-.}/man/fi_sched_tutorial.7.md")

# expect looks for one line, and here all of them must be the same.
# shellcheck disable=SC2016 # the inner shell expands it
prints='output=$($0) && echo "$output" && [ "$output" = "$SHOWN" ]'
export SHOWN="$shown"
for shm in 1 0; do
	expect 0 . env FI_OFI_SCHED_SHM=$shm sh -c "$prints" $program
done

expect 1 '^fi_getinfo.*: No data available$' env FI_PROVIDER_PATH=man/test $program

summary
