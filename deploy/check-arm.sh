#!/usr/bin/env bash
# Runs self_test.py on this checkout with the real aarch64 wheels, under qemu, as the processors of
# the Pi 3 and Zero 2 (Cortex-A53) and the Pi 4 (Cortex-A72). Needs Debian or Ubuntu with
# qemu-user-static. It needs no root, and writes only to FOLDER, which later runs reuse.
set -euo pipefail

(($#)) || { echo "usage: $0 FOLDER [cortex-a53] [cortex-a72]" >&2; exit 2; }
command -v qemu-aarch64-static >/dev/null || { echo "Install qemu-user-static." >&2; exit 2; }
checkout=$(realpath "$(dirname "$0")/..")
folder=$(realpath -m "$1")
shift
(($#)) || set -- cortex-a53 cortex-a72
root=$folder/root
declare -A part_numbers=([cortex-a53]=0xd03 [cortex-a72]=0xd08)

unpack_python() {
    local apt=$folder/apt package
    mkdir -p "$apt"/{lists,archives}/partial "$root/proc"
    touch "$apt/status"
    local options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State=$apt" -o "Dir::State::status=$apt/status" -o "Dir::Cache=$apt")
    apt-get "${options[@]}" update
    apt-get "${options[@]}" install --download-only --no-install-recommends \
        python3 libstdc++6 libgomp1
    for package in "$apt"/archives/*.deb; do dpkg -x "$package" "$root"; done
    [[ -e $root/lib ]] || ln -s usr/lib "$root/lib"
}

unpack_wheels() {
    local version
    version=$(basename "$(realpath "$root/usr/bin/python3")")
    local pip=(python3 -m pip install --quiet --upgrade --no-warn-conflicts --only-binary :all:
        --target "$folder/wheels" --python-version "${version#python}"
        --platform=manylinux2014_aarch64 --platform=manylinux_2_{26,27,28}_aarch64)
    # pip judges markers by this machine, and would add CUDA: so torch comes apart from its needs.
    "${pip[@]}" --no-deps torch==2.9.1
    "${pip[@]}" filelock fsspec networkx setuptools sympy typing-extensions -r <(requirements)
}

requirements() {
    python3 - "$checkout/pyproject.toml" <<'PYTHON'
import sys, tomllib
project = tomllib.load(open(sys.argv[1], "rb"))["project"]
wanted = project["dependencies"] + project["optional-dependencies"]["learn"]
print(*(each for each in wanted if not each.startswith("torch")), sep="\n")
PYTHON
}

# onnxruntime crashes if it finds the host's x86 text here.
describe_processor() {
    local core
    for ((core = 0; core < $(nproc --all); core++)); do
        printf '%s\t: %s\n' processor "$core" Features "fp asimd evtstrm crc32 cpuid" \
            "CPU implementer" 0x41 "CPU architecture" 8 "CPU variant" 0x0 \
            "CPU part" "${part_numbers[$1]}" "CPU revision" 3
        echo
    done >"$root/proc/cpuinfo"
    # torch's oneDNN picks its kernels by this register.
    local registers=$root/sys/devices/system/cpu/cpu0/regs/identification
    mkdir -p "$registers"
    printf '0x00000000410f%03x3\n' "${part_numbers[$1]}" >"$registers/midr_el1"
}

arm_python() {
    PYTHONPATH=$checkout:$folder/wheels OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
        qemu-aarch64-static -cpu "$1" -L "$root" "$root/usr/bin/python3" -s "${@:2}"
}

# The check means something only if an instruction that these Pis lack is fatal here too.
require_strict_emulation() {
    local status=0
    (ulimit -c 0 && arm_python "$1" - <<'PYTHON'
import ctypes, mmap
code = mmap.mmap(-1, 8, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
code.write(bytes.fromhex("0094804e c0035fd6"))  # sdot (Armv8.2), then ret
ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(code)))()
PYTHON
    ) 2>/dev/null || status=$?
    ((status == 128 + 4)) || { echo "$1: expected SIGILL, got status $status." >&2; exit 1; }
}

if [[ $(requirements) != "$(cat "$folder/prepared" 2>/dev/null)" ]]; then
    [[ -e $root/usr/bin/python3 ]] || unpack_python
    unpack_wheels
    requirements >"$folder/prepared"
fi
for processor in "$@"; do
    echo "== $processor"
    describe_processor "$processor"
    require_strict_emulation "$processor"
    arm_python "$processor" "$checkout/deploy/self_test.py"
done
echo "All passed, under emulation."
