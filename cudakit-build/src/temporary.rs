//! Temporary folders, and files that appear whole or not at all.
//!
//! The tempfile crate does this too, but with its dependencies it would add a twelfth to the time
//! that every user spends compiling this crate.

use std::{
    fs::{self, DirBuilder, File},
    hash::{BuildHasher, RandomState},
    io,
    path::{Path, PathBuf},
};

/// Starts the name of every temporary file and folder.
pub(crate) const PREFIX: &str = ".cudakit-";

/// The system's folder for temporary files cannot be used.
#[derive(Debug, thiserror::Error)]
#[error(
    "cannot create a temporary folder in {}: {error}; set {VARIABLE} to a folder that exists and can \
     be written",
    parent.display()
)]
pub(crate) struct NoTempDir {
    parent: PathBuf,
    error: io::Error,
}

/// Names the system's folder for temporary files.
const VARIABLE: &str = if cfg!(windows) { "TMP" } else { "TMPDIR" };

/// A new, private folder, which is removed when this is dropped.
#[derive(Debug)]
pub(crate) struct TempDir(PathBuf);

impl TempDir {
    /// In the system's folder for such things.
    pub fn new() -> Result<Self, NoTempDir> {
        // An empty variable counts as unset.
        let parent = Some(std::env::temp_dir()).filter(|it| !it.as_os_str().is_empty());
        let parent = parent.unwrap_or_else(|| "/tmp".into());
        std::path::absolute(&parent)
            .and_then(|it| Self::new_in(&it))
            .map_err(|error| NoTempDir { parent, error })
    }

    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let path = parent.join(fresh_name());
        let builder = &mut DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
        builder.create(&path)?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for TempDir {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl Drop for TempDir {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Has `write` fill a new file beside `path`, and then renames it to `path`.
pub(crate) fn write_whole(
    path: &Path,
    write: &dyn Fn(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let partial = path.with_file_name(fresh_name());
    let written = write(&mut File::create_new(&partial)?);
    written
        .and_then(|()| fs::rename(&partial, path))
        .inspect_err(|_| _ = fs::remove_file(&partial))
}

/// Each `RandomState` has new keys, from a seed that the system gave.
fn fresh_name() -> String {
    format!(
        "{PREFIX}{:016x}",
        RandomState::new().hash_one(std::process::id())
    )
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_a_dropped_folder_nothing() {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("file");
        write_whole(&path, &|file| file.write_all(b"old")).unwrap();
        write_whole(&path, &|file| {
            file.write_all(b"half")
                .and(Err(io::ErrorKind::StorageFull.into()))
        })
        .unwrap_err();
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        drop(folder);
        assert!(!path.parent().unwrap().exists());
    }
}
