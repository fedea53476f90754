//! The variable `CUDAKIT_DEBUG`, and where the host may wait because of it.

use std::{env, sync::LazyLock};

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaStream;

use super::{Current, callback, capture, context::Relaxed};

/// Whether `CUDAKIT_DEBUG` is set to anything but `0` or nothing. It is read once.
///
/// Kernels and graphs keep a copy of the answer, so that a launch only tests a field.
pub(crate) fn is_on() -> bool {
    static IS_ON: LazyLock<bool> = LazyLock::new(|| {
        env::var_os("CUDAKIT_DEBUG").is_some_and(|it| it != "0" && !it.is_empty())
    });
    *IS_ON
}

/// A stream that the host can wait for although the application did not ask to.
#[derive(Debug)]
pub(crate) struct WaitableStream<'a> {
    pub(crate) current: &'a Current<'a>,
    pub(crate) stream: &'a CudaStream,
    /// Without it, a wait would ruin a capture of any other stream in the driver's default mode.
    _relaxed: Relaxed,
}

impl<'a> WaitableStream<'a> {
    /// `None` if `stream` is being captured, since a wait would ruin the capture, or if this thread
    /// is running a host callback, which the stream may be waiting for.
    pub(crate) fn new(
        current: &'a Current<'a>,
        stream: &'a CudaStream,
    ) -> Result<Option<Self>, DriverError> {
        if callback::is_running() || capture::is_capturing(current, stream)? {
            return Ok(None);
        }
        Ok(Some(Self {
            current,
            stream,
            _relaxed: Relaxed::new(),
        }))
    }

    /// Waits for the stream's work, which is over even if this fails.
    pub(crate) fn wait(&self) -> Result<(), DriverError> {
        self.current.finish_stream(self.stream)
    }
}
