//! Temporary folders, and files that appear whole or not at all.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use tempfile::Builder;
pub(crate) use tempfile::TempDir;

use cudakit_core::message::error_messages;

use crate::error::error_kind;

/// Starts the name of every temporary file and folder.
pub(crate) const PREFIX: &str = ".cudakit-";

/// The system's folder for temporary files cannot be used.
#[derive(Debug)]
pub(crate) struct NoTempDir {
    parent: PathBuf,
    error: io::Error,
}

error_messages!(NoTempDir {
    Self { parent, error } => (
        "cannot create a temporary folder in {}: {error}; set {VARIABLE} to a folder that exists and can \
         be written",
        parent.display()
    ),
});

error_kind!(NoTempDir => Io);

/// Names the system's folder for temporary files.
const VARIABLE: &str = if cfg!(windows) { "TMP" } else { "TMPDIR" };

/// The variables that make `folder` a compiler's place for temporary files, on any system.
pub(crate) fn variables(folder: &Path) -> [(&'static str, &Path); 3] {
    ["TMPDIR", "TMP", "TEMP"].map(|name| (name, folder))
}

/// A new, private folder in the system's folder for temporary files.
pub(crate) fn folder() -> Result<TempDir, NoTempDir> {
    // An empty variable counts as unset.
    let parent = Some(std::env::temp_dir()).filter(|it| !it.as_os_str().is_empty());
    let parent = parent.unwrap_or_else(|| "/tmp".into());
    folder_in(&parent).map_err(|error| NoTempDir { parent, error })
}

/// A new, private folder in `parent`.
pub(crate) fn folder_in(parent: &Path) -> io::Result<TempDir> {
    let mut builder = Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix(PREFIX).tempdir_in(parent)
}

/// Has `write` fill a new file beside `path`, and then renames it to `path`.
pub(crate) fn write_whole(
    path: &Path,
    write: &dyn Fn(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    // tempfile's own files are private, and other users may share a cache or a bundle.
    let create = |path: &Path| File::create_new(path);
    let mut partial = Builder::new()
        .prefix(PREFIX)
        .make_in(path.with_file_name(""), create)?;
    write(partial.as_file_mut())?;
    Ok(partial.into_temp_path().persist(path)?)
}

#[cfg(test)]
mod tests {
    use std::{fs, io::Write};

    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_no_other() {
        let folder = folder().unwrap();
        let path = folder.path().join("file");
        write_whole(&path, &|file| file.write_all(b"old")).unwrap();
        write_whole(&path, &|file| {
            file.write_all(b"half")
                .and(Err(io::ErrorKind::StorageFull.into()))
        })
        .unwrap_err();
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
