//! The builds that are running, as each tells `cargo cudakit watch`.
//!
//! A build holds the lock of one file, and keeps its status in another beside it. The system releases
//! the lock of a build that is killed, which is how its files are known to be left over.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use tempfile::NamedTempFile;

use super::{Cache, Record, record};
use crate::support::{
    progress::{Running, Status},
    temporary,
};

/// Another version of cudakit may read these files, so a new layout needs a new extension.
const EXTENSION: &str = "status-1";

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(serde::Serialize))]
pub(crate) struct RunningBuild {
    pub package: String,
    pub root: PathBuf,
    pub seconds: usize,
    #[cfg_attr(feature = "cli", serde(flatten))]
    pub status: Status,
}

record!(RunningBuild: package, root, seconds, status);
record!(Status: phase, done, total, seconds_left, running);
record!(Running: area, stage, target, seconds);

/// The files that list one build as running. They are removed when this is dropped.
pub(crate) struct StatusFile(NamedTempFile);

impl Cache {
    fn running_folder(&self) -> PathBuf {
        self.folder.join("running")
    }

    pub fn status_file(&self) -> io::Result<StatusFile> {
        // Listing the builds removes the files of killed ones, which would pile up if nobody ran
        // `watch`.
        self.running();
        let folder = self.running_folder();
        fs::create_dir_all(&folder)?;
        let lock = tempfile::Builder::new()
            .prefix("build-")
            .tempfile_in(folder)?;
        lock.as_file().lock()?;
        Ok(StatusFile(lock))
    }

    /// The builds that are using this cache, the oldest first.
    pub fn running(&self) -> Vec<RunningBuild> {
        let read = |path: PathBuf| {
            let lock = path.with_extension("");
            match fs::File::open(&lock).map(|it| it.try_lock_shared().is_ok()) {
                Ok(false) => {}
                Err(error) if error.kind() != io::ErrorKind::NotFound => return None,
                _ => {
                    let _ = fs::remove_file(&path).and(fs::remove_file(lock));
                    return None;
                }
            }
            self.decode::<RunningBuild>(&fs::read(path).ok()?)
        };
        let entries = fs::read_dir(self.running_folder()).into_iter().flatten();
        let paths = entries.flatten().map(|it| it.path());
        let statuses = paths.filter(|path| path.extension().is_some_and(|it| it == EXTENSION));
        let mut builds = Vec::from_iter(statuses.filter_map(read));
        builds.sort_by_key(|it| std::cmp::Reverse(it.seconds));
        builds
    }
}

impl StatusFile {
    fn path(&self) -> PathBuf {
        self.0.path().with_extension(EXTENSION)
    }

    /// Replaces the status. If that fails, the previous one stays.
    pub fn update(&self, build: &RunningBuild) {
        let _ = temporary::write_whole(&self.path(), &|file| file.write_all(&build.encode()));
    }
}

impl Drop for StatusFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.path());
    }
}
