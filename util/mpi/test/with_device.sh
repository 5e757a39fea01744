#!/bin/sh
# Usage: with_device.sh NAME COMMAND...
# Runs the command in a mount namespace whose /dev has an empty file of that name as well.
# With IN_OWN_MOUNTS=1, that is the namespace of the caller.
set -eu

[ -n "${IN_OWN_MOUNTS:-}" ] ||
	IN_OWN_MOUNTS=1 exec unshare --map-current-user --keep-caps --mount "$0" "$@"

dev=$(mktemp -d)
mount -t tmpfs none "$dev"
for file in /dev/null /dev/zero /dev/random /dev/urandom /dev/pts /dev/shm; do
	if [ -d $file ]; then mkdir "$dev/${file##*/}"; else touch "$dev/${file##*/}"; fi
	mount --rbind $file "$dev/${file##*/}"
done
ln -s pts/ptmx "$dev/ptmx"
mkdir -p "$(dirname "$dev/$1")"
touch "$dev/$1"
mount --no-mtab --move "$dev" /dev
rmdir "$dev"
shift
exec "$@"
