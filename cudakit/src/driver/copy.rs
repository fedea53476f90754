//! Copies between any two kinds of memory, and fills.

use std::ffi::{c_uint, c_void};

use cudakit_core::{probe::DriverError, target::CudaVersion};
use cudarc::driver::CudaStream;

use super::{Current, capture, code};

entry_points! {
    fn cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: *mut c_void);
    fn cuMemcpyDtoH_v2(to: u64, from: u64, bytes: usize);
    fn cuMemcpyBatchAsync(
        to: *const u64, from: *const u64, bytes: *const usize, count: usize,
        attributes: *const Attributes, firsts: *const usize, attribute_count: usize,
        failed: *mut usize, stream: *mut c_void,
    ) since 12.8;
    fn cuMemcpyBatchAsync_v2(
        to: *const u64, from: *const u64, bytes: *const usize, count: usize,
        attributes: *const Attributes, firsts: *const usize, attribute_count: usize,
        stream: *mut c_void,
    ) since 13.0;
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize, stream: *mut c_void);
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: u64, bytes: usize, stream: *mut c_void);
    fn cuMemsetD8Async(to: u64, value: u8, bytes: usize, stream: *mut c_void);
}

/// A batch costs half a microsecond more than a plain copy, which shows on a lone copy below this.
const LEAST_LONE_BATCH: usize = 1 << 20;

structs! {
    struct Attributes as CUmemcpyAttributes {
        source_access_order as "srcAccessOrder": c_uint,
        hints_and_flags: [c_uint; 5],
    }
}

const IN_STREAM_ORDER: Attributes = Attributes {
    source_access_order: 1,
    hints_and_flags: [0; 5],
};

/// One copy. Host and device share an address space, so either end can be either kind of memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Segment {
    pub(crate) to: u64,
    pub(crate) from: u64,
    pub(crate) bytes: usize,
}

impl Segment {
    /// Enqueues it alone. Pageable memory is copied during the call, as a batch would not do.
    ///
    /// # Safety
    /// Both ends must be valid until the device is done, and must not overlap.
    #[inline]
    pub(crate) unsafe fn enqueue(
        self,
        _: &Current,
        stream: &CudaStream,
    ) -> Result<(), DriverError> {
        // SAFETY: the caller vouches for both ends.
        unsafe { cuMemcpyAsync(self.to, self.from, self.bytes, stream.cu_stream().cast()) }
    }

    /// Copies from the device to the host and waits, in one call.
    ///
    /// # Safety
    /// Both ends must be valid, and of those kinds.
    #[inline]
    pub(crate) unsafe fn download_on_default_stream(self, _: &Current) -> Result<(), DriverError> {
        // SAFETY: the caller vouches for both ends.
        unsafe { cuMemcpyDtoH_v2(self.to, self.from, self.bytes) }
    }
}

/// Enqueues `segments`, in no order among themselves: as one batch where that is possible, and
/// otherwise one by one. `batch_driver` is the driver's version, if the device can take batches.
///
/// # Safety
/// Each end must be valid until the device is done, and no destination may overlap another end.
pub(crate) unsafe fn enqueue(
    current: &Current,
    stream: &CudaStream,
    batch_driver: Option<CudaVersion>,
    segments: &[Segment],
) -> Result<(), DriverError> {
    // The null stream, the legacy stream and the per-thread stream.
    let is_default = stream.cu_stream().addr() <= 2;
    let is_small = matches!(segments, [only] if only.bytes < LEAST_LONE_BATCH);
    let mut segments = segments.iter().filter(|it| it.bytes != 0).peekable();
    // A batch is refused if it is empty, on the legacy stream, or being recorded.
    if let Some(driver) = batch_driver
        && !is_default
        && !is_small
        && segments.peek().is_some()
        && !capture::is_capturing(current, stream)?
    {
        // SAFETY: the caller vouches for the segments.
        match unsafe { batch(stream, driver, segments.clone()) } {
            Err(DriverError::MissingSymbol { .. }) => {}
            Err(error) if error.code() == Some(code::NOT_SUPPORTED) => {}
            other => return other,
        }
    }
    // SAFETY: the caller vouches for the segments.
    segments.try_for_each(|segment| unsafe { segment.enqueue(current, stream) })
}

/// # Safety
/// As for [`enqueue`], with at least one segment.
unsafe fn batch<'a>(
    stream: &CudaStream,
    driver: CudaVersion,
    segments: impl Iterator<Item = &'a Segment>,
) -> Result<(), DriverError> {
    let (to, from, bytes): (Vec<_>, Vec<_>, Vec<_>) =
        segments.map(|it| (it.to, it.from, it.bytes)).collect();
    let (count, stream) = (to.len(), stream.cu_stream().cast());
    let (to, from, bytes, order) = (to.as_ptr(), from.as_ptr(), bytes.as_ptr(), &IN_STREAM_ORDER);
    if driver >= CudaVersion::new(13, 0) {
        // SAFETY: each array has `count` items, and the one attribute applies from the first.
        unsafe { cuMemcpyBatchAsync_v2(to, from, bytes, count, order, &0, 1, stream) }
    } else {
        // SAFETY: the arrays are as above, and there is room for the index of a segment that fails.
        unsafe { cuMemcpyBatchAsync(to, from, bytes, count, order, &0, 1, &mut 0, stream) }
    }
}

/// # Safety
/// `to` must be the address of as many `bytes` of device memory, until the device is done.
pub(crate) unsafe fn zero(
    _: &Current,
    stream: &CudaStream,
    to: u64,
    bytes: usize,
) -> Result<(), DriverError> {
    if bytes == 0 {
        return Ok(());
    }
    // SAFETY: the caller vouches for the memory.
    unsafe { cuMemsetD8Async(to, 0, bytes, stream.cu_stream().cast()) }
}

/// Copies `from` to the device after the work on `stream`, and waits: `from` may be pinned memory,
/// which the driver would go on reading after the call.
///
/// # Safety
/// `to` must be the address of as many bytes of device memory.
pub(crate) unsafe fn upload<T>(
    current: &Current,
    stream: &CudaStream,
    from: &[T],
    to: u64,
) -> Result<(), DriverError> {
    let (bytes, handle) = (size_of_val(from), stream.cu_stream().cast());
    current.await_callbacks(stream)?;
    // SAFETY: `from` stays borrowed until the stream is idle, and the caller vouches for `to`.
    unsafe { cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), bytes, handle) }?;
    current.finish_stream(stream)
}

/// Fills `to` from the device after the work on `stream`, and waits.
///
/// # Safety
/// `from` must be the address of as many valid values of `T` in device memory.
pub(crate) unsafe fn download<T>(
    current: &Current,
    stream: &CudaStream,
    from: u64,
    to: &mut [T],
) -> Result<(), DriverError> {
    let (bytes, handle) = (size_of_val(to), stream.cu_stream().cast());
    current.await_callbacks(stream)?;
    // SAFETY: `to` stays borrowed until the stream is idle, and the caller vouches for `from`.
    unsafe { cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, bytes, handle) }?;
    current.finish_stream(stream)
}
