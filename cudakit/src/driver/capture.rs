//! Recording a stream's work in place of running it.

use std::{
    cell::Cell,
    ffi::{c_uint, c_void},
    fmt, ptr,
    sync::Arc,
};

use cudakit_core::probe::DriverError;
use cudarc::driver::{CudaContext, CudaStream};

use super::{Current, RawGraph, reclaim, reclaim::OpenCapture};

entry_points! {
    fn cuStreamCreate(stream: *mut *mut c_void, flags: c_uint);
    fn cuStreamDestroy_v2(stream: *mut c_void);
    fn cuStreamBeginCapture_v2(stream: *mut c_void, mode: c_uint);
    fn cuStreamEndCapture(stream: *mut c_void, graph: *mut *mut c_void);
    fn cuStreamIsCapturing(stream: *mut c_void, status: *mut c_uint);
}

constants! {
    // Such a stream's capture leaves the default stream usable.
    CU_STREAM_NON_BLOCKING = 1,
    // Other work, on this thread too, goes on during the capture.
    CU_STREAM_CAPTURE_MODE_RELAXED = 2,
}

thread_local! {
    /// How many [`Capture`]s this thread has open.
    static OPEN: Cell<usize> = const { Cell::new(0) };
}

/// Whether this thread is recording a [`Capture`], on any stream.
#[cfg(feature = "tune")]
pub(crate) fn is_open_on_this_thread() -> bool {
    OPEN.get() != 0
}

/// Whether work on `stream` is being recorded.
pub(crate) fn is_capturing(_: &Current, stream: &CudaStream) -> Result<bool, DriverError> {
    let mut status = 0;
    // SAFETY: the handle is live, and the call writes one integer.
    unsafe { cuStreamIsCapturing(stream.cu_stream().cast(), &mut status) }?;
    Ok(status != 0)
}

/// A stream of our own that is being recorded. Dropping it discards the recording. It stays on
/// the thread that began it.
pub(crate) struct Capture {
    stream: Arc<CudaStream>,
    is_recording: bool,
    _open: OpenCapture,
}

impl Capture {
    /// `mode` is a `CUstreamCaptureMode`.
    pub(crate) fn begin(
        _: &Current,
        context: &Arc<CudaContext>,
        mode: c_uint,
    ) -> Result<Self, DriverError> {
        let (open, mut handle) = (OpenCapture::new(context)?, ptr::null_mut());
        // cudarc's own `new_stream` would turn on event tracking for all the context's slices.
        // SAFETY: it writes one handle.
        unsafe { cuStreamCreate(&mut handle, CU_STREAM_NON_BLOCKING) }?;
        OPEN.set(OPEN.get() + 1);
        let mut capture = Self {
            // SAFETY: the stream is of this context, and lives until the capture is dropped.
            stream: unsafe { context.wrap_borrowed_stream(handle.cast()) },
            is_recording: false,
            _open: open,
        };
        // SAFETY: the handle is live.
        unsafe { cuStreamBeginCapture_v2(handle, mode) }?;
        capture.is_recording = true;
        Ok(capture)
    }

    /// The stream, of which no clone may outlive the capture.
    pub(crate) fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    pub(crate) fn end(&mut self, current: &Current) -> Result<RawGraph, DriverError> {
        // SAFETY: the stream is live.
        let graph = unsafe { end(current, self.stream.cu_stream().cast()) };
        // A capture that fails to end has ended too, unless the driver was never called.
        self.is_recording = matches!(graph, Err(DriverError::InCallback { .. }));
        graph
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        OPEN.set(OPEN.get() - 1);
        let (stream, is_recording) = (self.stream.cu_stream().cast(), self.is_recording);
        reclaim::release(self.stream.context(), move |current| {
            if is_recording {
                // SAFETY: the stream is live.
                let _ = unsafe { end(current, stream) };
            }
            // SAFETY: the stream is ours, and nothing uses it after this.
            let _ = unsafe { cuStreamDestroy_v2(stream) };
        });
    }
}

impl fmt::Debug for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Capture").field(&self.stream).finish()
    }
}

/// # Safety
/// `stream` must be live.
unsafe fn end(_: &Current, stream: *mut c_void) -> Result<RawGraph, DriverError> {
    let mut graph = ptr::null_mut();
    // SAFETY: the caller vouches for the stream, and the call writes one handle.
    unsafe { cuStreamEndCapture(stream, &mut graph) }?;
    // SAFETY: the driver has just given us the graph.
    Ok(unsafe { RawGraph::own(graph) })
}
