# shellcheck shell=bash
# What the parts `wine` and `qemu` of tests/compat/run share. Source it after tests/tools.sh.

# Installs those of Debian's PACKAGES that are missing.
debian_packages() {
    local sudo=()
    [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>&1 | sort -u) == installed ]] && return
    echo "Installing $*" >&2
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
}

# Runs Cargo's COMMAND for TARGET, whose standard library is built from its source.
cargo_for() {
    local target=$1 command=$2
    shift 2
    RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$RUST_SRC_PATH CARGO_TARGET_DIR=$CARGO_TARGET_DIR/foreign \
        cargo "$command" -Zbuild-std --target "$target" "$@"
}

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
