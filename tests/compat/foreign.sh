# shellcheck shell=bash
# Builds programs for Windows and for Arm, and runs them here. Source it after tests/tools.sh.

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

# Has `wine` run Windows programs, in a prefix of the tests' own, and `cargo_for "$windows"` build them.
use_wine() {
    debian_packages wine wine64 gcc-mingw-w64-x86-64-posix
    # shellcheck disable=SC2034 # for the caller
    windows=x86_64-pc-windows-gnu
    # shellcheck disable=SC2154 # from tests/tools.sh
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
