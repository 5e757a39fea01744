# shellcheck shell=sh
# The harness of every test script.  It counts the cases, and a script ends with "summary".

passed=0 failed=0 skipped=0 output=''

# holds TEXT COMMAND...: a case, which passes if the command does.  A failure shows $output.
holds() {
	text=$1
	shift
	if "$@"; then
		passed=$((passed + 1))
		printf 'PASS: %s\n' "$text"
	else
		failed=$((failed + 1))
		printf 'FAIL: %s, in:\n%s\n' "$text" "$output"
		return 1
	fi
}

# capture COMMAND...: runs it with a time limit, and sets $output and $status.
capture() {
	output=$(timeout --kill-after=5 120 "$@" 2>&1)
	status=$?
}

# lines_matching PATTERN: how many lines of $output match the extended regular expression.
lines_matching() {
	printf '%s\n' "$output" | grep -Ec -- "$1"
}

# expect STATUS PATTERN COMMAND...: it must exit with STATUS, and print a line that matches.
expect() {
	want=$1 pattern=$2
	shift 2
	capture "$@"
	holds "$*" [ $((status == want && $(lines_matching "$pattern") + 0)) = 1 ] ||
		printf 'expected status %s and /%s/, got status %s\n' "$want" "$pattern" "$status"
}

# fails PATTERN COMMAND...: with any status, since launchers differ.
fails() {
	pattern=$1
	shift
	# shellcheck disable=SC2016 # the inner shell expands it
	expect 0 "$pattern" sh -c '! "$@"' - "$@" </dev/null
}

# printed COUNT PATTERN: a case about the last command's output.
printed() {
	holds "$1 lines match /$2/" [ "$(lines_matching "$2")" -eq "$1" ]
}

# skip NAME REASON
skip() {
	skipped=$((skipped + 1))
	echo "SKIP $1: $2"
}

# The last command had cases of its own, and those that it passed count too.
count_cases() {
	passed=$((passed + $(lines_matching '^PASS ')))
}

# run_cases COMMAND...: a program on fabtests/common/test.h, whose cases have their own time limits.
run_cases() {
	output=$("$@" 2>&1)
	status=$?
	printf '%s\n' "$output"
	count_cases
	failed=$((failed + $(lines_matching '^FAIL ')))
	skipped=$((skipped + $(lines_matching '^SKIP ')))
	[ "$(lines_matching '^FAIL ')" -eq 0 ] || return
	if [ $status -ne 0 ] || [ "$(lines_matching '^(PASS|SKIP) ')" -eq 0 ]; then
		holds "$* has cases and exits with 0, not $status" false
	fi
}

# Prints the totals.  It fails if a case did or there was none, and gives 77 if all were skipped.
summary() {
	echo "$passed passed, $failed failed, $skipped skipped"
	[ $failed -eq 0 ] && [ $((passed + skipped)) -gt 0 ] || return 1
	[ $passed -gt 0 ] || return 77
}

is_full() {
	[ "${FI_SCHED_TEST_QUICK:-0}" = 0 ]
}

# subset QUICK FULL: the words to loop over.
subset() {
	if is_full; then echo "$2"; else echo "$1"; fi
}

# Makes the folder $scratch, which lasts as long as the script.
make_scratch() {
	scratch=$(mktemp -d) || exit 1
	trap 'rm -rf "$scratch"' EXIT
	# Launchers of tests that run side by side would race to make the same folder.
	export OMPI_MCA_orte_tmpdir_base="$scratch" PRTE_MCA_prte_tmpdir_base="$scratch"
}

# may_unshare NAME: skips that case unless namespaces can be made.
may_unshare() {
	unshare --map-root-user --net --uts --mount true && return
	skip "$1" 'cannot make a namespace'
	return 1
}
