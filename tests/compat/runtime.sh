# shellcheck shell=bash
# What the runtime's tests need on another platform. Source it after tests/tools.sh.

# Installs NVIDIA's NVRTC and CUDA's headers for pip's PLATFORM, and prints their folder.
nvrtc_for() {
    # shellcheck disable=SC2154 # from tests/tools.sh
    local folder=$cudakit_tools/nvrtc-$1
    [[ -d $folder ]] || python3 -m pip install --quiet --target "$folder" --platform "$1" --only-binary :all: \
        --no-deps nvidia-cuda-{nvrtc,runtime}'==13.0.*' >&2 || return
    echo "$folder"
}

# Runs a `cargo test` COMMAND, and prints how many tests of WHAT passed. Fails if one failed, or none ran.
count_tests() {
    local what=$1 said passed
    shift
    said=$("$@") || { echo "$said" >&2 && return 1; }
    passed=$(awk '/^test result: ok/ { sum += $4 } END { print sum + 0 }' <<<"$said")
    echo "  $what: $passed tests passed"
    ((passed))
}
