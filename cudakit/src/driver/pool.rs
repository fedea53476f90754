//! Allocating device memory, from a pool or without one.

use std::{
    ffi::{c_int, c_uint, c_void},
    ptr,
    sync::Arc,
};

use cudakit_core::probe::DriverError;
use cudarc::driver::{CudaContext, CudaStream};

use super::{Current, Owned};

entry_points! {
    pub(crate) fn cuMemAlloc_v2(address: *mut u64, bytes: usize);
    pub(crate) fn cuMemFree_v2(address: u64);
    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemPoolCreate(pool: *mut *mut c_void, properties: *const Properties) since 11.2;
    fn cuMemPoolDestroy(pool: usize) since 11.2;
    fn cuMemPoolGetAttribute(pool: *mut c_void, attribute: c_uint, value: *mut u64) since 11.2;
    fn cuMemPoolSetAttribute(pool: *mut c_void, attribute: c_uint, value: *const u64) since 11.2;
    fn cuMemPoolTrimTo(pool: *mut c_void, keep: usize) since 11.2;
    fn cuMemAllocFromPoolAsync(
        address: *mut u64, bytes: usize, pool: *mut c_void, stream: *mut c_void,
    ) since 11.2;
    fn cuMemFreeAsync(address: u64, stream: *mut c_void) since 11.2;
}

constants! {
    CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4,
    CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT = 5,
    CU_MEM_ALLOCATION_TYPE_PINNED = 1,
    CU_MEM_LOCATION_TYPE_DEVICE = 1,
}

structs! {
    struct Properties as CUmemPoolProps {
        allocation_type as "allocType": c_uint,
        handle_types as "handleTypes": c_uint,
        location_type as "location.type": c_uint,
        device as "location.id": c_int,
        rest: [u64; 9],
    }
}

/// A `CUmemoryPool` of device memory.
#[derive(Debug)]
pub(crate) struct RawPool(Owned);

impl RawPool {
    /// A pool that can be exported as each `CUmemAllocationHandleType` in `handle_types`.
    pub(crate) fn new(
        _: &Current,
        context: &Arc<CudaContext>,
        handle_types: c_uint,
    ) -> Result<Self, DriverError> {
        let properties = Properties {
            allocation_type: CU_MEM_ALLOCATION_TYPE_PINNED,
            handle_types,
            location_type: CU_MEM_LOCATION_TYPE_DEVICE,
            device: context.cu_device(),
            rest: [0; 9],
        };
        let mut handle = ptr::null_mut();
        // SAFETY: the properties are whole, and the call writes one handle.
        unsafe { cuMemPoolCreate(&mut handle, &properties) }?;
        // SAFETY: the driver has just given us the pool.
        Ok(unsafe { Self::own(context, handle) })
    }

    /// # Safety
    /// `handle` must be a pool that no one else destroys.
    pub(crate) unsafe fn own(context: &Arc<CudaContext>, handle: *mut c_void) -> Self {
        // SAFETY: no one else destroys it, and the driver waits for its pending frees.
        Self(unsafe { Owned::new(context, handle.addr(), cuMemPoolDestroy) })
    }

    pub(crate) fn handle(&self) -> *mut c_void {
        self.0.get() as _
    }

    /// Memory that work on `stream` can use from now on.
    pub(crate) fn allocate(
        &self,
        _: &Current,
        stream: &CudaStream,
        bytes: usize,
    ) -> Result<u64, DriverError> {
        let (mut address, stream) = (0, stream.cu_stream().cast());
        // SAFETY: both handles are live, and the call writes one address.
        unsafe { cuMemAllocFromPoolAsync(&mut address, bytes, self.handle(), stream) }?;
        Ok(address)
    }

    /// An attribute that counts bytes.
    pub(crate) fn bytes(&self, _: &Current, attribute: c_uint) -> Result<u64, DriverError> {
        let mut bytes = 0;
        // SAFETY: no attribute has more than 64 bits.
        unsafe { cuMemPoolGetAttribute(self.handle(), attribute, &mut bytes) }?;
        Ok(bytes)
    }

    /// Has the pool give back idle memory, whenever the host waits, until it has only `bytes`.
    pub(crate) fn set_threshold(&self, _: &Current, bytes: u64) -> Result<(), DriverError> {
        // SAFETY: this attribute has 64 bits.
        unsafe { cuMemPoolSetAttribute(self.handle(), CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes) }
    }

    /// Gives back memory that the host has seen to be idle, until the pool has `keep` bytes.
    pub(crate) fn trim_to(&self, _: &Current, keep: usize) -> Result<(), DriverError> {
        // SAFETY: the handle is live.
        unsafe { cuMemPoolTrimTo(self.handle(), keep) }
    }
}

/// Returns memory to its pool, after the work on `stream`.
///
/// # Safety
/// `address` must be a live allocation from a pool, whose every use is ordered before this point.
pub(crate) unsafe fn free_in_order(
    _: &Current,
    stream: &CudaStream,
    address: u64,
) -> Result<(), DriverError> {
    // SAFETY: the caller vouches for the allocation.
    unsafe { cuMemFreeAsync(address, stream.cu_stream().cast()) }
}

/// Allocates without a pool.
pub(crate) fn allocate(_: &Current, bytes: usize) -> Result<u64, DriverError> {
    let mut address = 0;
    // SAFETY: it writes one address.
    unsafe { cuMemAlloc_v2(&mut address, bytes) }?;
    Ok(address)
}

/// # Safety
/// `address` must be live, from [`allocate`], and idle.
pub(crate) unsafe fn free(_: &Current, address: u64) -> Result<(), DriverError> {
    // SAFETY: the caller vouches for the allocation.
    unsafe { cuMemFree_v2(address) }
}

/// The free bytes of the device, and all that it has.
pub(crate) fn free_and_total(_: &Current) -> Result<(usize, usize), DriverError> {
    let (mut free, mut total) = (0, 0);
    // SAFETY: it writes two sizes.
    unsafe { cuMemGetInfo_v2(&mut free, &mut total) }?;
    Ok((free, total))
}
