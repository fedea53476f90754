//! Moves cache entries between machines in one file, which is what a shard of `build --areas` is.
//!
//! A *carrying* cache keeps a copy in memory of each entry that a build reads or writes. The shard's
//! build exports those copies, and the merge imports them and looks there before it looks on disk.

use std::{fs, path::Path};

use super::{Bytes, Cache, Digest, Key, Reader, Record, checksum};
use crate::{
    error::{Error, ErrorKind, IoContext, Result},
    support::sync::Shared,
};

impl Cache {
    /// This cache, but keeping in memory each entry that is read or written from now on.
    pub fn carrying(&self) -> Self {
        Self {
            carried: Some(Shared::default()),
            ..Self::at(self.folder.clone(), self.limit)
        }
    }

    /// Adds an entry for the export alone. It is not written to this machine's cache.
    pub fn put_carried<T: Record>(&self, key: &Key<T>, entry: &T) {
        self.carry(key.digest, &entry.encode());
    }

    /// The entries in memory, as the content of a file that starts with their checksum.
    pub fn export(&self) -> Vec<u8> {
        let mut payload = Vec::new();
        if let Some(carried) = &self.carried {
            for (key, entry) in &*carried.lock() {
                key.write(&mut payload);
                Bytes(entry.clone()).write(&mut payload);
            }
        }
        [seal(&payload).as_ref(), &payload].concat()
    }

    /// Adds the entries that were exported to `path` to those that are kept in memory.
    pub fn import(&self, path: &Path) -> Result<()> {
        let bytes = fs::read(path).cannot("read", path)?;
        let add = || {
            let (stored, rest) = bytes.split_at_checked(size_of::<Digest>())?;
            (seal(rest).as_ref() == stored).then_some(())?;
            let input = &mut Reader { rest, cache: self };
            while !input.rest.is_empty() {
                self.carry(Digest::read(input)?, &Bytes::read(input)?.0);
            }
            Some(())
        };
        add().ok_or_else(|| {
            let message = format!("{} is damaged; build that shard again", path.display());
            Error::new(ErrorKind::Bundle, message)
        })
    }
}

fn seal(payload: &[u8]) -> Digest {
    checksum(Digest::of("carried entries"), payload)
}
