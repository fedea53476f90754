# shellcheck shell=bash
# The runtime's tests as Windows programs. Source it after tests/compat/foreign.sh.

# shellcheck source=tests/compat/runtime.sh
source tests/compat/runtime.sh

# Runs them under Wine, after `use_wine`: all, or those whose names contain one of the arguments.
wine_runtime_tests() {
    local nvrtc
    nvrtc=$(nvrtc_for win_amd64)
    # Each test is a process, and Wine starts a small program sooner.
    # shellcheck disable=SC2154 # from use_wine
    CUDAKIT_TEST_NVRTC=Z:$nvrtc count_tests 'the runtime' \
        cargo_for "$windows" test --locked --no-fail-fast --all-features -p cudakit -p cudakit-stand-in --tests \
        --config 'profile.dev.package.cudakit-stand-in.strip="debuginfo"' -- "$@"
}
