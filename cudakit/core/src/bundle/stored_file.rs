//! A file of a bundle, as its manifest describes it.

use super::{Archive, Artifact};
use crate::{hash::ArtifactHash, limits::MAX_ARTIFACT, target::ArtifactKind};

/// What is needed to read and check the file of an [`Artifact`] or an [`Archive`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct StoredFile<'a> {
    /// Its name in the bundle's folder.
    pub name: &'a str,
    /// The hash of the unpacked bytes.
    pub sha256: ArtifactHash,
    /// The number of unpacked bytes.
    pub size: u64,
    pub(super) is_text: bool,
}

impl<'a> From<&'a Artifact> for StoredFile<'a> {
    fn from(it: &'a Artifact) -> Self {
        Self {
            name: &it.file,
            sha256: it.sha256,
            size: it.size,
            is_text: it.kind == ArtifactKind::Ptx,
        }
    }
}

impl<'a> From<&'a Archive> for StoredFile<'a> {
    fn from(it: &'a Archive) -> Self {
        Self {
            name: &it.file,
            sha256: it.sha256,
            size: it.size,
            is_text: false,
        }
    }
}

impl StoredFile<'_> {
    /// Whether the file is a zstd frame.
    pub fn is_compressed(&self) -> bool {
        self.name.ends_with(".zst")
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if self.name.is_empty() || self.name.starts_with('.') || !self.name.bytes().all(is_plain) {
            return Err(format!("{:?} is not a plain file name", self.name));
        }
        match self.size <= MAX_ARTIFACT.0 {
            true => Ok(()),
            false => Err(format!("{} is over the limit of {MAX_ARTIFACT}", self.name)),
        }
    }
}
