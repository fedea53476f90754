# shellcheck shell=bash
# Installs the toolkits and programs that the tests and benchmarks use, and exports where they are.
# Source it from the repository's root. All of it goes below the user's cache folder, once.

cudakit_tools=${XDG_CACHE_HOME:-$HOME/.cache}/cudakit-tests
mkdir -p "$cudakit_tools"

# Creates the environment NAME from conda-forge's PACKAGES, unless it has just those already.
cudakit_environment() {
  local folder=$cudakit_tools/$1
  shift
  [ "$(cat "$folder/.packages" 2>/dev/null)" = "$*" ] && return
  echo "Installing $*" >&2
  rm -rf "$folder"
  if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
  else
    [ -d "$cudakit_tools/rattler" ] || python3 -m pip install --quiet --target "$cudakit_tools/rattler" 'py-rattler~=0.28.0'
    PYTHONPATH=$cudakit_tools/rattler python3 tests/tools/conda_create.py "$folder" "$@"
  fi
  echo "$*" >"$folder/.packages"
}

# Prints the root of one of NVIDIA's releases, which the product fetches itself.
cudakit_fetch() {
  cargo run --quiet --locked -p cudakit-build --features cli -- --quiet toolkit install "$1"
}

cudakit_environment cuda-12.9 cuda-nvcc-impl=12.9
cudakit_environment nvrtc cuda-nvrtc=12.9
cudakit_environment aarch64 gxx_impl_linux-aarch64=14
cudakit_environment tools actionlint ccache redis-server sccache shellcheck

# Rust kernels need the source of `core`, at the compiler's own version.
RUST_SRC_PATH=$(rustc --print sysroot)/lib/rustlib/src/rust/library
if [ ! -d "$RUST_SRC_PATH" ]; then
  cudakit_environment rust-src "rust-src=$(rustc --version | cut -d ' ' -f 2)"
  RUST_SRC_PATH=$cudakit_tools/rust-src/lib/rustlib/src/rust/library
fi
export RUST_SRC_PATH

CUDAKIT_TOOLKIT=$(cudakit_fetch 13.0)
CUDAKIT_TEST_TOOLKIT_NEWEST=$(cudakit_fetch 13.5)
CUDAKIT_TEST_TOOLKIT_12=$cudakit_tools/cuda-12.9
CUDAKIT_TEST_TOOLS=$cudakit_tools/tools/bin
export CUDAKIT_TOOLKIT CUDAKIT_TEST_TOOLKIT_NEWEST CUDAKIT_TEST_TOOLKIT_12 CUDAKIT_TEST_TOOLS
export CUDAKIT_TEST_AARCH64_CXX=$cudakit_tools/aarch64/bin/aarch64-conda-linux-gnu-g++
export CUDAKIT_TEST_NVRTC=$cudakit_tools/nvrtc

# The tests choose these themselves.
unset CUDAKIT_ARCHS CUDA_COMPUTE_CAP CUDAKIT_PREBUILT
