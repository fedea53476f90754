//! A copy that is in flight.

use std::sync::Arc;

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaStream;

use super::{PinnedBuffer, ranges::Direction};
use crate::{
    driver::{Current, Event, copy, reclaim},
    error::Error,
    memory::Allocation,
};

const HELD: &str = "a transfer holds its buffer until it ends";

/// A copy between a tensor and a [`PinnedBuffer`] that the device may still be making.
/// Feature: `transfers`.
///
/// It owns the buffer, so the host cannot touch that before [`wait`](Self::wait) gives it back, and
/// holds the tensor's memory, whose later uses are ordered after the copy. Dropping it waits.
/// Leaking it leaks both ends, which is safe.
///
/// ```no_run
/// # use cudakit::{DeviceTensor, Gpu, PinnedBuffer};
/// # let gpu = Gpu::open(0)?;
/// let mut x = DeviceTensor::<f32>::zeros(&gpu, [3])?;
/// let upload = x.upload_async(&gpu, PinnedBuffer::from_slice(&gpu, &[1.0, 2.0, 3.0])?)?;
/// // Kernels on `x` can be launched here, on any stream.
/// let download = x.download_async(&gpu, upload.wait()?)?;
/// assert_eq!(download.wait()?.to_vec(), [1.0, 2.0, 3.0]);
/// # Ok::<(), cudakit::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping a transfer waits for it"]
pub struct Transfer<T> {
    /// `None` if there is nothing to wait for.
    end: Option<Event>,
    /// `None` once it has been given back.
    buffer: Option<PinnedBuffer<T>>,
    allocation: Arc<Allocation>,
}

impl<T> Transfer<T> {
    /// A transfer that has nothing enqueued yet.
    pub(crate) fn new(allocation: &Arc<Allocation>, buffer: PinnedBuffer<T>) -> Self {
        Self {
            end: None,
            buffer: Some(buffer),
            allocation: Arc::clone(allocation),
        }
    }

    /// Enqueues the copy of `len` elements, after which the buffer has that length.
    ///
    /// # Safety
    /// It must be called once, ordered with the allocation's other uses. The allocation must have
    /// `len` valid elements at `device`, and the buffer as many or, for a download, room for them.
    pub(crate) unsafe fn start(
        &mut self,
        current: &Current,
        stream: &CudaStream,
        direction: Direction,
        device: u64,
        len: usize,
    ) -> Result<(), DriverError> {
        let (pools, bytes) = (&self.allocation.pools, len * size_of::<T>());
        let buffer = self.buffer.as_mut().expect(HELD);
        let segments = [direction.segment(device, buffer.start() as u64, bytes)];
        let driver = pools.attributes.batch_driver();
        // SAFETY: we hold both ends until the event, or else the stream, has been waited for.
        unsafe { copy::enqueue(current, stream, driver, &segments) }?;
        match Event::after(current, stream) {
            Ok(end) => self.end = Some(end),
            Err(_) => current.finish_stream(stream)?,
        }
        // SAFETY: the caller vouches for the length, and no one sees the buffer before the end.
        unsafe { buffer.set_len(len) };
        match direction {
            Direction::ToDevice => pools.counters.uploaded_bytes.add(bytes),
            Direction::ToHost => pools.counters.downloaded_bytes.add(bytes),
        };
        Ok(())
    }

    /// Whether [`wait`](Self::wait) would return at once.
    ///
    /// # Errors
    /// The copy or the work before it failed.
    pub fn is_done(&self) -> Result<bool, Error> {
        let Some(end) = &self.end else {
            return Ok(true);
        };
        Ok(end.is_done(&self.enter()?)?)
    }

    /// Waits for the copy, and gives the buffer back.
    ///
    /// # Errors
    /// The copy or the work before it failed.
    pub fn wait(mut self) -> Result<PinnedBuffer<T>, Error> {
        self.synchronize()?;
        Ok(self.buffer.take().expect(HELD))
    }

    fn enter(&self) -> Result<Current<'_>, DriverError> {
        Current::enter(self.allocation.order.context())
    }

    fn synchronize(&mut self) -> Result<(), DriverError> {
        if let Some(end) = &self.end {
            end.synchronize(&self.enter()?)?;
        }
        self.end = None;
        Ok(())
    }
}

impl<T> Drop for Transfer<T> {
    fn drop(&mut self) {
        if let Some(end) = self.end.take() {
            let memory = self.buffer.take().map(PinnedBuffer::into_memory);
            let context = self.allocation.order.context();
            reclaim::after_events(context, vec![end], move |_| drop(memory));
        }
    }
}
