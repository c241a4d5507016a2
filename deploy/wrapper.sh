#!/usr/bin/env bash
# Installed as /usr/local/bin/edge-runtime. Under sudo it becomes the service's user, since a file
# of root's in the state folder would lock the service out.
set -euo pipefail

self=$(realpath "$0")
root=${self%/usr/local/bin/*}
program=$root/opt/edge-runtime/current/bin/edge-runtime
if ((EUID != 0)); then
    if [[ $* == *"$root/etc/edge-runtime/"* && ! -x $root/etc/edge-runtime ]]; then
        echo "error: the service's config and state are private. Run this with sudo." >&2
        exit 2
    fi
    exec "$program" "$@"
fi

IFS=: read -r _ _ uid gid _ < <(grep '^edge-runtime:' "$root/etc/passwd")
export HOME=$root/var/lib/edge-runtime USER=edge-runtime LOGNAME=edge-runtime
umask 022
# It keeps the right to read, and only that: a file to train on may lie in a private home folder.
exec setpriv --reuid "$uid" --regid "$gid" --clear-groups --no-new-privs \
    --inh-caps +dac_read_search --ambient-caps +dac_read_search "$program" "$@"
