//! Counting the callbacks that may run, and running one.

use std::sync::atomic::Ordering;

use super::{IS_RUNNING, PENDING, POSTPONED};

/// Counts as one callback that may run, until it is dropped.
pub(crate) struct Pending(());

impl Pending {
    pub(crate) fn new() -> Self {
        PENDING.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        PENDING.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Runs `callback`, then `resume_stream`, and then the work of the destructors that the callback
/// ran.
pub(crate) fn run(callback: impl FnOnce(), resume_stream: impl FnOnce()) {
    let pending = Pending::new();
    IS_RUNNING.set(true);
    callback();
    IS_RUNNING.set(false);
    drop(pending);
    resume_stream();
    POSTPONED.take().into_iter().for_each(|work| work());
}
