//! Threads that share the host's part of one copy.

use std::{panic, sync::LazyLock, thread};

use crate::driver::callback;

/// `wanted`, or the number of cores if that is less. A callback gets one, since the calls of its
/// helpers would not count as its own.
pub(super) fn up_to(wanted: usize) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

    wanted.min(if callback::is_running() { 1 } else { *CORES })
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
