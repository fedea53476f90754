//! The bundle format, which `cudakit-build` writes and both crates read.
//!
//! The stored form is stable, and `docs/bundle-format.md` describes it.

mod error;
mod folder;
mod host;
mod language;
mod manifest;
mod nesting;
mod selection;
mod stored;
mod stored_file;
mod tables;
mod usage;

pub use error::{BundleError, BundleErrorKind};
pub use folder::{Folder, MANIFEST_FILE};
pub use host::{Archive, HostCode, function_symbol, runtime_symbol};
pub use language::Language;
pub use manifest::{Area, Artifact, FORMAT, Manifest, NO_ARCHS, Origin, Unstorable, is_area_name};
pub use nesting::parse_toml;
pub use stored_file::StoredFile;
pub use usage::Usage;

crate::parse::stored_as_text!(Usage);
