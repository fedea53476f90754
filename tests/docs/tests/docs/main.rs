//! The manual agrees with the product. Its Rust and CUDA are checked by compiling this package.

mod links;
mod snippets;

mod kernels {
    cudakit::include_kernels!();
}

include!(concat!(env!("OUT_DIR"), "/host.rs"));
