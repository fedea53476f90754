//! A file of a bundle, as its manifest describes it.

use super::{Archive, Artifact, BundleErrorKind, folder::damaged};
use crate::{
    hash::ArtifactHash,
    limits::{MAX_ARTIFACT, Size},
    target::ArtifactKind,
};

/// What is needed to read and check the file of an [`Artifact`] or an [`Archive`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct StoredFile<'a> {
    /// Its name in the bundle's folder.
    pub name: &'a str,
    /// The hash of the unpacked bytes.
    pub sha256: ArtifactHash,
    /// The number of unpacked bytes.
    pub size: u64,
    is_text: bool,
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

    /// The most that it can take as it is stored. That leaves room for a frame that did not shrink,
    /// and for PTX checked out with CRLF.
    pub fn stored_limit(&self) -> Size {
        Size(self.size.min(MAX_ARTIFACT.0) * 2 + 1024)
    }

    /// The `stored` bytes as a bundle holds them, once they are checked against the hash.
    pub fn check_stored(&self, stored: Vec<u8>) -> Result<Vec<u8>, BundleErrorKind> {
        let unpacked = self.unpack(&stored)?;
        Ok(if self.is_compressed() {
            stored
        } else {
            unpacked
        })
    }

    /// Unpacks the `stored` bytes, and checks them against the hash.
    pub fn unpack(&self, stored: &[u8]) -> Result<Vec<u8>, BundleErrorKind> {
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(self.size as usize)
            .map_err(|error| BundleErrorKind::Io(error.into()))?;
        if self.is_compressed() {
            // zstd writes no further than the capacity, whatever the frame claims.
            zstd_safe::decompress(&mut bytes, stored)
                .map_err(|_| damaged("the file does not unpack to its recorded size"))?;
        } else {
            bytes.extend_from_slice(stored);
            if self.is_text && bytes.len() as u64 > self.size {
                // Git may have turned its line ends into CRLF; PTX is always stored with LF.
                bytes.retain(|&byte| byte != b'\r');
            }
        }
        if bytes.len() as u64 != self.size || ArtifactHash::of(&bytes) != self.sha256 {
            return Err(damaged("the file does not match its recorded hash"));
        }
        Ok(bytes)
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
