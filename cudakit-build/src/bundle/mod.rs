//! Whole bundles: checking them against a project, cutting them down and writing them.

mod artifact_id;
mod budget;
pub(crate) mod download;
#[cfg(feature = "cli")]
pub(crate) mod merge;
pub(crate) mod prebuilt;
#[cfg(feature = "cli")]
pub(crate) mod replace;

use std::collections::BTreeMap;

pub(crate) use artifact_id::ArtifactId;
use cudakit_core::{
    bundle::{BundleError, Manifest},
    hash::ArtifactHash,
};
pub(crate) use prebuilt::{Prebuilt, PrebuiltError};

use crate::{
    codegen,
    error::{Error, ErrorKind, Result, error_kind},
    project::Project,
};

error_kind!(BundleError => Bundle);

/// A bundle in memory.
pub(crate) struct Bundle {
    pub manifest: Manifest,
    /// The stored bytes of each artifact, by file name.
    pub files: BTreeMap<String, Vec<u8>>,
    /// The archive of host code to link: its hash, and its unpacked bytes.
    pub archive: Option<(ArtifactHash, Vec<u8>)>,
}

/// All that a build gives out, ready to be written.
pub(crate) struct BuildOutput {
    pub manifest: String,
    pub files: BTreeMap<String, Vec<u8>>,
    /// As in [`Bundle`].
    pub archive: Option<(ArtifactHash, Vec<u8>)>,
    pub rust: String,
    pub warnings: Vec<String>,
}

impl Bundle {
    /// Adds the Rust for a bundle that will lie in a folder called `folder`.
    pub fn into_output(
        self,
        project: &Project,
        folder: &str,
        warnings: Vec<String>,
    ) -> Result<BuildOutput> {
        let (manifest, rust) = render(&self.manifest, project, folder)?;
        Ok(BuildOutput {
            manifest,
            files: self.files,
            archive: self.archive,
            rust,
            warnings,
        })
    }
}

/// Checks the budgets, and gives the manifest's text and the Rust. Fresh and prebuilt bundles both
/// come through here.
pub(crate) fn render(
    manifest: &Manifest,
    project: &Project,
    folder: &str,
) -> Result<(String, String)> {
    budget::check(manifest, project)?;
    let text = manifest_text(manifest)?;
    Ok((text, codegen::rust(manifest, folder)?))
}

/// The text of `manifest`, unless a reader would refuse it.
pub(crate) fn manifest_text(manifest: &Manifest) -> Result<String> {
    manifest
        .to_checked_toml()
        .map_err(|it| Error::new(ErrorKind::Bundle, it))
}
