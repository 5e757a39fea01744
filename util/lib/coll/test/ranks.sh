#!/bin/sh
# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"

# shellcheck disable=SC2046 # no option at all for the full list
run_cases util/lib/coll/test/ranks_test $(subset --quick '')
summary
