# shellcheck shell=bash disable=SC2154 # variables of run
# The part `registry` of tests/compat/run. It follows cudakit from its owner, through the author of a
# library of kernels, to that library's user. Each takes the one before from a registry on loopback.

readonly published=renamed-kit

# Starts the registry, as `loopback`, for the rest of this subshell.
start_registry() {
    coproc server { exec python3 tests/tools/registry.py; }
    trap 'kill "$server_PID"' EXIT
    read -r CARGO_REGISTRIES_LOOPBACK_INDEX <&"${server[0]}"
    export CARGO_REGISTRIES_LOOPBACK_INDEX CARGO_REGISTRIES_LOOPBACK_TOKEN=any
}

# Gives Cargo a home with the user's settings, such as a mirror, but no file of credentials. In the
# user's own, it would also keep our packages, and could take them for those of a later run.
use_scratch_cargo() {
    local settings=${CARGO_HOME:-$HOME/.cargo}/config.toml
    export CARGO_HOME=$scratch/cargo-home CARGO_TARGET_DIR=$scratch/registry-target CARGO_PROFILE_DEV_DEBUG=false
    mkdir "$CARGO_HOME"
    [[ ! -f $settings ]] || cp "$settings" "$CARGO_HOME"
}

# Prints the folder into which Cargo has unpacked PACKAGE from the registry.
unpacked() {
    echo "$CARGO_HOME"/registry/src/127.0.0.1-*/"$1-$(workspace version)"
}

# Prints the name and version of each package of other people's in the lock FILE.
locked_versions() {
    grep -B2 '^source = "registry+' "$1" | grep -E '^(name|version)' | paste - - | sort
}

# Publishes a library with kernels in C++ and in Rust, a C++ launcher, and their bundle.
publish_library() (
    local version
    version=$(workspace version)
    mkdir "$scratch/library"
    cp -r kernels-example/{build.rs,kernels,src} examples/rust-kernels-example/gpu-kernels "$scratch/library"
    cd "$scratch/library" || exit
    rm src/main.rs
    cat >Cargo.toml <<TOML
package = { name = "kernels-example", version = "$version", edition = "2024", publish = ["loopback"] }
features.default = ["cudakit/host-code"]
workspace.members = ["gpu-kernels"]
$(awk '/^```$/ && inside { exit } inside; /^```toml$/ { inside = 1 }' "$scratch/renamed/README.md")
TOML
    # Under its package's name, where the README's lines have the library's.
    sed -i "s/^cudakit-device = .*/$published-device = { version = '$version', registry = 'loopback' }/" \
        gpu-kernels/Cargo.toml
    cat >kernels/launcher.cu <<'CUDA'
__global__ void idle() {}
extern "C" int launch_idle(int blocks) {
    if (blocks > 0) idle<<<blocks, 1>>>();
    return blocks;
}
CUDA
    cat >cudakit.toml <<'TOML'
archs = [90]
prebuilt = "prebuilt"
rust.bootstrap = true
area.rust.crate = "gpu-kernels"
area.launcher.host-code = true
TOML
    cargo generate-lockfile
    cargo cudakit build --quiet --out prebuilt
    # Cargo builds the package from its archive before it uploads that.
    CUDAKIT_TOOLKIT=none cargo publish --registry loopback
)

# Builds and runs a program on that library.
run_user() (
    local version text
    version=$(workspace version)
    mkdir -p "$scratch/user/src"
    cp kernels-example/src/main.rs "$scratch/user/src"
    cd "$scratch/user" || exit
    cat >Cargo.toml <<TOML
package = { name = "user", edition = "2024", default-run = "user" }
dependencies.kernels-example = { version = "$version", registry = "loopback" }
dependencies.$published = { version = "$version", registry = "loopback" }
TOML
    mkdir src/bin
    cat >src/bin/launcher.rs <<'RUST'
fn main() {
    // SAFETY: with no blocks, it launches nothing.
    println!("{} blocks", unsafe { kernels_example::kernels::ffi::launch_idle(0) });
}
RUST
    unset CUDAKIT_ARCHS
    for text in 'cubin sm_90' "The area \`rust\`"; do
        says "$text" cargo run
    done
    says '0 blocks' cargo run --bin launcher
)

check_registry() (
    local rename=(cargo run --locked -p cudakit-rename -- "$published") library package file
    "${rename[@]}" "$scratch/public" >/dev/null
    "${rename[@]}" "$scratch/renamed" --registry loopback >/dev/null
    use_scratch_cargo
    start_registry

    echo '  the five packages'
    cargo publish --manifest-path "$scratch/renamed/Cargo.toml" --workspace --registry loopback
    cargo install --debug --locked --registry loopback "$published-build" --features cli

    echo '  a library with its bundle'
    publish_library

    echo "  that library's user, with no toolkit"
    CUDAKIT_TOOLKIT=none CUDAKIT_CACHE_DIR=$scratch/empty-cache run_user
    library=$(unpacked kernels-example)
    diff --recursive "$scratch/library/prebuilt" "$library/prebuilt"
    CUDAKIT_TOOLKIT=none cargo cudakit verify --quiet --manifest-path "$library/Cargo.toml" "$library/prebuilt"

    echo '  what the packages hold'
    for package in "$published"{,-build,-core,-device,-device-macros}; do
        for file in LICENSE-APACHE LICENSE-MIT "$scratch/renamed/README.md"; do
            cmp "$file" "$(unpacked "$package")/${file##*/}"
        done
    done
    # The core's items are not stable, so only its very same version will do.
    for package in "$published"{,-build}; do
        says "version = \"=$(workspace version)\"" grep -A1 -Fx '[dependencies.cudakit-core]' "$(unpacked "$package")/Cargo.toml"
    done
    # `cargo install --locked` gets the dependencies that were tested.
    locked_versions "$(unpacked "$published-build")/Cargo.lock" >"$scratch/locked"
    test -s "$scratch/locked"
    diff "$scratch/locked" <(comm -12 "$scratch/locked" <(locked_versions Cargo.lock))

    echo '  the packages for the public registry, which are not sent'
    cargo package --offline --manifest-path "$scratch/public/Cargo.toml" --workspace --no-verify
)
