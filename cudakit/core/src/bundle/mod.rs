//! The bundle format, which `cudakit-build` writes and both crates read.
//!
//! The stored form is stable, and `docs/bundle-format.md` describes it.

mod error;
mod folder;
mod language;
mod manifest;
mod nesting;
mod selection;
mod tables;
mod usage;

pub use error::{BundleError, BundleErrorKind};
pub use folder::{Folder, MANIFEST_FILE};
pub use language::Language;
pub use manifest::{Area, Artifact, FORMAT, Manifest, Origin, Unstorable, is_area_name};
pub use nesting::parse_toml;
pub use usage::Usage;

crate::parse::stored_as_text!(Usage);
