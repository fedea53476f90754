//! Puts a bundle into a folder that the user named.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use cudakit_core::{
    bundle::{Folder, MANIFEST_FILE},
    hash::ArtifactHash,
    message::error_messages,
};

use crate::{
    error::{Error, ErrorKind, IoContext, Result},
    support::temporary,
};

#[derive(Debug)]
struct NotABundle(PathBuf);

error_messages!(NotABundle {
    Self(path) => ("{} is not a bundle, and is left as it is; name a new or empty folder", path.display()),
});

/// A folder that may be written: a new one, an empty one, or one that holds a bundle.
pub(crate) struct Destination<'a> {
    path: &'a Path,
    /// The files of the bundle that is there now.
    old: Vec<String>,
}

impl<'a> Destination<'a> {
    pub fn claim(path: &'a Path) -> Result<Self> {
        let names: Vec<String> = match fs::read_dir(path) {
            Ok(entries) => entries
                .flatten()
                .map(|it| it.file_name().to_string_lossy().into())
                .collect(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(error).cannot("write a bundle into", path),
        };
        let (old, others): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| is_ours(name));
        // A damaged bundle may be replaced, and so may what a killed command left of a new one.
        let may_write = match others.iter().any(|name| name == MANIFEST_FILE) {
            true => !old.is_empty() || Folder::open(path).is_ok(),
            false => others
                .iter()
                .all(|name| [".gitkeep", ".gitattributes", ".DS_Store"].contains(&name.as_str())),
        };
        match may_write {
            true => Ok(Self { path, old }),
            false => Err(Error::new(ErrorKind::Bundle, NotABundle(path.into()))),
        }
    }

    /// Files are named by content, so the new ones can lie beside the old. The one rename of the
    /// manifest then changes the bundle, and a failure before that leaves the old one whole.
    pub fn write(self, manifest: &str, files: &BTreeMap<String, Vec<u8>>) -> Result<()> {
        fs::create_dir_all(self.path).cannot("create", self.path)?;
        let artifacts = files
            .iter()
            .map(|(name, bytes)| (name.as_str(), bytes.as_slice()));
        for (name, bytes) in artifacts.chain([(MANIFEST_FILE, manifest.as_bytes())]) {
            let path = self.path.join(name);
            temporary::write_whole(&path, &|file| {
                file.write_all(bytes).and_then(|()| file.sync_all())
            })
            .cannot("write", &path)?;
        }
        let mut unused = self
            .old
            .iter()
            .filter(|name| !files.contains_key(*name))
            .map(|name| self.path.join(name));
        unused.try_for_each(|path| fs::remove_file(&path).cannot("remove", &path))
    }
}

/// Whether only we would give a file this name.
fn is_ours(name: &str) -> bool {
    let is_artifact = |(hash, extension): (&str, &str)| {
        hash.parse::<ArtifactHash>().is_ok()
            && ["cubin", "ptx", "host.a"].contains(&extension.trim_end_matches(".zst"))
    };
    name.starts_with(temporary::PREFIX) || name.split_once('.').is_some_and(is_artifact)
}
