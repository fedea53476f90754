//! Events, by which streams and the host wait for a stream.

use std::{
    ffi::{c_uint, c_void},
    ptr,
    sync::Arc,
};

use cudakit_core::probe::DriverError;
use cudarc::driver::{CudaContext, CudaStream};

use super::{callback, context::Current, reclaim};

entry_points! {
    fn cuEventCreate(event: *mut *mut c_void, flags: c_uint);
    fn cuEventDestroy_v2(event: *mut c_void);
    fn cuEventRecord(event: *mut c_void, stream: *mut c_void);
    fn cuEventQuery(event: *mut c_void);
    fn cuEventSynchronize(event: *mut c_void);
    fn cuStreamWaitEvent(stream: *mut c_void, event: *mut c_void, flags: c_uint);
}

const DISABLE_TIMING: c_uint = 2;

/// A `CUevent`. Unlike cudarc's, it leaves the thread's context and cudarc's kept error alone.
#[derive(Debug)]
pub(crate) struct Event {
    handle: *mut c_void,
    context: Arc<CudaContext>,
}

// SAFETY: the driver lets any thread use an event.
unsafe impl Send for Event {}
// SAFETY: the driver's calls on one event are thread-safe.
unsafe impl Sync for Event {}

impl Event {
    /// An event that stands for the work that is on `stream` now.
    pub(crate) fn after(current: &Current, stream: &CudaStream) -> Result<Self, DriverError> {
        let mut handle = ptr::null_mut();
        // SAFETY: it writes one handle.
        unsafe { cuEventCreate(&mut handle, DISABLE_TIMING) }?;
        let context = Arc::clone(stream.context());
        let event = Self { handle, context };
        event.record(current, stream)?;
        Ok(event)
    }

    /// Makes the event in `slot` stand for the work that is on `stream` now. An event that is shared
    /// or absent is replaced by a new one. After a failure the slot is empty.
    pub(crate) fn renew(
        slot: &mut Option<Arc<Self>>,
        current: &Current,
        stream: &CudaStream,
    ) -> Result<(), DriverError> {
        *slot = Some(match slot.take().filter(|it| Arc::strong_count(it) == 1) {
            Some(event) => event.record(current, stream).map(|()| event)?,
            None => Arc::new(Self::after(current, stream)?),
        });
        Ok(())
    }

    fn record(&self, _: &Current, stream: &CudaStream) -> Result<(), DriverError> {
        // SAFETY: both handles are live.
        unsafe { cuEventRecord(self.handle, stream.cu_stream().cast()) }
    }

    /// Makes later work on `stream` wait for the event.
    pub(crate) fn precede(&self, _: &Current, stream: &CudaStream) -> Result<(), DriverError> {
        // SAFETY: both handles are live.
        unsafe { cuStreamWaitEvent(stream.cu_stream().cast(), self.handle, 0) }
    }

    pub(crate) fn is_done(&self, current: &Current) -> Result<bool, DriverError> {
        // SAFETY: the handle is live.
        unsafe { is_done(current, self.handle) }
    }

    pub(crate) fn synchronize(&self, current: &Current) -> Result<(), DriverError> {
        // SAFETY: the handle is live.
        unsafe { synchronize(current, self.handle) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let handle = self.handle;
        reclaim::release(&self.context, move |_| {
            // SAFETY: nothing uses the handle after this, and waits that are enqueued outlive it.
            let _ = unsafe { cuEventDestroy_v2(handle) };
        });
    }
}

/// # Safety
/// `event` must be live.
unsafe fn is_done(_: &Current, event: *mut c_void) -> Result<bool, DriverError> {
    // SAFETY: the caller vouches for the handle.
    match unsafe { cuEventQuery(event) } {
        Err(error) if error.code() == Some(super::code::NOT_READY) => Ok(false),
        other => other.map(|()| true),
    }
}

/// Waits for `event`. In a callback it can give up while the event is pending.
///
/// # Safety
/// `event` must be live.
pub(crate) unsafe fn synchronize(current: &Current, event: *mut c_void) -> Result<(), DriverError> {
    match callback::is_running() {
        // SAFETY: the caller vouches for the handle.
        true => callback::poll("cuEventSynchronize", || unsafe { is_done(current, event) }),
        // SAFETY: the same.
        false => unsafe { cuEventSynchronize(event) },
    }
}
