//! One build's files in `OUT_DIR`.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use cudakit_core::bundle::MANIFEST_FILE;

use crate::{
    bundle::BuildOutput,
    codegen::library_name,
    error::{IoContext, Result},
    support::env::Env,
};

pub(super) struct OutDir {
    folder: PathBuf,
    /// `cudakit`, or `cudakit-NAME`. `include_kernels!` knows this too.
    stem: String,
}

impl OutDir {
    pub fn new(folder: &Path, name: Option<&str>) -> Self {
        Self {
            folder: folder.into(),
            stem: name.map_or("cudakit".into(), |name| format!("cudakit-{name}")),
        }
    }

    pub fn stem(&self) -> &str {
        &self.stem
    }

    pub fn bundle(&self) -> PathBuf {
        self.folder.join(&self.stem)
    }

    /// The folder in which the linker finds the archive of host code.
    pub fn libraries(&self) -> PathBuf {
        self.sibling("lib")
    }

    /// A path beside the bundle. No build's name has a dot, so no two builds share one.
    pub fn sibling(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.stem))
    }

    /// Writes what differs and removes what is left over. The files are watched like inputs, so
    /// that one that gets damaged is written again.
    pub fn write(&self, output: &BuildOutput, env: &Env) -> Result<()> {
        let bundle = self.bundle();
        clear_except(&bundle, &|name| {
            name == MANIFEST_FILE || output.files.contains_key(name)
        })?;
        let mut library = None;
        if let Some((hash, bytes)) = &output.archive {
            let file = format!("lib{}.a", library_name(*hash));
            clear_except(&self.libraries(), &|name| name == file)?;
            library = Some((self.libraries().join(file), bytes.as_slice()));
        }
        let artifacts = output
            .files
            .iter()
            .map(|(name, bytes)| (bundle.join(name), bytes.as_slice()));
        let texts = [
            (bundle.join(MANIFEST_FILE), &output.manifest),
            (self.sibling("rs"), &output.rust),
        ];
        for (path, bytes) in artifacts
            .chain(library)
            .chain(texts.map(|(path, text)| (path, text.as_bytes())))
        {
            write_if_changed(&path, bytes).cannot("write", &path)?;
            env.watch(&path);
        }
        Ok(())
    }
}

/// Creates `folder`, and removes the files in it that are not wanted.
fn clear_except(folder: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Result<()> {
    fs::create_dir_all(folder).cannot("create", folder)?;
    for entry in fs::read_dir(folder).cannot("read", folder)?.flatten() {
        if !entry.file_name().to_str().is_some_and(is_wanted) {
            fs::remove_file(entry.path()).cannot("remove", entry.path())?;
        }
    }
    Ok(())
}

fn write_if_changed(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    let mut file = File::create(path)?;
    file.write_all(bytes)?;
    backdate(&file)
}

/// Cargo takes whatever is newer than the start of the build script as changed since.
pub(super) fn backdate(file: &File) -> io::Result<()> {
    file.set_modified(SystemTime::now() - Duration::from_secs(24 * 3600))
}
