//! Keeps the cache within its limit.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::Cache;
use crate::support::temporary;

/// A temporary file this old was left by a build that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// How much the cache holds.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Size {
    pub entries: usize,
    pub bytes: u64,
}

impl Cache {
    /// Removes the entries that were used longest ago until at most `limit` bytes are left, and
    /// returns what is left. A build that loses an entry to this just misses it.
    pub fn prune(&self, limit: u64) -> Size {
        let mut entries = self.list();
        let mut left = Size {
            entries: entries.len(),
            bytes: entries.iter().map(|it| it.1).sum(),
        };
        entries.sort_unstable_by_key(|entry| entry.0);
        for (_, bytes, path) in entries {
            if left.bytes <= limit {
                break;
            }
            // Another build may be removing the same ones.
            if fs::remove_file(&path).is_ok() || !path.exists() {
                left.entries -= 1;
                left.bytes -= bytes;
            }
        }
        left
    }

    /// Each entry's last use, size and path. Files that the cache did not write are left alone.
    fn list(&self) -> Vec<(SystemTime, u64, PathBuf)> {
        let children = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        let mut entries = Vec::new();
        for file in children(&self.entries()).flat_map(|folder| children(&folder.path())) {
            let Ok((Ok(used), bytes)) = file.metadata().map(|it| (it.modified(), it.len())) else {
                continue;
            };
            let name = file.file_name();
            if name.len() == 62 {
                entries.push((used, bytes, file.path()));
            } else if name
                .as_encoded_bytes()
                .starts_with(temporary::PREFIX.as_bytes())
                && used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)
            {
                let _ = fs::remove_file(file.path());
            }
        }
        entries
    }
}
