//! Refers to each function of the package's own `ffi.rs`, so that the linker must find them all.

// `ffi.rs` takes `CUstream` from candle-core, which this program does not otherwise need.
extern crate self as candle_core;
mod cuda {
    pub use cudakit::cudarc;
}

#[path = "cuda/ffi.rs"]
#[rustfmt::skip]
mod ffi;

mod kernels {
    cudakit::include_kernels!();
}

fn main() {
    let functions = std::hint::black_box(include!("functions.rs"));
    println!("{} functions are linked", functions.len());
}
