//! Copies between the host and a device.

use std::ffi::c_void;

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaStream;

use super::context::Current;

entry_points! {
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize, stream: *mut c_void);
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: u64, bytes: usize, stream: *mut c_void);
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
    current.settle(stream)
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
    current.settle(stream)
}
