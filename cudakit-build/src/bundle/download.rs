//! The files that a prebuilt bundle's folder lacks, from the cache or from `prebuilt-url`.

use std::{
    collections::BTreeMap,
    fmt,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Instant,
};

use cudakit_core::bundle::{BundleErrorKind, StoredFile};

use crate::{
    cache::{Bytes, Cache, Key},
    config::Url,
    error::{Error, ErrorKind, Result},
    fetch::{DownloadError, Fetcher},
    support::{
        progress::{Progress, Task},
        report::Stage,
        sync::Shared,
    },
};

/// The most downloads at once. They wait for the network, and so take none of Cargo's tokens.
const CONNECTIONS: usize = 8;

/// Why a download gave no file.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The server did not give it. The kernels may still be compiled.
    Unavailable(String),
    /// The file does not match the manifest. That is an error even where the kernels could be compiled.
    Wrong(Error),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unavailable(reason) => Self::new(ErrorKind::Fetch, reason),
            Failure::Wrong(error) => error,
        }
    }
}

/// The key survives an upgrade, since `cargo cudakit fetch` may be of another version than the build.
fn key(file: StoredFile) -> Key<Bytes> {
    let claim = format!("{:x} {} {}", file.sha256, file.size, file.name);
    Key::for_any_revision("download", claim)
}

/// The stored bytes of `file`, if it was downloaded before. It was checked then.
pub(crate) fn recall(file: StoredFile, cache: &Cache) -> Option<Vec<u8>> {
    Some(cache.get(&key(file))?.0)
}

/// Downloads `files` from the folder `url`, checks each, and caches it. Returns them by name.
///
/// No download starts after one has failed, so a server that is down costs only one timeout.
pub(crate) fn download(
    files: &[StoredFile],
    url: &Url,
    fetcher: Fetcher,
    progress: &Progress,
) -> Result<BTreeMap<String, Vec<u8>>, Failure> {
    let task = |file: &StoredFile| Task {
        stage: Stage::Download,
        area: file.name.into(),
        target: format!("of {} bytes unpacked", file.size),
    };
    files.iter().for_each(|it| progress.expect(task(it), None));
    let (waiting, outcomes) = (
        Shared::new(files.iter()),
        Shared::<BTreeMap<_, _>>::default(),
    );
    let has_failed = AtomicBool::new(false);
    let next = || waiting.lock().next().filter(|_| !has_failed.load(Relaxed));
    let work = || {
        while let Some(file) = next() {
            let started = Instant::now();
            progress.start(&task(file));
            let outcome = download_one(*file, url.join(file.name), fetcher);
            progress.finish(&task(file), Some(started.elapsed()));
            has_failed.fetch_or(outcome.is_err(), Relaxed);
            outcomes.lock().insert(file.name, outcome);
        }
    };
    thread::scope(|scope| (0..CONNECTIONS.min(files.len())).for_each(|_| _ = scope.spawn(work)));

    let mut outcomes = Vec::from_iter(std::mem::take(&mut *outcomes.lock()));
    // A wrong file is reported before a missing one, which would only lead to a compile.
    outcomes.sort_by_key(|(_, it)| !matches!(it, Err(Failure::Wrong(_))));
    let named = |(name, outcome): (&str, Result<_, _>)| Ok((name.into(), outcome?));
    outcomes.into_iter().map(named).collect()
}

fn download_one(file: StoredFile, url: Url, fetcher: Fetcher) -> Result<Vec<u8>, Failure> {
    let wrong = |reason: &dyn fmt::Display| {
        let message = format!(
            "{url} is not the file that the manifest names: {reason}. If the bundle is yours, upload the \
             file again. CUDAKIT_PREBUILT_URL names another server, and with the value `none` the \
             kernels are compiled"
        );
        Failure::Wrong(Error::new(ErrorKind::Bundle, message))
    };
    let bytes = match fetcher.download(&url, file.stored_limit()) {
        Ok(bytes) => Bytes(file.check_stored(bytes).map_err(|error| match error {
            BundleErrorKind::Damaged { reason, .. } => wrong(&reason),
            other => Failure::Wrong(Error::new(ErrorKind::Io, other)),
        })?),
        Err(error @ DownloadError::TooLarge(_)) => return Err(wrong(&error)),
        Err(DownloadError::Failed(reason)) => {
            return Err(Failure::Unavailable(format!(
                "cannot download {url}: {reason}"
            )));
        }
    };
    fetcher.cache.put(&key(file), &bytes);
    Ok(bytes.0)
}
