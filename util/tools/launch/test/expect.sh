# shellcheck shell=sh
# Sourced by the tests of command-line programs.

passed=0
failed=0
skipped=0

# expect STATUS PATTERN COMMAND...
# The command must exit with STATUS, and print a line that matches the extended regular expression.
expect() {
	want=$1
	pattern=$2
	shift 2
	output=$(timeout 120 "$@" 2>&1)
	status=$?
	if [ "$status" -eq "$want" ] && printf '%s\n' "$output" | grep -Eq -- "$pattern"; then
		passed=$((passed + 1))
		echo "PASS: $*"
	else
		failed=$((failed + 1))
		echo "FAIL: $*"
		echo "expected status $want and /$pattern/, got status $status and:"
		printf '%s\n' "$output"
	fi
}

# skip NAME REASON
skip() {
	skipped=$((skipped + 1))
	echo "SKIP $1: $2"
}

# Prints the totals, and fails if any case did.
summary() {
	echo "$passed passed, $failed failed, $skipped skipped"
	[ "$failed" -eq 0 ]
}

# subset QUICK FULL: the words to loop over, by FI_SCHED_TEST_QUICK.
subset() {
	if [ "${FI_SCHED_TEST_QUICK:-0}" = 0 ]; then echo "$2"; else echo "$1"; fi
}
