//! A graph as text.

use std::{
    env,
    ffi::CString,
    fs,
    fs::DirBuilder,
    hash::{BuildHasher, RandomState},
    io,
    path::PathBuf,
};

use super::Graph;
use crate::{driver::context::Current, error::Error, sync::lock};

impl Graph {
    /// The graph in Graphviz's DOT language, with each node's parameters.
    ///
    /// # Errors
    /// The driver refuses, or the temporary file that it writes to cannot be made.
    pub fn to_dot(&self) -> Result<String, Error> {
        let failed = |error| Error::Io {
            action: format!("print a graph to a file in {}", env::temp_dir().display()),
            error,
        };
        let folder = Scratch::new().map_err(failed)?;
        let file = folder.0.join("graph.dot");
        let name = CString::new(file.as_os_str().as_encoded_bytes());
        let name = name.map_err(|error| failed(error.into()))?;
        let current = Current::enter(self.gpu.context())?;
        lock(&self.handles).raw.write_dot(&current, &name)?;
        fs::read_to_string(file).map_err(failed)
    }
}

/// A new folder that only this user can enter, until it is dropped.
struct Scratch(PathBuf);

impl Scratch {
    fn new() -> io::Result<Self> {
        let name = format!("cudakit-{:016x}", RandomState::new().hash_one(()));
        let (path, builder) = (env::temp_dir().join(name), &mut DirBuilder::new());
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
        builder.create(&path).map(|()| Self(path))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
