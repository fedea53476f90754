//! Waiting for an object's uses, and freeing it after the last one.

use std::{
    mem,
    sync::{Arc, Weak},
};

use cudakit_core::probe::DriverError;
use cudarc::driver::{CudaContext, CudaStream};

use super::{Access, Lane, Ledger, Order};
use crate::{
    driver::{Current, Event, callback, insist, reclaim},
    util::lock,
};

impl Order {
    /// Waits until every use so far has finished.
    pub(crate) fn wait_on_host(&self) -> Result<(), DriverError> {
        let current = Current::enter(&self.context)?;
        // The ledger must not stay locked: a callback that we wait for may use the object.
        let ledger = lock(&self.ledger).clone();
        let former = ledger.former_streams(&current, &self.context)?;
        let mut users = ledger.users.iter();
        users.try_for_each(|user| match (&user.mark, &user.stream) {
            (Some(mark), _) => mark.synchronize(&current),
            (None, Some(stream)) => current.synchronize_stream(stream),
            (None, None) => Ok(()),
        })?;
        former
            .iter()
            .try_for_each(|stream| current.synchronize_stream(stream))
    }

    /// The same, where a failure cannot be reported. Returns whether the uses are over.
    #[must_use]
    pub(super) fn finish(&self) -> bool {
        insist(|| self.wait_on_host())
    }

    /// Moves the uses out, for a destructor that may have to finish later.
    pub(crate) fn take(&mut self) -> Self {
        mem::replace(self, Self::new(&self.context))
    }

    /// A copy of the uses so far, to wait for while the object lives on.
    #[cfg(feature = "texture")]
    pub(crate) fn snapshot(&self) -> Self {
        let copy = Self::new(&self.context);
        lock(&copy.ledger).clone_from(&lock(&self.ledger));
        copy
    }

    /// Forgets the uses. That can destroy their streams, which a callback must not do.
    pub(crate) fn discard(self) {
        callback::outside(move || drop(self));
    }

    /// Waits on the host for every use, and drops `object`. Where a callback or a capture forbids
    /// the wait, both happen later.
    pub(crate) fn drop_after_uses(self, object: impl Send + 'static) {
        callback::outside(move || match self.finish() {
            true => drop(object),
            false => self.retry_later(move |_| drop(object)),
        });
    }

    /// Calls `free` with a stream whose next work comes after every use: that of a user, or else
    /// `home`. Where a callback or a capture is in the way, that happens later.
    pub(crate) fn free_after_uses(
        self,
        home: Arc<CudaStream>,
        free: impl FnOnce(&Current, Arc<CudaStream>) + Send + 'static,
    ) {
        reclaim::release(&Arc::clone(&self.context), move |current| {
            match self.join_users(current, &home) {
                Ok(last) => free(current, last),
                Err(_) if self.finish() => free(current, home),
                Err(_) => self.retry_later(move |current| free(current, home)),
            }
        });
    }

    /// Calls `free` once the context is idle, after a wait for the uses was refused.
    fn retry_later(&self, free: impl FnOnce(&Current) + Send + 'static) {
        let has_lost_stream = lock(&self.ledger).has_lost_stream();
        match has_lost_stream {
            // That needs a wait for the context, which our own captures forbid until they close.
            true => reclaim::when_idle(&self.context, free),
            false => reclaim::park(&self.context, free),
        }
    }

    fn join_users(
        &self,
        current: &Current,
        home: &Arc<CudaStream>,
    ) -> Result<Arc<CudaStream>, DriverError> {
        let mut ledger = lock(&self.ledger);
        let former = ledger.former_streams(current, &self.context)?;
        let mut streams = ledger.users.iter().flat_map(|user| &user.stream);
        let last = Arc::clone(streams.next_back().unwrap_or(home));
        ledger.wait(current, Lane::Counted(&last), Access::Write)?;
        for former in former.into_iter().filter(|it| *it != last) {
            Event::after(current, &former)?.precede(current, &last)?;
        }
        Ok(last)
    }
}

impl Ledger {
    /// Whether a former stream is gone, so that only the whole context stands for its work.
    fn has_lost_stream(&self) -> bool {
        self.has_lost_former || self.former.iter().any(|it| it.strong_count() == 0)
    }

    /// The former streams that are left. For those that are gone, it waits on the host.
    fn former_streams(
        &self,
        current: &Current,
        context: &CudaContext,
    ) -> Result<Vec<Arc<CudaStream>>, DriverError> {
        let left = Vec::from_iter(self.former.iter().flat_map(Weak::upgrade));
        if self.has_lost_former || left.len() != self.former.len() {
            reclaim::drain_context(current, context)?;
        }
        Ok(left)
    }
}
