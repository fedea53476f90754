//! C++ host code on cudakit's layer over the driver, beside the same code on cudart.

use std::fs;

use libloading::Library;

/// The areas of `kernels/`.
pub mod kernels {
    cudakit::include_kernels!();
}

/// The same build once more, as a program may have it.
pub mod kernels_again {
    cudakit::include_kernels!();
}

/// The areas of `cases/`.
pub mod cases {
    cudakit::include_kernels!("cases");
}

/// The function `name` of `cases/`, as plain nvcc built it with static cudart.
///
/// # Safety
/// `F` must be its type.
pub unsafe fn with_cudart<F: Copy>(name: &str) -> F {
    // A packed test has no OUT_DIR, so it carries the library.
    let library = include_bytes!(concat!(env!("OUT_DIR"), "/reference.so"));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, library).unwrap();
    // SAFETY: its constructors only register its kernels.
    let library = Box::leak(Box::new(unsafe { Library::new(file.path()) }.unwrap()));
    // SAFETY: the caller vouches for the type, and the library is never closed.
    *unsafe { library.get(name) }.unwrap()
}
