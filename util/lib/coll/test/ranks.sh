#!/bin/sh
# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"

program=util/lib/coll/test/ranks_test

# shellcheck disable=SC2046 # no option at all for the full list
for name in $($program --list $(subset --quick '') | cut -d ' ' -f 1); do
	expect 0 "^PASS $name " $program $(subset --quick '') "$name"
done

summary
