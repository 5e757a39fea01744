#!/bin/sh
# Usage: offline.sh COMMAND...   Runs it in a network of its own, whose only interface is loopback.
# shellcheck disable=SC2016 # the inner shell expands it
exec unshare --map-root-user --net sh -c 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"' - "$@"
