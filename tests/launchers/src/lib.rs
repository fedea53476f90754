//! Kernels with every kind of signature.

// For the files in `rustc/`, which have no other dependency.
pub use cudakit;

/// The launchers of `kernels/`.
pub mod kernels {
    cudakit::include_kernels!();
}

/// `kernels/contracts.cu` with another constant.
pub mod changed {
    cudakit::include_kernels!("changed");
}

/// `kernels/contracts.cu` with another value of a constant that differs between tiers.
pub mod retuned {
    cudakit::include_kernels!("retuned");
}

/// Areas with awkward names.
pub mod names {
    // Its `len` must not be taken for that of an embedded cubin.
    #[expect(unused_imports, reason = "it only has to be in scope")]
    use cudakit::cudarc::driver::HostSlice;

    cudakit::include_kernels!("names");
}
