//! Host memory that the device can reach.

use std::{
    ffi::{c_uint, c_void},
    ptr,
    ptr::NonNull,
};

use cudakit_core::probe::{DriverError, call_error};

use super::{Current, code};

entry_points! {
    fn cuMemHostAlloc(memory: *mut *mut c_void, bytes: usize, flags: c_uint);
    fn cuMemFreeHost(memory: *mut c_void);
    pub(crate) fn cuPointerGetAttributes(
        count: c_uint, attributes: *const c_uint, values: *const *mut c_void, address: u64,
    );
}

/// It counts as pinned in every context.
const PORTABLE: c_uint = 1;
/// Kernels can reach it, at the host's address.
const DEVICE_MAP: c_uint = 2;

/// Pinned memory, aligned to 256 bytes or more.
pub(crate) fn allocate(_: &Current, bytes: usize) -> Result<NonNull<u8>, DriverError> {
    let mut memory = ptr::null_mut();
    // SAFETY: it writes one pointer.
    unsafe { cuMemHostAlloc(&mut memory, bytes, PORTABLE | DEVICE_MAP) }?;
    let refused = || call_error("cuMemHostAlloc", code::OUT_OF_MEMORY);
    NonNull::new(memory.cast()).ok_or_else(refused)
}

/// # Safety
/// `memory` must be live, from [`allocate`], and idle.
pub(crate) unsafe fn free(_: &Current, memory: *mut u8) -> Result<(), DriverError> {
    // SAFETY: the caller vouches for the memory.
    unsafe { cuMemFreeHost(memory.cast()) }
}

/// Whether the driver knows nothing of the memory at `address`: it is neither pinned nor managed.
#[inline]
pub(crate) fn is_pageable(_: &Current, address: u64) -> Result<bool, DriverError> {
    const MEMORY_TYPE: c_uint = 2;

    let mut kind: c_uint = 0;
    let value = (&raw mut kind).cast();
    // SAFETY: it takes any address, and writes one integer for this attribute.
    unsafe { cuPointerGetAttributes(1, &MEMORY_TYPE, &value, address) }?;
    Ok(kind == 0)
}
