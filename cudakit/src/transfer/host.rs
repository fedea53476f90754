//! A copy to or from a borrowed slice, by the fastest way for its size and kind.

use std::{mem, mem::MaybeUninit, slice, sync::Arc};

use cudarc::driver::CudaStream;

use super::staged;
use crate::{
    device::Pools,
    driver::{Current, Segment, callback, capture, copy, host},
    error::Error,
};

/// The driver takes an upload of pageable memory up to this size without waiting for the stream.
const INLINE_UPLOAD: usize = 64 << 10;

/// The bytes of `values`, padding and all.
#[inline]
pub(crate) fn bytes_of<T: Copy>(values: &[T]) -> &[MaybeUninit<u8>] {
    // SAFETY: any byte is a `MaybeUninit<u8>`, and a `Copy` type has no interior mutability.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

/// # Safety
/// Whatever is written must leave valid values of `T`.
#[inline]
pub(crate) unsafe fn bytes_of_mut<T>(values: &mut [T]) -> &mut [MaybeUninit<u8>] {
    // SAFETY: any byte is a `MaybeUninit<u8>`, and the caller vouches for what is written.
    unsafe { slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values)) }
}

/// The host's end of a copy.
#[derive(Debug)]
pub(crate) enum Host<'a> {
    Source(&'a [MaybeUninit<u8>]),
    Destination(&'a mut [MaybeUninit<u8>]),
}

impl Host<'_> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Source(bytes) => bytes.len(),
            Self::Destination(bytes) => bytes.len(),
        }
    }

    fn reborrow(&mut self) -> Host<'_> {
        match self {
            Self::Source(bytes) => Host::Source(bytes),
            Self::Destination(bytes) => Host::Destination(bytes),
        }
    }

    /// Splits off its first `len` bytes.
    pub(super) fn take_front(&mut self, len: usize) -> Self {
        match self {
            Self::Source(bytes) => {
                let front;
                (front, *bytes) = bytes.split_at(len);
                Self::Source(front)
            }
            Self::Destination(bytes) => {
                let front;
                (front, *bytes) = mem::take(bytes).split_at_mut(len);
                Self::Destination(front)
            }
        }
    }

    /// Where it starts, and the copy between it and `device`.
    #[inline]
    fn segment(&mut self, device: u64) -> (u64, Segment) {
        let bytes = self.len();
        let (host, to, from) = match self {
            Self::Source(it) => (it.as_ptr() as u64, device, it.as_ptr() as u64),
            Self::Destination(it) => (it.as_mut_ptr() as u64, it.as_mut_ptr() as u64, device),
        };
        (host, Segment { to, from, bytes })
    }
}

/// Refuses a stream that the application is capturing. The graph would refer to host memory that is
/// only borrowed, or is the pool's, whose event could then never be asked about again.
pub(crate) fn check_not_captured(current: &Current, stream: &CudaStream) -> Result<(), Error> {
    if capture::is_capturing(current, stream)? {
        let reason = "it is being captured, and a graph cannot borrow host memory";
        return Err(Error::invalid("the stream", reason));
    }
    Ok(())
}

/// Copies between `host` and the memory at `device`, after the work on `stream`. When it returns,
/// the device is done with `host`.
///
/// # Safety
/// `device` must have as many bytes, until the work on `stream` is done.
#[inline]
pub(crate) unsafe fn copy_host(
    current: &Current,
    stream: &CudaStream,
    pools: &Arc<Pools>,
    device: u64,
    mut host: Host,
) -> Result<(), Error> {
    let (start, segment) = host.segment(device);
    if pools.attributes.shares_page_tables() || !host::is_pageable(current, start)? {
        // SAFETY: the caller meets the callee's conditions, which are this function's.
        return unsafe { copy_pinned(current, stream, pools, device, host) };
    }
    let threads = staged::threads_for(segment.bytes);
    if threads > 1 {
        check_not_captured(current, stream)?;
        // SAFETY: the caller vouches for `device`.
        match unsafe { staged::copy_host(current, stream, pools, device, host.reborrow(), threads) }
        {
            Err(Error::OutOfPinnedMemory { .. }) => {}
            other => return other,
        }
    }
    let (_, segment) = host.segment(device);
    let is_upload = matches!(host, Host::Source(_));
    if !is_upload || (segment.bytes > INLINE_UPLOAD && callback::is_running()) {
        current.await_callbacks(stream)?;
    }
    match host {
        // SAFETY: the driver copies pageable memory to a buffer of its own before it returns, as
        // the documentation of `DeviceTensor` sets out. The caller vouches for `device`.
        Host::Source(_) => unsafe { segment.enqueue(current, stream) }?,
        Host::Destination(_) if stream.cu_stream().is_null() => {
            // SAFETY: the call waits, and the caller vouches for `device`.
            unsafe { segment.download_on_default_stream(current) }?;
        }
        Host::Destination(_) => {
            // SAFETY: `host` stays borrowed until the stream is idle, and the same for `device`.
            unsafe { segment.enqueue(current, stream) }?;
            current.finish_stream(stream)?;
        }
    }
    Ok(())
}

/// As [`copy_host`], by the way that is fastest where the device can reach `host`.
///
/// # Safety
/// `device` must have as many bytes as `host`, until the work on `stream` is done.
#[inline]
pub(crate) unsafe fn copy_pinned(
    current: &Current,
    stream: &CudaStream,
    pools: &Arc<Pools>,
    device: u64,
    mut host: Host,
) -> Result<(), Error> {
    let ((_, segment), driver) = (host.segment(device), pools.attributes.batch_driver());
    current.await_callbacks(stream)?;
    // SAFETY: `host` stays borrowed until the stream is idle, and the caller vouches for `device`.
    unsafe { copy::enqueue(current, stream, driver, &[segment]) }?;
    Ok(current.finish_stream(stream)?)
}
