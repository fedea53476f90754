# shellcheck shell=bash disable=SC2154 # variables of tests/tools.sh and run
# The part `wine` of tests/compat/run. Source it after foreign.sh.

# Has `wine` run Windows programs, in a prefix of the tests' own, and `cargo_for "$windows"` build them.
use_wine() {
    debian_packages wine wine64 gcc-mingw-w64-x86-64-posix
    windows=x86_64-pc-windows-gnu
    export WINEPREFIX=$cudakit_tools/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
    # File names reach Wine as UTF-8, and its programs have the code page 1252.
    export LC_ALL=C.UTF-8
    # Debian's Wine does not reserve the addresses that Windows fixes, and a random heap now and then takes one.
    export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER='setarch --addr-no-randomize wine'
    local random=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
    if [[ ! -f $random ]]; then
        setarch --addr-no-randomize wine wineboot --init 2>/dev/null
        setarch --addr-no-randomize wine winecfg -v win10
        [[ -f $random ]] ||
            x86_64-w64-mingw32-gcc -Wall -Wextra -Werror -shared tests/compat/wine/random.c -ladvapi32 -o "$random"
    fi
}

# Prints how Windows programs know the absolute PATH.
windows_path() {
    echo "Z:${1//\//\\}"
}

# Puts the Windows wheels that pip's ARGUMENTS name into FOLDER, once.
windows_wheels() {
    local folder=$1
    shift
    [[ -d $folder ]] && return
    python3 -m pip download --quiet --no-deps --only-binary=:all: --platform win_amd64 --dest "$folder.part" "$@"
    mv "$folder.part" "$folder"
}

# Installs NVIDIA's compilers, Python and Clang for Windows below TOOLS.
install_windows_tools() {
    local tools=$1 wheel
    windows_wheels "$tools/wheels" --require-hashes -r cudakit-build/src/toolkit/wheels/13.0.txt
    windows_wheels "$tools/clang" ziglang==0.14.1
    CONDA_SUBDIR=win-64 cudakit_environment windows-python python=3.11
    [[ -f $tools/complete ]] && return
    for wheel in "$tools"/wheels/*.whl; do
        python3 -m zipfile --extract "$wheel" "$tools/cuda"
    done
    python3 -c 'import sys, zipfile; zipfile.ZipFile(sys.argv[1]).extract("ziglang/zig.exe", sys.argv[2])' \
        "$tools"/clang/*.whl "$tools"
    setarch --addr-no-randomize wine "$cudakit_tools/windows-python/python.exe" -m ensurepip </dev/null >/dev/null 2>&1
    touch "$tools/complete"
}

# Makes FOLDER look like Visual Studio to nvcc, with the stand-in CL and the ZIG that it runs.
install_msvc_stand_in() {
    local folder=$1 cl=$2 zig=$3 header
    local bin=$folder/VC/Tools/MSVC/14.44.35207/bin/Hostx64/x64 include=$folder/VC/Tools/MSVC/14.44.35207/include
    mkdir -p "$bin" "$include" "$folder/VC/Auxiliary/Build"
    printf '@set INCLUDE=%s\r\n' "$(windows_path "$include")" | tee "$folder"/VC/Auxiliary/Build/vcvars{all,64}.bat >/dev/null
    cp "$cl" "$bin/cl.exe"
    ln -s "$zig" "$bin"
    cp tests/windows/include/corecrt.h "$include"
    for header in {assert,crtdefs,ctype,limits,math,stddef,stdint,stdio,stdlib,string,time}.h \
        c{limits,math,stdarg,stddef,stdint,stdio,stdlib,string} functional new utility; do
        echo '#include <corecrt.h>' >"$include/$header"
    done
    WINEPATH=$(windows_path "$bin")
    export WINEPATH
    # Cargo must not see this one, or it would build the C dependencies again.
    CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER="env INCLUDE=$(windows_path "$include") $CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER"
}

# Builds the kernels that Windows will build too, in the package FOLDER.
build_on_linux() {
    local folder=$1
    mkdir -p "$folder"/{kernels,out}
    cp tests/windows/kernels/* tests/launchers/kernels/{contracts.cu,variables.cu,particle.cuh} "$folder/kernels"
    printf '%s\n' 'archs = [90]' "flags = ['-std=c++17']" >"$folder/cudakit.toml"
    cargo build --locked -p cudakit-windows-tests --bin build-script-for-windows
    CARGO_MANIFEST_DIR=$folder OUT_DIR=$folder/out "$CARGO_TARGET_DIR/debug/build-script-for-windows" >/dev/null
}

# Runs the tests of tests/windows, or those that the FILTERS name.
wine_build_tests() (
    local tools=$cudakit_tools/windows
    install_windows_tools "$tools"
    build_on_linux "$scratch/from-linux"
    cargo_for "$windows" test --locked -p cudakit-windows-tests --test windows --no-run
    install_msvc_stand_in "$scratch/vs" "$CARGO_TARGET_DIR/foreign/$windows/debug/stand-in-cl.exe" "$tools/ziglang/zig.exe"
    CUDAKIT_TOOLKIT=$(windows_path "$tools/cuda") \
        CUDAKIT_TEST_WHEELS=$(windows_path "$tools/wheels") \
        CUDAKIT_TEST_PYTHON=$(windows_path "$cudakit_tools/windows-python") \
        CUDAKIT_TEST_FROM_LINUX=$(windows_path "$scratch/from-linux") \
        count_tests 'the build' cargo_for "$windows" test --locked -p cudakit-windows-tests --test windows -- "$@"
)

# Runs the runtime's tests, or those that the FILTERS name.
wine_runtime_tests() {
    local nvrtc
    nvrtc=$(nvrtc_for win_amd64)
    # Each test is a process, and Wine starts a small program sooner.
    CUDAKIT_TEST_NVRTC=Z:$nvrtc count_tests 'the runtime' \
        cargo_for "$windows" test --locked --no-fail-fast --all-features -p cudakit -p cudakit-stand-in --tests \
        --config 'profile.dev.package.cudakit-stand-in.strip="debuginfo"' -- "$@"
}
