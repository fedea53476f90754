//! Recording a stream's work in place of running it.

use std::{
    collections::BTreeMap,
    ffi::{c_uint, c_void},
    mem, ptr,
    sync::{Arc, Mutex, RwLock},
};

use cudarc::driver::{CudaContext, CudaStream};

use super::{DriverError, code, context::Current, graph::RawGraph};
use crate::sync::lock;

entry_points! {
    fn cuStreamCreate(stream: *mut *mut c_void, flags: c_uint);
    fn cuStreamDestroy_v2(stream: *mut c_void);
    fn cuStreamBeginCapture_v2(stream: *mut c_void, mode: c_uint);
    fn cuStreamEndCapture(stream: *mut c_void, graph: *mut *mut c_void);
    fn cuStreamIsCapturing(stream: *mut c_void, status: *mut c_uint);
}

/// Such a stream's capture leaves the default stream usable.
const NON_BLOCKING: c_uint = 1;
/// Other work, on this thread too, goes on during the capture.
pub(crate) const RELAXED: c_uint = 2;

/// Whether work on `stream` is being recorded.
pub(crate) fn is_capturing(_: &Current, stream: &CudaStream) -> Result<bool, DriverError> {
    let mut status = 0;
    // SAFETY: the handle is live, and the call writes one integer.
    unsafe { cuStreamIsCapturing(stream.cu_stream().cast(), &mut status) }?;
    Ok(status != 0)
}

/// A stream of our own that is being recorded. Dropping it discards the recording.
#[derive(Debug)]
pub(crate) struct Capture {
    stream: Arc<CudaStream>,
    is_recording: bool,
    _open: Open,
}

impl Capture {
    /// `mode` is a `CUstreamCaptureMode`.
    pub(crate) fn begin(
        _: &Current,
        context: &Arc<CudaContext>,
        mode: c_uint,
    ) -> Result<Self, DriverError> {
        let mut handle = ptr::null_mut();
        // cudarc's own `new_stream` would turn on event tracking for all the context's slices.
        // SAFETY: it writes one handle.
        unsafe { cuStreamCreate(&mut handle, NON_BLOCKING) }?;
        let mut capture = Self {
            // SAFETY: the stream is of this context, and lives until the capture is dropped.
            stream: unsafe { context.wrap_borrowed_stream(handle.cast()) },
            is_recording: false,
            _open: Open::new(context),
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

    pub(crate) fn end(&mut self, _: &Current) -> Result<RawGraph, DriverError> {
        let mut graph = ptr::null_mut();
        // A capture that fails to end has ended too.
        self.is_recording = false;
        // SAFETY: the handle is live, and the call writes one handle.
        unsafe { cuStreamEndCapture(self.stream.cu_stream().cast(), &mut graph) }?;
        // SAFETY: the driver has just given us the graph.
        Ok(unsafe { RawGraph::own(graph) })
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        let stream = Arc::clone(&self.stream);
        let Some(current) = Current::for_drop(stream.context()) else {
            return;
        };
        if self.is_recording {
            let _ = self.end(&current);
        }
        // SAFETY: the stream is ours, and nothing uses it after this.
        let _ = unsafe { cuStreamDestroy_v2(stream.cu_stream().cast()) };
    }
}

/// The captures of one device. Its contexts count together, since one can be part of another.
#[derive(Default)]
struct Captures {
    /// How many are open, and the work that waits for the last to close.
    state: Mutex<(usize, Vec<Deferred>)>,
    /// Shared by those who wait for a context, and taken whole to open a capture.
    gate: RwLock<()>,
}

type Deferred = Box<dyn FnOnce() + Send>;

impl Captures {
    fn of(device: usize) -> &'static Self {
        static ALL: Mutex<BTreeMap<usize, &Captures>> = Mutex::new(BTreeMap::new());

        let new = || &*Box::leak(Box::default());
        lock(&ALL).entry(device).or_insert_with(new)
    }

    fn run_or_defer(&self, work: Deferred) {
        let _gate = self.gate.read();
        let mut state = lock(&self.state);
        if state.0 == 0 {
            drop(state);
            work();
        } else {
            state.1.push(work);
        }
    }
}

/// Counts as one open capture on the device with this number.
#[derive(Debug)]
struct Open(usize);

impl Open {
    fn new(context: &CudaContext) -> Self {
        let captures = Captures::of(context.ordinal());
        let _gate = captures.gate.write();
        lock(&captures.state).0 += 1;
        Self(context.ordinal())
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let captures = Captures::of(self.0);
        let mut state = lock(&captures.state);
        state.0 -= 1;
        if state.0 == 0 {
            let deferred = mem::take(&mut state.1);
            drop(state);
            deferred
                .into_iter()
                .for_each(|work| captures.run_or_defer(work));
        }
    }
}

/// Runs `work` while no capture is open on the device numbered `device`: now, or else when the last
/// one closes.
///
/// Waiting for a whole context ruins every capture in it, whichever thread opened it. `work` must
/// not call this function, nor open a capture.
pub(crate) fn outside_capture(device: usize, work: impl FnOnce() + Send + 'static) {
    Captures::of(device).run_or_defer(Box::new(work));
}

/// Waits for all work in the context. While a capture is open it fails as the driver would, but
/// leaves the capture whole.
pub(crate) fn drain_context(current: &Current, context: &CudaContext) -> Result<(), DriverError> {
    let captures = Captures::of(context.ordinal());
    let _gate = captures.gate.read();
    let open = lock(&captures.state).0;
    match open {
        0 => current.synchronize(),
        _ => Err(DriverError::from_code(
            "cuCtxSynchronize",
            code::STREAM_CAPTURE_UNSUPPORTED,
        )),
    }
}

/// The same or, while a capture is open, waits for the work on `stream`.
pub(crate) fn drain(current: &Current, stream: &CudaStream) -> Result<(), DriverError> {
    match drain_context(current, stream.context()) {
        Err(error) if error.is(code::STREAM_CAPTURE_UNSUPPORTED) => {
            current.synchronize_stream(stream)
        }
        other => other,
    }
}
