# shellcheck shell=bash
# What the scripts that move a published crate to cudakit share. Each sources it with its arguments.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

if (($# != 1)) || [[ $1 == -* ]]; then
    sed -n '2,/^set /s/^# \{0,1\}//p' "$0" >&2
    exit 2
fi
work=$(realpath -m "$1")
if [[ $work/ == "$root"/* ]]; then
    echo "error: $work is inside the checkout; name a folder outside it" >&2
    exit 1
fi
if [[ -d $work && -n $(ls -A "$work") && ! -f $work/.migration ]]; then
    echo "error: $work is not empty, and is not from an earlier run" >&2
    exit 1
fi
mkdir -p "$work"
touch "$work/.migration"

: "${CUDAKIT_TOOLKIT:?name a CUDA toolkit, or source tests/tools.sh}"
export CUDA_COMPUTE_CAP=${CUDA_COMPUTE_CAP:-90}
export CUDAKIT_ARCHS=$CUDA_COMPUTE_CAP
# Builds share no target folder, since `cargo clean -p` takes every package of the name.
export CARGO_TARGET_DIR=../target CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0

# Prints the folder of the published package NAME at VERSION, which Cargo downloads.
published() {
    (cd "$work" && cargo info --quiet "$1@$2" >/dev/null)
    local folders=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$1-$2")
    echo "${folders[0]}"
}

# Makes FOLDER a fresh copy of the published package NAME at VERSION.
unpack() {
    rm -rf "$1"
    mkdir -p "$(dirname "$1")"
    cp -a "$(published "$2" "$3")" "$1"
}

# Lets candle-core build with no driver. cudarc links five libraries, and the linker gets empty ones.
prepare_cudarc() {
    local cudarc library name
    export NVCC=$CUDAKIT_TOOLKIT/bin/nvcc CUDARC_CUDA_VERSION=13000 LIBRARY_PATH=$work/link
    cudarc=$(published cudarc 0.19.10)
    mkdir -p "$work/link"
    for library in driver:cuda.so.1 nvrtc:nvrtc.so.13 curand:curand.so.10 cublas:cublas.so.13 \
        cublaslt:cublasLt.so.13; do
        name=lib${library#*:}
        grep -ohP 'pub (unsafe )?fn \K(cu|nvrtc)\w+' "$cudarc/src/${library%:*}/sys/mod.rs" |
            sort -u | sed 's/.*/void &(void) {}/' |
            cc -shared -fPIC -x c - -Wl,-soname,"$name" -o "$work/link/${name%.*}"
    done
    ln -sf "$CUDAKIT_TOOLKIT"/lib*/libcudart.so.13 "$work/link/libcudart.so"
}
