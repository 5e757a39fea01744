#!/bin/sh
# verbs;ofi_rxm on Soft-RoCE, in an emulated guest.
# Usage: verbs.sh [all]   With "all" it runs every conformance case, and not a short set.
set -u

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=../../util/tools/launch/test/expect.sh
. "$here/../../util/tools/launch/test/expect.sh"

if [ -n "${SANITIZE_CFLAGS:-}" ]; then
	skip verbs 'a sanitizer is too slow under emulation'
	summary
	exit
fi
[ "${1:-}" != all ] || export FI_SCHED_TEST_GUEST_TIMEOUT="${FI_SCHED_TEST_GUEST_TIMEOUT:-3600}"
make_scratch
"$here/guest.sh" env OPENMPI_EXEC="${OPENMPI_EXEC:-}" "$here/in_guest.sh" "$@" 2>"$scratch/why"
status=$?
if [ $status -eq 77 ]; then
	skip verbs "$(cat "$scratch/why")"
	summary
	exit
fi
cat "$scratch/why"
exit $status
