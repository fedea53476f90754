//! Why a bundle on disk cannot be read.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use crate::message::error_messages;

/// A bundle that could not be read.
#[derive(Debug)]
pub struct BundleError {
    pub(crate) path: PathBuf,
    pub(crate) kind: BundleErrorKind,
}

error_messages!(BundleError {
    Self { path, kind } => ("{}: {kind}", path.display()),
});

impl BundleError {
    /// The file at fault.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What is wrong with it.
    pub fn kind(&self) -> &BundleErrorKind {
        &self.kind
    }
}

/// Why a bundle could not be read.
#[derive(Debug)]
#[non_exhaustive]
pub enum BundleErrorKind {
    /// A file of the bundle is missing or unreadable.
    Io(io::Error),
    /// A later version of cudakit wrote the bundle.
    #[non_exhaustive]
    NewerFormat {
        /// The bundle's format.
        found: u32,
        /// The newest that this version reads.
        supported: u32,
    },
    /// The manifest is malformed, or past a limit.
    #[non_exhaustive]
    Invalid {
        /// What is wrong.
        reason: String,
    },
    /// A file does not hold what the manifest says.
    #[non_exhaustive]
    Damaged {
        /// What is wrong.
        reason: &'static str,
    },
}

error_messages!(BundleErrorKind {
    Self::Io(error) => "cannot read this file of the bundle: {error}",
    Self::NewerFormat { found, supported } =>
        "the bundle has format {found}, which is newer than this cudakit reads (up to {supported}); \
         update cudakit, or build the bundle again with this version",
    Self::Invalid { reason } => "not a valid bundle manifest; restore or rebuild the bundle: {reason}",
    Self::Damaged { reason } => "the bundle is damaged: {reason}; restore or rebuild it",
});

impl BundleErrorKind {
    /// `reason` may quote the manifest, so it is cut short and rid of control characters.
    pub(crate) fn invalid(reason: impl fmt::Display) -> Self {
        let plain = |it: char| if it.is_control() { ' ' } else { it };
        let reason = reason.to_string().chars().take(2000).map(plain).collect();
        Self::Invalid { reason }
    }
}
