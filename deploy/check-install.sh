#!/usr/bin/env bash
# Installs the last commit outside the checkout, from a wheel and from a git URL, and tries each
# install as a user would. A Python that already has torch lends it; any other gets a CPU build.
set -euo pipefail

(($#)) || { echo "usage: $0 PYTHON...   such as: $0 python3.11 python3.13" >&2; exit 2; }
checkout=$(realpath "$(dirname "$0")/..")
commit=$(git -C "$checkout" rev-parse HEAD)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
torch=torch==2.13.0+cpu
[[ $(uname -m) != aarch64 ]] || torch=torch==2.9.1

install_into() {
    "$scratch/$1/bin/python" -m pip install --quiet --disable-pip-version-check "${@:2}"
}

try() {
    "$scratch/full/bin/python" -I "$checkout/deploy/try_install.py" "$scratch/$1"
}

git clone --quiet "$checkout" "$scratch/clone"
git -C "$scratch/clone" checkout --quiet "$commit"
"$1" -m pip wheel --quiet --no-deps --wheel-dir "$scratch" "$scratch/clone"
wheel=$(echo "$scratch"/*.whl)

for python in "$@"; do
    echo "== $("$python" --version), commit ${commit:0:7}, from a wheel"
    if "$python" -I -c 'import torch' 2>/dev/null; then
        "$python" -m venv --clear --system-site-packages "$scratch/full"
        install_into full "${wheel}[demo]"
    else
        "$python" -m venv --clear "$scratch/full"
        install_into full "$torch" "${wheel}[demo]"
    fi
    try full

    echo "== from a git URL"
    "$scratch/full/bin/python" -m pip uninstall --quiet --yes edge-runtime
    install_into full "edge-runtime[demo] @ git+file://localhost$scratch/clone@$commit"
    try full

    echo "== the base install, from a wheel"
    "$python" -m venv --clear "$scratch/base"
    install_into base "$wheel"
    try base
done
echo "All passed."
