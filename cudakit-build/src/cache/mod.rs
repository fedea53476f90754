//! The store of results that all builds on a machine share.
//!
//! An entry is a file named by its key, written under another name and then renamed, with a
//! checksum that covers the key too. Whatever cannot be read is a miss and whatever cannot be
//! written is skipped, so the cache changes how long a build takes and nothing else.

#[cfg(feature = "cli")]
mod carried;
mod digest;
mod evict;
mod files;
mod key;
mod record;
mod running;

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{Read, Write},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, SystemTime},
};

pub(crate) use digest::Digest;
pub(crate) use files::{FileHashes, FileState};
pub(crate) use key::Key;
pub(crate) use record::{Bytes, Reader, Record, record};
pub(crate) use running::RunningBuild;

use crate::{
    config,
    error::Result,
    support::{env::Env, sync::Shared, temporary},
};

const DEFAULT_LIMIT: u64 = 5 << 30;
/// Use is recorded this coarsely, to keep hits free of writes.
const USE_GRAIN: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(crate) struct Cache {
    pub folder: PathBuf,
    /// In bytes.
    pub limit: u64,
    has_grown: AtomicBool,
    /// Entries in memory, on their way to or from another machine.
    carried: Option<Shared<BTreeMap<Digest, Vec<u8>>>>,
}

impl Cache {
    /// The cache that the variables name. A relative path starts in `root`. Where the user has
    /// no cache folder at all, `fallback` serves.
    pub fn open(root: &Path, fallback: &Path) -> Result<Self> {
        let folder = match Env::untracked("CUDAKIT_CACHE_DIR") {
            Some(folder) => root.join(folder),
            None => user_cache_folder()
                .unwrap_or_else(|| fallback.into())
                .join("cudakit"),
        };
        let limit = config::size_variable("CUDAKIT_CACHE_SIZE")?;
        Ok(Self::at(folder, limit.unwrap_or(DEFAULT_LIMIT)))
    }

    pub fn at(folder: PathBuf, limit: u64) -> Self {
        Self {
            folder,
            limit,
            has_grown: AtomicBool::new(false),
            carried: None,
        }
    }

    /// Where fetched toolkits live. They do not count towards the limit.
    pub fn toolkits(&self) -> PathBuf {
        self.folder.join("toolkits")
    }

    /// Where the libraries of `[headers]` live. They do not count either.
    pub fn headers(&self) -> PathBuf {
        self.folder.join("headers")
    }

    fn entries(&self) -> PathBuf {
        self.folder.join("entries")
    }

    fn path(&self, key: Digest) -> PathBuf {
        let name = key.to_string();
        self.entries().join(&name[..2]).join(&name[2..])
    }

    pub fn get<T: Record>(&self, key: &Key<T>) -> Option<T> {
        let carried = self.carried.as_ref();
        let carried = carried.and_then(|it| it.lock().get(&key.digest).cloned());
        let payload = carried.or_else(|| {
            self.read(key.digest)
                .inspect(|it| self.carry(key.digest, it))
        })?;
        self.decode(&payload)
    }

    /// Reads a value from its stored bytes.
    pub fn decode<T: Record>(&self, rest: &[u8]) -> Option<T> {
        T::read(&mut Reader { rest, cache: self })
    }

    /// Whether there is an entry for `key`, which may yet prove damaged.
    pub fn has<T>(&self, key: &Key<T>) -> bool {
        self.path(key.digest).exists()
    }

    pub fn put<T: Record>(&self, key: &Key<T>, entry: &T) {
        let payload = entry.encode();
        self.carry(key.digest, &payload);
        self.write(key.digest, &payload);
    }

    fn carry(&self, key: Digest, payload: &[u8]) {
        if let Some(carried) = &self.carried {
            carried.lock().insert(key, payload.into());
        }
    }

    /// Makes `key` a miss.
    pub fn remove<T>(&self, key: &Key<T>) {
        self.carried
            .iter()
            .for_each(|it| _ = it.lock().remove(&key.digest));
        let _ = fs::remove_file(self.path(key.digest));
    }

    fn read(&self, key: Digest) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(key)).ok()?;
        let (mut stored, mut payload) = ([0; 32], Vec::new());
        file.read_exact(&mut stored).ok()?;
        file.read_to_end(&mut payload).ok()?;
        if checksum(key, &payload).as_ref() != stored {
            return None;
        }
        let modified = file.metadata().and_then(|metadata| metadata.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > USE_GRAIN)) {
            // Setting the time takes a writable handle on Windows. An entry that keeps its old
            // time is evicted sooner, no more.
            let writable = File::options().write(true).open(self.path(key));
            let _ = writable.and_then(|file| file.set_modified(SystemTime::now()));
        }
        Some(payload)
    }

    fn write(&self, key: Digest, payload: &[u8]) {
        let write = |file: &mut File| {
            file.write_all(checksum(key, payload).as_ref())?;
            file.write_all(payload)
        };
        let path = self.path(key);
        self.has_grown.store(true, Relaxed);
        let _ = fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| temporary::write_whole(&path, &write));
    }

    /// Evicts what was used longest ago, if this build added anything and the cache is too large.
    pub fn enforce_limit(&self) {
        if self.has_grown.swap(false, Relaxed) {
            self.prune(self.limit);
        }
    }
}

fn checksum(key: Digest, payload: &[u8]) -> Digest {
    blake3::Hasher::new()
        .update(key.as_ref())
        .update(payload)
        .finalize()
        .into()
}

fn user_cache_folder() -> Option<PathBuf> {
    let absolute = |name| {
        Env::untracked(name)
            .map(PathBuf::from)
            .filter(|it| it.is_absolute())
    };
    match cfg!(windows) {
        true => absolute("LOCALAPPDATA"),
        false => absolute("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_that_is_cut_changed_or_misplaced_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().into(), u64::MAX);
        let (key, other) = (Digest::of("key"), Digest::of("other"));
        cache.write(key, b"the first entry");
        cache.write(other, b"another entry");
        assert_eq!(cache.read(key).unwrap(), b"the first entry");

        let whole = fs::read(cache.path(key)).unwrap();
        let mut changed = whole.clone();
        changed[40] ^= 1;
        let misplaced = fs::read(cache.path(other)).unwrap();
        for bytes in [&[][..], &whole[..whole.len() - 1], &changed, &misplaced] {
            fs::write(cache.path(key), bytes).unwrap();
            assert_eq!(cache.read(key), None);
        }
    }

    #[test]
    fn eviction_takes_what_was_used_longest_ago() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().into(), 2500);
        let keys = ["oldest but used", "old", "new"].map(Digest::of);
        for (key, hours) in keys.into_iter().zip([3, 2, 1]) {
            cache.write(key, &[0; 1000]);
            let file = File::options().write(true).open(cache.path(key)).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600))
                .unwrap();
        }
        let stranger = cache.path(keys[0]).with_file_name("notes.txt");
        fs::write(&stranger, [0; 5000]).unwrap();

        cache.read(keys[0]).unwrap();
        cache.enforce_limit();
        assert_eq!(
            keys.map(|key| cache.path(key).exists()),
            [true, false, true]
        );
        assert!(stranger.exists());
    }
}
