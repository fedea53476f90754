//! `compile_commands.json`, which is replaced only if this command wrote it.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, ErrorKind, IoContext, Result},
    support::temporary,
};

const FILE: &str = "compile_commands.json";

/// Marks a command as ours, since clangd refuses a file with a key that it does not know. Sources can
/// test the macro to hide code that only nvcc takes.
const MARK: &str = "-DCUDAKIT_EDITOR";

/// The command for one source or header.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    directory: String,
    file: String,
    arguments: Vec<String>,
}

impl Entry {
    pub fn new(directory: &Path, file: &Path, flags: &[String]) -> Self {
        let file = file.display().to_string();
        let start = ["clang++", MARK].map(String::from);
        Self {
            directory: directory.display().to_string(),
            arguments: [&start, flags, std::slice::from_ref(&file)].concat(),
            file,
        }
    }
}

/// A place where the file may be written.
pub(super) struct Database(PathBuf);

impl Database {
    /// Fails if `folder` has such a file with any command that is not ours, or a link of that name.
    pub fn claim(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let is_free = match fs::symlink_metadata(&path) {
            Ok(found) => found.is_file() && is_ours(&fs::read(&path).cannot("read", &path)?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => true,
            Err(error) => return Err(error).cannot("read", &path),
        };
        if is_free {
            return Ok(Self(path));
        }
        let message = format!(
            "{} was not written by `cargo cudakit editor`, so it is left as it is. Remove it, or name \
             another folder, as in `--out kernels`: clangd takes the nearest such file above a source",
            path.display()
        );
        Err(Error::new(ErrorKind::Config, message))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn write(&self, entries: &[Entry]) -> Result<()> {
        let folder = self.0.with_file_name("");
        fs::create_dir_all(&folder).cannot("create", &folder)?;
        let write = |file: &mut fs::File| {
            let text = serde_json::to_string_pretty(entries)?;
            writeln!(file, "{text}")
        };
        temporary::write_whole(&self.0, &write).cannot("write", &self.0)
    }
}

fn is_ours(json: &[u8]) -> bool {
    let has_mark = |entry: &Entry| entry.arguments.iter().any(|it| it == MARK);
    serde_json::from_slice::<Vec<Entry>>(json).is_ok_and(|entries| entries.iter().all(has_mark))
}
