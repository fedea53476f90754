//! The bundle format, which `cudakit-build` writes and both crates read.
//!
//! The stored form is stable and described in `docs/bundle-format.md`. These Rust types are not:
//! they are public for `cudakit-build` alone, which depends on this exact version.

mod folder;
mod interface;
pub mod limits;
mod manifest;
mod nesting;
pub mod ptx;
mod usage;

pub use folder::{Folder, MANIFEST_FILE};
pub use interface::{
    Bounds, Definition, Field, Handle, Interface, Kernel, Layout, Mismatch, Param, Scalar, Shape,
    Space, Type, Variable,
};
pub use manifest::{Area, Artifact, FORMAT, Manifest, Origin, Unstorable, is_area_name};
pub use nesting::parse_toml;
pub use usage::Usage;

/// A fingerprint of this module's code and of the vocabulary that it uses, for cache keys.
pub const REVISION: &str = env!("CUDAKIT_FORMAT_REVISION");

crate::parse::stored_as_text!(Bounds, Shape, Space, Type, Usage);
