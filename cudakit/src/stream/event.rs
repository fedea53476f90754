//! Stream priorities, and events that are not ours alone.

use std::{ops::RangeInclusive, sync::Arc};

use cudakit_core::probe::DriverError;
use cudarc::driver::{CudaContext, sys::CUevent};

use super::DirectQueue;
use crate::{
    device::Gpu,
    driver::{
        Current, Owned, callback, event,
        event::{cuEventRecord, cuStreamWaitEvent},
        stream::*,
    },
    error::Error,
};

impl Gpu {
    /// The priorities that a stream or a launch can have, from the most urgent to the least.
    /// Feature: `control`.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn stream_priorities(&self) -> Result<RangeInclusive<i32>, DriverError> {
        let (_current, mut least, mut greatest) = (self.enter()?, 0, 0);
        // SAFETY: it writes two integers.
        unsafe { cuCtxGetStreamPriorityRange(&mut least, &mut greatest) }?;
        Ok(greatest..=least)
    }

    /// The priority of its stream. Feature: `control`.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn stream_priority(&self) -> Result<i32, DriverError> {
        let (_current, mut priority) = (self.enter()?, 0);
        // SAFETY: the stream is live, and the call writes one integer.
        unsafe { cuStreamGetPriority(self.stream().cu_stream().addr(), &mut priority) }?;
        Ok(priority)
    }
}

/// The handle of the stream of `queue`, which must be of `context`, with that context current.
pub(crate) fn stream_of<'a>(
    queue: &impl DirectQueue,
    context: &'a CudaContext,
) -> Result<(usize, Current<'a>), Error> {
    let stream = queue.target().stream();
    if stream.context().cu_ctx() != context.cu_ctx() {
        return Err(Error::ForeignStream);
    }
    Ok((stream.cu_stream().addr(), Current::enter(context)?))
}

/// An event that another library or process uses too, such as a `cudaEvent_t`. Clones share it.
/// Feature: `control`.
///
/// For an event of your own, use cudarc's.
#[derive(Debug, Clone)]
pub struct SharedEvent {
    pub(crate) handle: usize,
    /// Destroys it, unless it is only borrowed.
    pub(crate) _owner: Option<Arc<Owned>>,
    pub(crate) context: Arc<CudaContext>,
}

impl Drop for SharedEvent {
    fn drop(&mut self) {
        callback::keep_alive(&self.context);
    }
}

impl SharedEvent {
    /// Borrows `event`. Dropping the result leaves it alone.
    ///
    /// # Safety
    /// It must be an event of the context of `gpu`, and live whenever this or a clone is used.
    pub unsafe fn from_raw(gpu: &Gpu, event: CUevent) -> Self {
        Self {
            handle: event.addr(),
            _owner: None,
            context: Arc::clone(gpu.context()),
        }
    }

    /// Records the event on `queue`, after the work that is there now.
    ///
    /// # Errors
    /// `queue` is of another context, or the driver refuses.
    pub fn record(&self, queue: &impl DirectQueue) -> Result<(), Error> {
        let (stream, _current) = stream_of(queue, &self.context)?;
        // SAFETY: both handles are live.
        Ok(unsafe { cuEventRecord(self.handle, stream) }?)
    }

    /// Makes later work on `queue`, of any context, wait for the event's last record.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn wait(&self, queue: &impl DirectQueue) -> Result<(), Error> {
        let (stream, _current) = stream_of(queue, queue.target().stream().context())?;
        // SAFETY: both handles are live.
        Ok(unsafe { cuStreamWaitEvent(stream, self.handle, 0) }?)
    }

    /// Waits on the host for the work before the event's last record.
    ///
    /// # Errors
    /// That work failed.
    pub fn synchronize(&self) -> Result<(), Error> {
        let current = Current::enter(&self.context)?;
        // SAFETY: the handle is live.
        Ok(unsafe { event::synchronize(&current, self.handle) }?)
    }

    /// The driver's handle, which is valid for as long as the event is alive.
    pub fn cu_event(&self) -> CUevent {
        self.handle as CUevent
    }
}
