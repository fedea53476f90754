//! A bundle on disk, read as untrusted input.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{Manifest, StoredFile};
use crate::{
    bundle::{BundleError, BundleErrorKind},
    limits::{MAX_MANIFEST, Size},
};

/// The name of a bundle's manifest.
pub const MANIFEST_FILE: &str = "manifest.toml";

/// A bundle's folder, with its checked manifest.
#[derive(Debug, Clone)]
pub struct Folder {
    path: PathBuf,
    manifest: Manifest,
}

impl Folder {
    /// Reads the manifest in `path`. Artifacts are checked when they are read.
    pub fn open(path: &Path) -> Result<Self, BundleError> {
        let file = path.join(MANIFEST_FILE);
        let manifest = read_file(&file, MAX_MANIFEST, BundleErrorKind::invalid).and_then(|bytes| {
            let text = str::from_utf8(&bytes).map_err(|_| damaged("the file is not UTF-8"))?;
            Manifest::parse(text)
        });
        match manifest {
            Ok(manifest) => Ok(Self {
                path: path.into(),
                manifest,
            }),
            Err(kind) => Err(BundleError { path: file, kind }),
        }
    }

    /// Where the bundle is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What it holds.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The unpacked bytes of `file`, checked against its hash.
    pub fn read<'a>(&self, file: impl Into<StoredFile<'a>>) -> Result<Vec<u8>, BundleError> {
        let file = file.into();
        self.read_with(file, |stored| file.unpack(&stored))
    }

    /// The bytes of `file` as they are stored, checked against its hash.
    pub fn read_stored<'a>(&self, file: impl Into<StoredFile<'a>>) -> Result<Vec<u8>, BundleError> {
        let file = file.into();
        self.read_with(file, |stored| file.check_stored(stored))
    }

    /// The error for a manifest that its reader finds wrong.
    pub fn invalid(&self, reason: &str) -> BundleError {
        let (path, kind) = (
            self.path.join(MANIFEST_FILE),
            BundleErrorKind::invalid(reason),
        );
        BundleError { path, kind }
    }

    /// The bytes of `file` as they are stored, for a caller that checks them in its own way.
    pub fn read_unchecked<'a>(
        &self,
        file: impl Into<StoredFile<'a>>,
    ) -> Result<Vec<u8>, BundleError> {
        let file = file.into();
        self.read_with(file, Ok)
    }

    fn read_with(
        &self,
        file: StoredFile,
        check: impl FnOnce(Vec<u8>) -> Result<Vec<u8>, BundleErrorKind>,
    ) -> Result<Vec<u8>, BundleError> {
        let path = self.path.join(file.name);
        read_file(&path, file.stored_limit(), |_| {
            damaged("the file is larger than it can be")
        })
        .map_err(|kind| match kind {
            BundleErrorKind::Io(error) if error.kind() == io::ErrorKind::NotFound => {
                let advice = "a manifest without its files serves only a build that has `prebuilt-url`, and \
                     `verify` with that build's `--features` and `--profile`; elsewhere, use the whole bundle";
                BundleErrorKind::Io(io::Error::new(error.kind(), format!("{error}; {advice}")))
            }
            other => other,
        })
        .and_then(check)
        .map_err(|kind| BundleError { path, kind })
    }
}

pub(super) fn damaged(reason: &'static str) -> BundleErrorKind {
    BundleErrorKind::Damaged { reason }
}

/// Reads a regular file. A link could lead out of the bundle.
fn read_file(
    path: &Path,
    limit: Size,
    too_large: fn(io::Error) -> BundleErrorKind,
) -> Result<Vec<u8>, BundleErrorKind> {
    let metadata = fs::symlink_metadata(path).map_err(BundleErrorKind::Io)?;
    if !metadata.is_file() {
        return Err(damaged(
            "this is a link, a pipe or a folder, not a regular file",
        ));
    }
    limit.read_file(path).map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => too_large(error),
        _ => BundleErrorKind::Io(error),
    })
}
