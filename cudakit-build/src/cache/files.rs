//! What the files that a build depends on hold.

use std::{
    ffi::OsString,
    fs::{self, File, Metadata},
    io,
    path::Path,
    thread,
    time::{Duration, SystemTime},
};

use super::{Cache, Digest, Key};
use crate::support::sync::Memo;

/// How far a file's timestamp can lag behind the clock: the kernel stamps with a coarse one.
const CLOCK_LAG: Duration = Duration::from_millis(20);

/// What is at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum FileState {
    Missing,
    Folder,
    File(Digest),
}

/// One build's view of the file system. Each path is read once.
#[derive(Debug)]
pub(crate) struct FileHashes {
    opened: SystemTime,
    states: Memo<OsString, FileState>,
}

impl FileHashes {
    pub fn new() -> Self {
        Self {
            opened: SystemTime::now(),
            states: Memo::default(),
        }
    }

    /// What is at `path`. A file is known by its content, never by its date.
    pub fn state(&self, path: &Path) -> FileState {
        self.states.get(path.into(), || match fs::metadata(path) {
            Ok(metadata) if metadata.is_file() => {
                hash_file(path).map_or(FileState::Missing, FileState::File)
            }
            Ok(_) => FileState::Folder,
            Err(_) => FileState::Missing,
        })
    }

    /// Like [`state`](Self::state), for a compiler, which is too large to read in every build. Its hash is cached
    /// under its inode and change time, which no copy or `touch` can forge.
    pub fn tool_state(&self, path: &Path, cache: &Cache) -> FileState {
        let Ok(metadata) = fs::metadata(path) else {
            return FileState::Missing;
        };
        let stamp = (metadata.len(), inode(&metadata), changed(&metadata));
        let key = Key::new("tool", (path.as_os_str(), stamp));
        if let Some(digest) = cache.get(&key) {
            return FileState::File(digest);
        }
        self.wait_for_clock();
        let state = self.state(path);
        if let FileState::File(digest) = state
            && self.is_settled(path)
        {
            cache.put(&key, &digest);
        }
        state
    }

    /// Waits until any further edit is sure to be stamped later than this view was opened.
    /// Whoever relies on [`is_settled`](Self::is_settled) calls this before reading.
    pub fn wait_for_clock(&self) {
        thread::sleep(CLOCK_LAG.saturating_sub(self.opened.elapsed().unwrap_or_default()));
    }

    /// Whether the file is known to have changed since this view was opened.
    pub fn has_changed(&self, path: &Path) -> bool {
        let changed = fs::metadata(path).ok().as_ref().and_then(changed);
        // A time that is yet to come only shows that a file server's clock is ahead.
        changed.is_some_and(|time| self.opened < time && time <= SystemTime::now())
    }

    /// Whether the file has not changed since this view was opened, so that a compiler read
    /// the same bytes as we did.
    pub fn is_settled(&self, path: &Path) -> bool {
        let Some(changed) = fs::metadata(path).ok().as_ref().and_then(changed) else {
            return false;
        };
        // Some file systems round down to one or two seconds.
        let whole = changed
            .duration_since(SystemTime::UNIX_EPOCH)
            .is_ok_and(|it| it.subsec_nanos() == 0);
        changed + Duration::from_secs(if whole { 2 } else { 0 }) <= self.opened
    }
}

fn hash_file(path: &Path) -> io::Result<Digest> {
    Ok(blake3::Hasher::new()
        .update_reader(File::open(path)?)?
        .finalize()
        .into())
}

#[cfg(unix)]
fn changed(metadata: &Metadata) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    let since_epoch = Duration::new(
        metadata.ctime().try_into().ok()?,
        metadata.ctime_nsec() as u32,
    );
    SystemTime::UNIX_EPOCH.checked_add(since_epoch)
}

#[cfg(not(unix))]
fn changed(metadata: &Metadata) -> Option<SystemTime> {
    metadata.modified().ok().max(metadata.created().ok())
}

#[cfg(unix)]
fn inode(metadata: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(metadata)
}

#[cfg(not(unix))]
fn inode(_: &Metadata) -> u64 {
    0
}
