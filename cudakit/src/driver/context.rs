//! Making a context current for the length of a call.

use std::{
    ffi::{c_int, c_uint, c_void},
    marker::PhantomData,
    ops::Deref,
    ptr,
    sync::Arc,
};

use cudakit_core::probe::{DriverError, require};
use cudarc::driver::{CudaContext, CudaStream};

use super::{
    Event, callback, capture::CU_STREAM_CAPTURE_MODE_RELAXED, code, cudarc_error, device::Device,
};

entry_points! {
    fn cuCtxGetCurrent(context: *mut *mut c_void);
    fn cuCtxSetCurrent(context: *mut c_void);
    fn cuCtxPushCurrent_v2(context: *mut c_void);
    fn cuCtxPopCurrent_v2(context: *mut *mut c_void);
    fn cuCtxSynchronize();
    fn cuDevicePrimaryCtxRetain(context: *mut *mut c_void, device: c_int);
    fn cuDevicePrimaryCtxRelease_v2(device: c_int);
    fn cuStreamSynchronize(stream: *mut c_void);
    fn cuThreadExchangeStreamCaptureMode(mode: *mut c_uint);
}

/// Checks for the functions that cudarc calls on our behalf, since it panics without one.
pub(crate) fn preflight() -> Result<(), DriverError> {
    require(&[
        "cuCtxGetCurrent",
        "cuCtxSetCurrent",
        "cuDevicePrimaryCtxRelease_v2",
        "cuDevicePrimaryCtxRetain",
        "cuEventCreate",
        "cuEventDestroy_v2",
        "cuEventRecord",
        "cuStreamWaitEvent",
    ])
}

/// Retains the primary context of a device of a started driver.
pub(crate) fn primary(ordinal: usize) -> Result<Arc<CudaContext>, DriverError> {
    let retain = || {
        CudaContext::new(ordinal).map_err(|error| cudarc_error("cuDevicePrimaryCtxRetain", error))
    };
    if current()?.is_null() {
        return retain();
    }
    // cudarc would put the new context in the place of the current one, so we enter it first.
    let (Device(device), mut handle) = (Device::get(ordinal)?, ptr::null_mut());
    // SAFETY: it writes one handle.
    unsafe { cuDevicePrimaryCtxRetain(&mut handle, device) }?;
    // SAFETY: the context is retained until the guard is gone.
    let context = unsafe { Current::bind(handle) }.and_then(|_current| retain());
    // SAFETY: this undoes our own retention.
    let _ = unsafe { cuDevicePrimaryCtxRelease_v2(device) };
    context
}

#[inline]
fn current() -> Result<*mut c_void, DriverError> {
    let mut context = ptr::null_mut();
    // SAFETY: it writes one handle.
    unsafe { cuCtxGetCurrent(&mut context) }?;
    Ok(context)
}

/// Waits by `wait` before something is freed, where a failure cannot be reported. One failure may be
/// an earlier call's. A context that fails twice is lost, and runs nothing more.
///
/// Returns false if work may still be running, so that what it uses must be
/// [kept for later](super::reclaim::park): the driver refuses to wait for a stream that the
/// application is capturing, or for its context.
#[must_use = "what the work uses must be kept if it may still be running"]
pub(crate) fn wait_before_free(mut wait: impl FnMut() -> Result<(), DriverError>) -> bool {
    let mut of_capture = code::STREAM_CAPTURE_UNSUPPORTED..=code::STREAM_CAPTURE_WRONG_THREAD;
    let is_refusal = |error: DriverError| {
        matches!(error, DriverError::InCallback { .. })
            || of_capture.any(|code| error.code() == Some(code))
    };
    let _relaxed = Relaxed::new();
    !wait().or_else(|_| wait()).is_err_and(is_refusal)
}

/// Lets this thread wait and free while any thread captures another stream. A capture in the
/// driver's default mode forbids both to the whole process, and is ruined by the attempt.
#[derive(Debug)]
pub(crate) struct Relaxed {
    former: Option<c_uint>,
    thread: PhantomData<*const ()>,
}

impl Relaxed {
    pub(crate) fn new() -> Self {
        Self {
            former: Self::exchange(CU_STREAM_CAPTURE_MODE_RELAXED),
            thread: PhantomData,
        }
    }

    fn exchange(mut mode: c_uint) -> Option<c_uint> {
        // SAFETY: it reads and writes one integer.
        let exchanged = unsafe { cuThreadExchangeStreamCaptureMode(&mut mode) };
        exchanged.ok().map(|()| mode)
    }
}

impl Drop for Relaxed {
    fn drop(&mut self) {
        self.former.and_then(Self::exchange);
    }
}

/// A context that is [current](Current) for a destructor, whose calls no capture forbids.
#[derive(Debug)]
pub(crate) struct Releasing<'a> {
    current: Current<'a>,
    _relaxed: Relaxed,
}

impl<'a> Deref for Releasing<'a> {
    type Target = Current<'a>;

    fn deref(&self) -> &Current<'a> {
        &self.current
    }
}

/// Proof that a context is current on this thread. Calls that need one take it as an argument.
///
/// Dropping it puts back any other context that was current, so that code which shares the thread
/// is not disturbed. If there was none, ours stays, and the next call has nothing to switch.
///
/// The other context waits on the thread's stack. Its handle is not enough: if another thread has
/// destroyed it, the driver frees what is left once it is replaced.
#[derive(Debug)]
pub(crate) struct Current<'a> {
    is_pushed: bool,
    context: PhantomData<(&'a CudaContext, *const ())>,
}

impl<'a> Current<'a> {
    #[inline(always)]
    pub(crate) fn enter(context: &'a CudaContext) -> Result<Self, DriverError> {
        // SAFETY: the handle is live for as long as `context` is.
        unsafe { Self::bind(context.cu_ctx().cast()) }
    }

    /// # Safety
    /// `wanted` must be a context that outlives the result.
    #[inline(always)]
    unsafe fn bind(wanted: *mut c_void) -> Result<Self, DriverError> {
        let (found, context) = (current()?, PhantomData);
        // SAFETY: the caller vouches for the handle.
        let is_pushed = found != wanted && unsafe { Self::switch(found, wanted) }?;
        Ok(Self { is_pushed, context })
    }

    /// Makes `wanted` current. Returns true if it was pushed over `found`, and so must be popped.
    ///
    /// # Safety
    /// `wanted` must be a live context.
    #[cold]
    unsafe fn switch(found: *mut c_void, wanted: *mut c_void) -> Result<bool, DriverError> {
        match found.is_null() {
            // SAFETY: the caller vouches for the handle.
            true => unsafe { cuCtxSetCurrent(wanted) }.map(|()| false),
            // SAFETY: the caller vouches for the handle.
            false => unsafe { cuCtxPushCurrent_v2(wanted) }.map(|()| true),
        }
    }

    /// For a destructor, which would leak if it gave up at the first failure. A context that cannot
    /// be entered twice over has taken its objects with it.
    pub(crate) fn for_drop(context: &'a CudaContext) -> Option<Releasing<'a>> {
        Some(Releasing {
            current: (0..2).find_map(|_| Self::enter(context).ok())?,
            _relaxed: Relaxed::new(),
        })
    }

    /// Leaves the context current for good. It is for a guard that the caller holds, and may drop
    /// out of order.
    #[cfg(feature = "libraries")]
    pub(crate) fn stay(&mut self) {
        if let Some(ours) = self.is_pushed.then(|| self.pop()).flatten() {
            // SAFETY: it is the context that we borrow.
            let _ = unsafe { cuCtxSetCurrent(ours) };
        }
    }

    /// Takes the context that we pushed off the thread's stack.
    #[cold]
    fn pop(&mut self) -> Option<*mut c_void> {
        let mut popped = ptr::null_mut();
        self.is_pushed = false;
        // SAFETY: it writes one handle.
        unsafe { cuCtxPopCurrent_v2(&mut popped) }.ok()?;
        Some(popped)
    }

    /// Waits for all work in the context.
    pub(crate) fn synchronize(&self) -> Result<(), DriverError> {
        callback::forbid("cuCtxSynchronize")?;
        // SAFETY: it needs only a current context.
        unsafe { cuCtxSynchronize() }
    }

    /// Waits for all work on `stream`. In a callback it can give up while that work is pending.
    pub(crate) fn synchronize_stream(&self, stream: &CudaStream) -> Result<(), DriverError> {
        match callback::is_running() {
            true => Event::after(self, stream)?.synchronize(self),
            false => self.block_on(stream),
        }
    }

    fn block_on(&self, stream: &CudaStream) -> Result<(), DriverError> {
        // SAFETY: the handle is live for as long as `stream` is.
        unsafe { cuStreamSynchronize(stream.cu_stream().cast()) }
    }

    /// Waits for `stream` if it may have a callback, before a copy that ends in
    /// [`finish_stream`](Self::finish_stream).
    ///
    /// The copy itself would wait with a lock held that the callback may need. And a callback that
    /// copies must find out that the stream is waiting for it before it lends its memory.
    #[inline]
    pub(crate) fn await_callbacks(&self, stream: &CudaStream) -> Result<(), DriverError> {
        match callback::any_pending() {
            true => self.synchronize_stream(stream),
            false => Ok(()),
        }
    }

    /// Waits for `stream` after work on memory that is only borrowed. That work is over even if this
    /// fails, or else was recorded in a capture that the failure has ruined.
    #[inline]
    pub(crate) fn finish_stream(&self, stream: &CudaStream) -> Result<(), DriverError> {
        let wait = || self.block_on(stream);
        wait().inspect_err(|_| _ = wait_before_free(wait))
    }
}

impl Drop for Current<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.is_pushed {
            self.pop();
        }
    }
}
