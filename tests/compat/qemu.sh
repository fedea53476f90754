# shellcheck shell=bash
# The part `qemu` of tests/compat/run. Source it after tests/compat/foreign.sh.

# Runs Cargo's COMMAND for Linux on Arm, with QEMU to run what it builds.
cargo_for_arm() {
    local tools=${CUDAKIT_TEST_AARCH64_CXX%g++} sysroot libstdcxx
    sysroot=$("${tools}gcc" -print-sysroot)
    libstdcxx=$("${tools}gcc" -print-file-name=libstdc++.so.6)
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=${tools}gcc TARGET_CC=${tools}gcc TARGET_CXX=${tools}g++ \
        TARGET_AR=${tools}ar CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=qemu-aarch64 \
        CUDAKIT_TEST_EMULATOR=qemu-aarch64 QEMU_LD_PREFIX=$sysroot LD_LIBRARY_PATH=${libstdcxx%/*} \
        cargo_for aarch64-unknown-linux-gnu "$@"
}

# Runs the tests of the consumer, which is among the PACKAGES.
qemu_consumer_tests() (
    # It names its own architectures, and its tests need them all.
    unset CUDAKIT_ARCHS
    debian_packages qemu-user
    count_tests 'a consumer with C++ host code' cargo_for_arm test --locked --all-features "$@" --test host_code stand_in::
)

check_qemu() (
    # The same packages each time, so that they are built once.
    local nvrtc packages=(-p cudakit -p cudakit-stand-in -p host-code-tests)
    unset CUDAKIT_ARCHS
    qemu_consumer_tests "${packages[@]}"
    nvrtc=$(nvrtc_for manylinux2014_aarch64)
    # The sweeps, which fail each call of the driver in turn, take minutes each in the emulator.
    CUDAKIT_TEST_NVRTC=$nvrtc count_tests 'the runtime, but for its sweeps of failures' \
        cargo_for_arm test --locked --no-fail-fast --all-features "${packages[@]}" --lib --test driver -- --skip faults::
)
