//! A consumer that is valid in edition 2015.

extern crate renamed;

pub mod kernels {
    renamed::cudakit::include_kernels!();
}

pub mod names {
    renamed::cudakit::include_kernels!("names");

    /// It hides the module of an area that has no types.
    pub mod generic {}
}
