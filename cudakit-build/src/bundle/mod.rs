//! Whole bundles: checking them against a project, cutting them down and writing them.

mod budget;
#[cfg(feature = "cli")]
pub(crate) mod merge;
pub(crate) mod origin;
pub(crate) mod prebuilt;
#[cfg(feature = "cli")]
pub(crate) mod replace;
mod slot;

use std::collections::BTreeMap;

pub(crate) use budget::BudgetError;
use cudakit_core::bundle::Manifest;
pub(crate) use prebuilt::{Prebuilt, PrebuiltError};
pub(crate) use slot::Slot;

use crate::{Error, ErrorKind, error::Result, generate, project::Project};

/// A bundle in memory.
pub(crate) struct Bundle {
    pub manifest: Manifest,
    /// The stored bytes of each artifact, by file name.
    pub files: BTreeMap<String, Vec<u8>>,
}

/// All that a build gives out, ready to be written.
pub(crate) struct Product {
    pub manifest: String,
    pub files: BTreeMap<String, Vec<u8>>,
    pub rust: String,
    pub warnings: Vec<String>,
}

impl Bundle {
    /// The text of the manifest, unless a reader would refuse it.
    pub fn manifest_text(&self) -> Result<String> {
        let text = self.manifest.to_checked_toml();
        text.map_err(|it| Error::new(ErrorKind::Bundle, it))
    }

    /// Checks the budgets and generates the Rust. Fresh and prebuilt bundles both come through here.
    pub fn into_product(
        self,
        project: &Project,
        folder: &str,
        warnings: Vec<String>,
    ) -> Result<Product> {
        budget::check(&self.manifest, project)?;
        let manifest = self.manifest_text()?;
        let rust = generate::rust(&self.manifest, folder)
            .map_err(|it| Error::new(ErrorKind::Compile, it))?;
        Ok(Product {
            manifest,
            files: self.files,
            rust,
            warnings,
        })
    }
}
