#!/usr/bin/env bash
# Installs this checkout as a systemd service. Each run builds a new virtual environment beside
# the one in use, tests it, and only then switches over: a failed upgrade changes nothing.
set -euo pipefail

USAGE="usage: sudo deploy/install.sh [OPTION]...
Install edge-runtime as a service, or upgrade it.

  --config FILE   make FILE the service's config
  --learner       with torch, to learn on this machine (default with 1 GB of memory or more)
  --no-learner    without torch; an upgrade keeps the last choice
  --uninstall     remove the program; keep the config, the state and their owner
  --python PATH   default: python3
  --root FOLDER   install under FOLDER instead of /, and start nothing"
NAME=edge-runtime
LEARNER_NEEDS_KB=700000 # what a 1 GB Pi reports is above this, and a 512 MB one below
CHECKOUT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")

main() {
    read_options "$@"
    [[ $uninstall ]] || check_machine
    ((EUID == 0)) || fail "this needs root. Run it with sudo."
    [[ $root || -d /run/systemd/system ]] || fail "systemd is not running on this machine."
    umask 022
    mkdir -p "$home"
    exec 9<"$home"
    flock --nonblock 9 || fail "another installer is running."
    if [[ $uninstall ]]; then remove_program; else install_program; fi
}

read_options() {
    new_config="" learner="" uninstall="" python=python3 root=""
    while (($#)); do
        case $1 in
        --config) new_config=${2:?--config needs a file} && shift ;;
        --python) python=${2:?--python needs a path} && shift ;;
        --root) root=$(realpath -m "${2:?--root needs a folder}") && shift ;;
        --learner) learner=yes ;;
        --no-learner) learner=no ;;
        --uninstall) uninstall=yes ;;
        -h | --help) echo "$USAGE" && exit ;;
        *) fail "unknown option $1."$'\n'"$USAGE" ;;
        esac
        shift
    done
    [[ ! $new_config || -f $new_config ]] || fail "--config: $new_config is not a file."
    root=${root%/}
    home=$root/opt/$NAME
    settings=$root/etc/$NAME
    config=$settings/config.toml
    state=$root/var/lib/$NAME
    unit=$root/etc/systemd/system/$NAME.service
    wrapper=$root/usr/local/bin/$NAME
}

check_machine() {
    local processor advice="onnxruntime and torch have no 32-bit builds. Install the 64-bit"
    advice+=" Raspberry Pi OS, which runs on a Pi 3, 4, 5 or Zero 2."
    processor=$(uname -m)
    case $processor in
    # Later aarch64 builds crash on a Pi 4, or bring CUDA. On x86, only +cpu builds have none.
    aarch64) torch=torch==2.9.1 ;;
    x86_64) torch=torch==2.13.0+cpu ;;
    arm* | i?86) fail "this is a 32-bit system ($processor). $advice" ;;
    *) fail "$processor is not supported; aarch64 and x86_64 are." ;;
    esac
    # The 32-bit Pi OS boots a 64-bit kernel on a Pi 4 or 5, so uname is not enough.
    [[ $(getconf LONG_BIT) == 64 ]] || fail "this is a 32-bit system on a 64-bit kernel. $advice"
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11) or sys.maxsize < 2**32)' ||
        fail "$python is not a 64-bit Python 3.11 or later. Name one with --python."
    "$python" -c 'import ensurepip' 2>/dev/null || fail "run: sudo apt install python3-venv"
}

install_program() {
    previous=$(readlink "$home/current" || true)
    choose_learner
    release=$(mktemp -d "$home/release-XXXXXX")
    chmod 755 "$release"
    switched="" replaced="" was_running=""
    trap undo EXIT
    trap 'exit 130' INT TERM HUP

    build_release
    cp "$CHECKOUT"/deploy/{$NAME.service,wrapper.sh} "$release"
    echo "$learner" >"$release/learner"
    create_user_and_folders
    if [[ $new_config ]] || ! is_unfilled; then check_config "${new_config:-$config}"; fi

    if service is-active --quiet; then was_running=yes; fi
    switched=yes
    [[ ! $new_config ]] || replace_config
    switch_to "${release##*/}"
    [[ $previous ]] || systemctl --quiet --root "$root/" enable $NAME
    local started=""
    if ! is_unfilled && { [[ $was_running ]] || service is-enabled --quiet; }; then
        # The unit has Type=notify, so this returns once the gateway is ready, or has failed.
        service restart || fail "the service did not start. See: journalctl -u $NAME -n 30"
        started=yes
    fi

    trap - EXIT
    find "$home" -maxdepth 1 -name 'release-*' ! -name "${release##*/}" -exec rm -rf {} +
    report "$started"
}

choose_learner() {
    [[ $learner ]] || learner=$(cat "$home/current/learner" 2>/dev/null || true)
    if [[ ! $learner ]]; then
        learner=yes
        if (($(awk '/^MemTotal:/ { print $2 }' /proc/meminfo) < LEARNER_NEEDS_KB)); then
            echo "There is too little memory for the learner. To have it anyway, add --learner."
            learner=no
        fi
    fi
}

build_release() {
    # pip builds in a copy, which keeps root's files out of the checkout, and unpacks on the disk,
    # since /tmp may be in memory.
    local scratch=$release/scratch
    mkdir -p "$scratch/source"
    cp -r "$CHECKOUT"/{pyproject.toml,README.md,edge_runtime,export} "$scratch/source"
    "$python" -m venv "$release"
    local pip=(env "TMPDIR=$scratch" "$release/bin/python" -m pip install --quiet --no-cache-dir
        --disable-pip-version-check --only-binary :all:)
    if [[ $learner == yes ]]; then
        echo "Installing $NAME with $torch. This takes some minutes."
        "${pip[@]}" "$torch" "${scratch}/source[learn]" || fail "pip failed; its reason is above." \
            "On x86, PIP_EXTRA_INDEX_URL must name PyTorch's CPU index. Or add --no-learner."
        "$release/bin/python" -I "$CHECKOUT/deploy/self_test.py" edge ||
            fail "learning does not work on this machine. Add --no-learner."
    else
        echo "Installing $NAME without the learner."
        "${pip[@]}" "$scratch/source" || fail "pip failed; its reason is above."
    fi
    "$release/bin/python" -I -c 'import edge_runtime.cli.run' || fail "the gateway does not load."
    rm -rf "$scratch"
}

create_user_and_folders() {
    local uid
    mkdir -p "$root"/{etc/systemd/system,usr/local/bin,var/lib,var/backups}
    systemd-sysusers --root "$root/" --inline "u $NAME - \"$NAME gateway\" /var/lib/$NAME"
    IFS=: read -r _ _ uid gid _ < <(grep "^$NAME:" "$root/etc/passwd")
    # Other users cannot enter the folder, so whatever is put in it stays secret.
    install -d -o 0 -g "$gid" -m 2750 "$settings"
    install -d -o "$uid" -g "$gid" -m 750 "$state"
    install -d -o "$uid" -g "$gid" -m 700 "$root/var/backups/$NAME"
    # A backup may have been copied in. A running gateway's files come and go meanwhile.
    find "$state/" -ignore_readdir_race ! -uid "$uid" -exec chown -h "$uid:$gid" {} +
    # With this link, a config that keeps its state beside itself works unchanged.
    [[ -e $settings/state ]] || ln -sfn "../../var/lib/$NAME" "$settings/state"
    [[ -e $config ]] || install -m 640 -g "$gid" "$CHECKOUT/deploy/config.toml" "$config"
}

is_unfilled() {
    grep -qx 'classes = \[\].*' "$config"
}

# Would the new release accept this config, in the config's folder, and the state that is there?
check_config() {
    "$release/bin/python" -I - "$1" "$settings" "$state" <<'PYTHON' || fail "mend $1 first."
import sys, tempfile
from pathlib import Path
from edge_runtime.config.errors import InputError
from edge_runtime.config.load import load_config
from edge_runtime.store.folder import StateFolder

file, settings, state = map(Path, sys.argv[1:])
with tempfile.NamedTemporaryFile(dir=settings, suffix=".toml") as copy:
    Path(copy.name).write_bytes(file.read_bytes())
    try:
        folder = StateFolder(load_config(copy.name, secrets=False).state_dir).path
    except InputError as error:
        sys.exit(str(error).replace(copy.name, str(file)))
if not folder.resolve().is_relative_to(state.resolve()):
    sys.exit(f"{file}: the service can write only to {state}. Remove the line with state_dir.")
PYTHON
}

replace_config() {
    cmp -s "$new_config" "$config" && return
    cp -p "$config" "$config.old"
    replaced=yes
    install -m 640 -g "$gid" "$new_config" "$config"
}

switch_to() {
    sync --file-system "$home/$1" # after a power cut, the link must not lead to half a release
    ln -sfn "$1" "$home/next"
    mv -T "$home/next" "$home/current"
    install -m 644 "$home/$1/$NAME.service" "$unit"
    install -m 755 "$home/$1/wrapper.sh" "$wrapper"
    [[ $root ]] || systemctl daemon-reload
}

undo() {
    if [[ $switched && ! $previous ]]; then
        echo "$NAME is installed, but not running." >&2
        return
    fi
    if [[ $switched ]]; then
        [[ ! $replaced ]] || cp -p "$config.old" "$config"
        switch_to "$previous"
        if [[ $was_running ]]; then service restart || true; else service stop || true; fi
    fi
    rm -rf "$release"
    [[ ! $previous ]] || echo "The earlier install is still in place." >&2
}

remove_program() {
    if [[ -e $unit ]]; then
        [[ $root ]] || service stop
        systemctl --quiet --root "$root/" disable $NAME
    fi
    rm -rf "$home" "$unit" "$wrapper"
    [[ $root ]] || systemctl daemon-reload
    echo "Removed. Kept: $settings, $state and their owner, the user $NAME."
}

report() {
    echo "Installed $NAME $("$home/current/bin/$NAME" --version) (learner: $learner)."
    if [[ $1 ]]; then
        echo "It is running. See: sudo $NAME status $config"
    elif is_unfilled; then
        echo "Next, fill in or replace $config, and run: sudo systemctl restart $NAME"
    fi
    if [[ ! $root ]] && ! grep -qw memory /sys/fs/cgroup/cgroup.controllers; then
        echo "The memory limit is not enforced. To enforce it, add cgroup_enable=memory to the" \
            "line in /boot/firmware/cmdline.txt, and reboot."
    fi
}

# Under --root there is no running service to ask or to tell.
service() {
    [[ ! $root ]] && systemctl "$@" $NAME
}

fail() {
    echo "error: $*" >&2
    exit 2
}

[[ ${BASH_SOURCE[0]} != "$0" ]] || main "$@"
