//! A consumer that turns on every lint it can find.

#![deny(warnings, future_incompatible, missing_docs, rust_2018_idioms, unused)]
#![deny(missing_copy_implementations, missing_debug_implementations, trivial_casts)]
#![deny(unreachable_pub, unsafe_code, unsafe_op_in_unsafe_fn, unused_qualifications, unused_results)]
#![deny(clippy::all, clippy::nursery, clippy::pedantic)]
#![deny(clippy::missing_docs_in_private_items, clippy::undocumented_unsafe_blocks)]

/// Part of the crate's interface.
pub mod public {
    renamed::cudakit::include_kernels!();
}

/// Never used.
mod private {
    renamed::cudakit::include_kernels!();
}

/// A module of the program's own hides that of an area with no types.
pub mod beside {
    renamed::cudakit::include_kernels!("names");

    /// It has the area's name.
    pub mod generic {}
}

/// Areas with awkward names.
pub mod names {
    renamed::cudakit::include_kernels!("names");
}
