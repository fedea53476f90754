//! Events, by which streams and the host wait for a stream.

use std::{ffi::c_uint, sync::Arc, time::Duration};

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaStream;

use super::{Current, Owned, callback};

entry_points! {
    pub(crate) fn cuEventCreate(event: *mut usize, flags: c_uint);
    pub(crate) fn cuEventDestroy_v2(event: usize);
    pub(crate) fn cuEventRecord(event: usize, stream: usize);
    fn cuEventQuery(event: usize);
    fn cuEventSynchronize(event: usize);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: usize, end: usize);
    pub(crate) fn cuStreamWaitEvent(stream: usize, event: usize, flags: c_uint);
}

constants!(CU_EVENT_DEFAULT = 0, CU_EVENT_DISABLE_TIMING = 2);

/// A `CUevent`. Unlike cudarc's, it leaves the thread's context and cudarc's kept error alone.
#[derive(Debug)]
pub(crate) struct Event(Owned);

impl Event {
    /// An event that stands for the work that is on `stream` now.
    pub(crate) fn after(current: &Current, stream: &CudaStream) -> Result<Self, DriverError> {
        let event = Self::new(current, stream, CU_EVENT_DISABLE_TIMING)?;
        event.record(current, stream)?;
        Ok(event)
    }

    /// An event for `stream` that will note the device's time when it is reached.
    pub(crate) fn timed(current: &Current, stream: &CudaStream) -> Result<Self, DriverError> {
        Self::new(current, stream, CU_EVENT_DEFAULT)
    }

    fn new(_: &Current, stream: &CudaStream, flags: c_uint) -> Result<Self, DriverError> {
        let mut handle = 0;
        // SAFETY: it writes one handle.
        unsafe { cuEventCreate(&mut handle, flags) }?;
        // SAFETY: the event is new, and waits that are enqueued outlive it.
        Ok(Self(unsafe {
            Owned::new(stream.context(), handle, cuEventDestroy_v2)
        }))
    }

    /// Waits for this event, and gives the time since `start`. Both are [timed](Self::timed).
    pub(crate) fn since(&self, current: &Current, start: &Self) -> Result<Duration, DriverError> {
        self.synchronize(current)?;
        let mut milliseconds = 0.0;
        // SAFETY: both handles are live, and the call writes one float.
        unsafe { cuEventElapsedTime(&mut milliseconds, start.0.get(), self.0.get()) }?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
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

    pub(crate) fn record(&self, _: &Current, stream: &CudaStream) -> Result<(), DriverError> {
        // SAFETY: both handles are live.
        unsafe { cuEventRecord(self.0.get(), stream.cu_stream().addr()) }
    }

    /// Makes later work on `stream` wait for the event, as `cuStreamWaitEvent` does.
    pub(crate) fn block_stream(&self, _: &Current, stream: &CudaStream) -> Result<(), DriverError> {
        // SAFETY: both handles are live.
        unsafe { cuStreamWaitEvent(stream.cu_stream().addr(), self.0.get(), 0) }
    }

    pub(crate) fn is_done(&self, current: &Current) -> Result<bool, DriverError> {
        // SAFETY: the handle is live.
        unsafe { is_done(current, self.0.get()) }
    }

    pub(crate) fn synchronize(&self, current: &Current) -> Result<(), DriverError> {
        // SAFETY: the handle is live.
        unsafe { synchronize(current, self.0.get()) }
    }
}

/// # Safety
/// `event` must be live.
unsafe fn is_done(_: &Current, event: usize) -> Result<bool, DriverError> {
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
pub(crate) unsafe fn synchronize(current: &Current, event: usize) -> Result<(), DriverError> {
    match callback::is_running() {
        // SAFETY: the caller vouches for the handle.
        true => callback::poll("cuEventSynchronize", || unsafe { is_done(current, event) }),
        // SAFETY: the caller vouches for the handle.
        false => unsafe { cuEventSynchronize(event) },
    }
}
