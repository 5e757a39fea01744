#!/bin/sh
# Runs "make check" in a configured build tree.  Then lists what was skipped, and ends with one
# line that sums the cases of every test program.
set -u

cd "${1:?usage: ${0##*/} BUILD_DIR [MAKE_ARGUMENT]...}" || exit 1
shift

# automake leaves a .trs file beside the log of each test program that it ran.
find . -name '*.trs' -delete
make --no-print-directory -j"$(nproc)" check VERBOSE=1 "$@"
status=$?

find . -name '*.trs' | sort | sed 's/trs$/log/' | awk -v make_status=$status '
function count(log_file,    line, word, p, f, s, cases, reported, broken) {
	while ((getline line <log_file) > 0) {
		split(line, word, " ")
		if (line ~ /^[0-9]+ passed, [0-9]+ failed, [0-9]+ skipped$/) {
			p = word[1]; f = word[3]; s = word[5]; reported = 1
		} else if (line ~ /^\[====\] Synthesis:/) {
			p = word[7]; f = word[10]; reported = 1
		} else if (line ~ /^\[?SKIP\]? / && line !~ /\(exit status: 77\)$/) {
			s++
			sub(/^\[SKIP\]/, "SKIP", line)
			if (!listed[line]++)
				print line
		} else if (line ~ /^PASS [a-z0-9_]+ \([0-9.]+ s\)$/) {
			# A program on the harness of fabtests/, run with no script to count for it.
			cases++
		} else if (line ~ /^(FAIL|ERROR) .*\(exit status: [0-9]+\)$/) {
			broken = 1
		} else if (line ~ /^SUMMARY: [A-Za-z]+Sanitizer/) {
			# Criterion passes a test whose process reports a leak as it exits.
			broken = 1
		}
	}
	close(log_file)
	if (!reported && cases) {
		p = cases; reported = 1
	}
	if (!f && (broken || !reported)) {
		print "FAIL " log_file (reported ? ": failed outside its cases" : ": ended with no count")
		f = 1
	}
	passed += p; failed += f; skipped += s
}

{ count($0) }

END {
	if (!failed && (make_status || !passed))
		failed = 1
	printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
	exit failed > 0
}'
