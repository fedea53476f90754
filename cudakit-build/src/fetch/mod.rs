//! Downloads into the cache.
//!
//! They go through the user's own pip, uv, curl and tar, so that the user's proxies and mirrors apply
//! and no HTTP client is compiled for each build script. All that is fetched is known by its hash.

mod archive;
mod curl;
mod headers;
pub(crate) mod offline;
mod wheels;

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

pub(crate) use curl::DownloadError;
pub(crate) use headers::headers_folder;

use cudakit_core::message::error_messages;

use crate::{cache::Cache, error::error_kind, support::env::Env};

/// What a download works with.
#[derive(Clone, Copy)]
pub(crate) struct Fetcher<'a> {
    /// The package's folder, whose settings for Cargo, pip and uv count.
    pub root: &'a Path,
    pub env: &'a Env,
    pub cache: &'a Cache,
    /// What rules out the network, besides Cargo's offline mode.
    pub forbidden_by: Option<&'static str>,
}

/// Why something, such as "CUDA 13.0", is not in the cache.
#[derive(Debug)]
pub(crate) enum FetchError {
    Offline {
        what: String,
        reason: String,
    },
    NoInstaller(String),
    Installer {
        what: String,
        log: String,
    },
    Download {
        what: String,
        url: String,
        error: DownloadError,
    },
    WrongHash {
        what: String,
        url: String,
        found: String,
        expected: String,
    },
    Archive {
        what: String,
        reason: String,
    },
    Io {
        what: String,
        folder: PathBuf,
        error: io::Error,
    },
}

error_messages!(FetchError {
    Self::Offline { what, reason } =>
        "{what} is not in the cache, and {reason} forbids fetching it; \
         build once online, or run `cargo cudakit fetch`",
    Self::NoInstaller(what) =>
        "fetching {what} needs Python with pip, or uv, and neither is on PATH; install one",
    Self::Installer { what, log } =>
        "fetching {what} failed. Check the network and your pip or uv settings.\n{log}",
    Self::Download { what, url, error } => "cannot fetch {what} from {url}: {error}",
    Self::WrongHash { what, url, found, expected } =>
        "{url} has the SHA-256 {found}, and {what} should have {expected}. If you trust the file, \
         correct `sha256` in cudakit.toml",
    Self::Archive { what, reason } => "cannot unpack {what}: {reason}",
    Self::Io { what, folder, error } => (
        "cannot fetch {what} into {}: {error}; set CUDAKIT_CACHE_DIR to a folder that can be written",
        folder.display()
    ),
});

error_kind!(FetchError => Fetch);

/// A lock on one folder of the cache, and a staging folder in which to put its content together. Other
/// builds that want the folder wait until this is dropped.
pub(crate) struct Claim {
    what: String,
    folder: PathBuf,
    /// Where the content is put together, on the same file system.
    staging: PathBuf,
    _lock: File,
}

impl Fetcher<'_> {
    /// What rules out the network, if anything does.
    pub fn offline_reason(&self) -> Option<String> {
        let own = self.forbidden_by.map(String::from);
        own.or_else(|| offline::reason(self.root))
    }

    fn check_online(&self, what: &str) -> Result<(), FetchError> {
        self.offline_reason().map_or(Ok(()), |reason| {
            let what = what.into();
            Err(FetchError::Offline { what, reason })
        })
    }
}

impl Claim {
    /// Waits for any other build that fills `folder`, so check afterwards whether `what` is still
    /// missing. The system releases the lock of a build that is killed, and its files are removed here.
    pub fn new(what: impl Into<String>, folder: &Path) -> Result<Self, FetchError> {
        let (what, name) = (
            what.into(),
            folder.file_name().unwrap_or_default().display(),
        );
        let staging = folder.with_file_name(format!(".{name}.part"));
        let lock = || {
            fs::create_dir_all(folder.with_file_name(""))?;
            let lock = File::create(folder.with_file_name(format!(".{name}.lock")))?;
            lock.lock()?;
            remove(&staging).and_then(|()| fs::create_dir(&staging))?;
            Ok(lock)
        };
        let folder = folder.to_owned();
        match lock() {
            Ok(_lock) => Ok(Self {
                what,
                folder,
                staging,
                _lock,
            }),
            Err(error) => Err(FetchError::Io {
                what,
                folder,
                error,
            }),
        }
    }

    /// Makes `content`, which was fetched for this claim, the claimed folder.
    pub fn complete(&self, content: &Path) -> Result<(), FetchError> {
        self.io(remove(&self.folder).and_then(|()| fs::rename(content, &self.folder)))
    }

    /// Blames a failure to write on the cache's folder.
    pub fn io<T>(&self, result: io::Result<T>) -> Result<T, FetchError> {
        result.map_err(|error| FetchError::Io {
            what: self.what.clone(),
            folder: self.folder.clone(),
            error,
        })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // If this fails, the next claim removes the folder.
        let _ = remove(&self.staging);
    }
}

fn remove(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
