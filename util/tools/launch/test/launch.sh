#!/bin/sh
# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"

job=util/tools/launch/test/scenarios

expect 0 'the job is over' $job gather
expect 0 'the job is over' $job killed-on-purpose
expect 0 'the job is over' $job bound
expect 0 '^sockets has address 2$' $job bare
expect 1 'rank 1 was ended by signal 9' $job killed
expect 5 'rank 2 exited with status 5' $job fail
expect 124 '3 of 3 ranks still ran at the time limit of 1 s' $job hang
expect 0 '^killing the launcher$' sh -c "$job orphan 2>&1 | grep launcher | tail -n 1"

summary
