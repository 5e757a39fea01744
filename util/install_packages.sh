#!/bin/sh
# Installs those of the named Debian packages that are missing, through sudo unless run as root.
set -eu

if ! command -v dpkg-query >/dev/null; then
	echo "This is not Debian: install the equivalents of $*, and build as README.md says." >&2
	exit 1
fi

missing=''
for package; do
	dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
		grep -qx installed || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing$missing"
sudo=sudo
[ "$(id -u)" -ne 0 ] || sudo=''
$sudo apt-get -qq update
# shellcheck disable=SC2086 # one word for each package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends $missing
