//! Threads that share the host's part of one copy.

use std::{panic, sync::LazyLock, thread};

/// How many threads should copy `bytes`, with at least `share` for each. It is from 1 to `most`.
pub(super) fn count(bytes: usize, share: usize, most: usize) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

    match bytes / share {
        ..2 => 1,
        shares => shares.min(most).min(*CORES),
    }
}

/// Does this thread's own `work`, waits for `helpers`, and returns the first failure.
pub(super) fn finish<E>(
    work: impl FnOnce() -> Result<(), E>,
    helpers: Vec<thread::ScopedJoinHandle<Result<(), E>>>,
) -> Result<(), E> {
    helpers.into_iter().fold(work(), |all, helper| {
        all.and(helper.join().unwrap_or_else(|it| panic::resume_unwind(it)))
    })
}
