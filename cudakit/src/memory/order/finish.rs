//! Waiting for an object's uses, and freeing it after the last one.

use std::{
    mem,
    sync::{Arc, Weak},
};

use cudakit_core::probe::DriverError;
use cudarc::driver::{CudaContext, CudaStream};

use super::{Access, Order, StreamRef, UseList};
use crate::{
    driver::{Current, Event, callback, reclaim, wait_before_free},
    util::lock,
};

impl Order {
    /// Waits until every use so far has finished.
    pub(crate) fn wait_on_host(&self) -> Result<(), DriverError> {
        let current = Current::enter(&self.context)?;
        // The list of uses must not stay locked: a callback that we wait for may use the object.
        let uses = callback::lock_or_refuse(&self.uses, "cuStreamSynchronize")?.clone();
        let streams = uses.users.iter().flat_map(|user| &user.stream);
        streams.for_each(callback::keep_alive);
        let displaced = uses.displaced_streams(&current, &self.context)?;
        let mut users = uses.users.iter();
        users.try_for_each(|user| match (&user.event, &user.stream) {
            (Some(event), _) => event.synchronize(&current),
            (None, Some(stream)) => current.synchronize_stream(stream),
            (None, None) => Ok(()),
        })?;
        displaced
            .iter()
            .try_for_each(|stream| current.synchronize_stream(stream))
    }

    /// Waits on the host where a failure cannot be reported. Returns whether the uses are over.
    #[must_use]
    pub(super) fn finish(&self) -> bool {
        wait_before_free(|| self.wait_on_host())
    }

    /// Moves the uses out, for a destructor that may have to finish later.
    pub(crate) fn take(&mut self) -> Self {
        mem::replace(self, Self::new(&self.context))
    }

    /// A copy of the uses so far, to wait for while the object lives on.
    #[cfg(feature = "texture")]
    pub(crate) fn snapshot(&self) -> Self {
        let copy = Self::new(&self.context);
        lock(&copy.uses).clone_from(&lock(&self.uses));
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
        let has_lost_stream = lock(&self.uses).has_lost_stream();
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
        let mut uses = lock(&self.uses);
        let displaced = uses.displaced_streams(current, &self.context)?;
        let mut streams = uses.users.iter().flat_map(|user| &user.stream);
        let last = Arc::clone(streams.next_back().unwrap_or(home));
        uses.wait(current, StreamRef::Shared(&last), Access::Write)?;
        for displaced in displaced.into_iter().filter(|it| *it != last) {
            Event::after(current, &displaced)?.block_stream(current, &last)?;
        }
        Ok(last)
    }
}

impl UseList {
    /// Whether a displaced stream is gone, so that only a wait for the context covers its work.
    fn has_lost_stream(&self) -> bool {
        self.has_lost_displaced || self.displaced.iter().any(|it| it.strong_count() == 0)
    }

    /// The displaced streams that still exist. If any is gone, the host waits for the context.
    fn displaced_streams(
        &self,
        current: &Current,
        context: &CudaContext,
    ) -> Result<Vec<Arc<CudaStream>>, DriverError> {
        let left = Vec::from_iter(self.displaced.iter().flat_map(Weak::upgrade));
        left.iter().for_each(callback::keep_alive);
        if self.has_lost_displaced || left.len() != self.displaced.len() {
            reclaim::drain_context(current, context)?;
        }
        Ok(left)
    }
}
