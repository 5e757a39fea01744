#!/bin/sh
# The built-in rows are still those that the simulator supports.  Its times depend on no clock.
# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"

table=util/tools/fi_sched_table

expect 0 'geometric mean 1\.0[0-2]' $table check 5000 "$(subset 50 400)" 1
expect 2 'is not a number' $table check 5000 many 1
summary
