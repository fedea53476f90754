//! Allocating device memory, from a pool or without one.

use std::{
    ffi::{c_int, c_uint, c_void},
    ptr,
    sync::Arc,
};

use cudakit_core::probe::DriverError;
use cudarc::driver::{CudaContext, CudaStream};

use super::{context::Current, reclaim};

entry_points! {
    pub(crate) fn cuMemAlloc_v2(address: *mut u64, bytes: usize);
    pub(crate) fn cuMemFree_v2(address: u64);
    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemPoolCreate(pool: *mut *mut c_void, properties: *const Properties) since 11.2;
    fn cuMemPoolDestroy(pool: *mut c_void) since 11.2;
    fn cuMemPoolGetAttribute(pool: *mut c_void, attribute: c_uint, value: *mut u64) since 11.2;
    fn cuMemPoolSetAttribute(pool: *mut c_void, attribute: c_uint, value: *const u64) since 11.2;
    fn cuMemPoolTrimTo(pool: *mut c_void, keep: usize) since 11.2;
    fn cuMemAllocFromPoolAsync(
        address: *mut u64,
        bytes: usize,
        pool: *mut c_void,
        stream: *mut c_void,
    ) since 11.2;
    fn cuMemFreeAsync(address: u64, stream: *mut c_void) since 11.2;
}

const RELEASE_THRESHOLD: c_uint = 4;
const RESERVED_MEM_CURRENT: c_uint = 5;

/// A `CUmemPoolProps`.
#[repr(C)]
struct Properties {
    allocation_type: c_uint,
    handle_types: c_uint,
    location_type: c_uint,
    device: c_int,
    rest: [u64; 9],
}

/// A `CUmemoryPool` of device memory.
#[derive(Debug)]
pub(crate) struct RawPool {
    handle: *mut c_void,
    context: Arc<CudaContext>,
}

// SAFETY: the driver lets any thread use a pool.
unsafe impl Send for RawPool {}
// SAFETY: the driver's calls on one pool are thread-safe.
unsafe impl Sync for RawPool {}

impl RawPool {
    pub(crate) fn new(current: &Current, context: &Arc<CudaContext>) -> Result<Self, DriverError> {
        Self::exporting(current, context, 0)
    }

    /// A pool that can be exported as each `CUmemAllocationHandleType` in `handle_types`.
    pub(crate) fn exporting(
        _: &Current,
        context: &Arc<CudaContext>,
        handle_types: c_uint,
    ) -> Result<Self, DriverError> {
        const PINNED: c_uint = 1;
        const DEVICE: c_uint = 1;

        let properties = Properties {
            allocation_type: PINNED,
            handle_types,
            location_type: DEVICE,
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
        let context = Arc::clone(context);
        Self { handle, context }
    }

    #[cfg(feature = "storage")]
    pub(crate) fn handle(&self) -> *mut c_void {
        self.handle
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
        unsafe { cuMemAllocFromPoolAsync(&mut address, bytes, self.handle, stream) }?;
        Ok(address)
    }

    /// The bytes that the pool has from the system, used or idle.
    pub(crate) fn reserved(&self, current: &Current) -> Result<u64, DriverError> {
        self.bytes(current, RESERVED_MEM_CURRENT)
    }

    /// An attribute that counts bytes.
    pub(crate) fn bytes(&self, _: &Current, attribute: c_uint) -> Result<u64, DriverError> {
        let mut bytes = 0;
        // SAFETY: no attribute has more than 64 bits.
        unsafe { cuMemPoolGetAttribute(self.handle, attribute, &mut bytes) }?;
        Ok(bytes)
    }

    /// Has the pool give back idle memory, whenever the host waits, until it has only `bytes`.
    pub(crate) fn set_threshold(&self, _: &Current, bytes: u64) -> Result<(), DriverError> {
        // SAFETY: this attribute has 64 bits.
        unsafe { cuMemPoolSetAttribute(self.handle, RELEASE_THRESHOLD, &bytes) }
    }

    /// Gives back all memory that the host has seen to be idle.
    pub(crate) fn trim(&self, current: &Current) -> Result<(), DriverError> {
        self.trim_to(current, 0)
    }

    /// The same, but for as much as leaves the pool `keep` bytes.
    pub(crate) fn trim_to(&self, _: &Current, keep: usize) -> Result<(), DriverError> {
        // SAFETY: the handle is live.
        unsafe { cuMemPoolTrimTo(self.handle, keep) }
    }
}

impl Drop for RawPool {
    fn drop(&mut self) {
        let handle = self.handle;
        reclaim::release(&self.context, move |_| {
            // SAFETY: nothing uses the handle after this. The driver waits for pending frees.
            let _ = unsafe { cuMemPoolDestroy(handle) };
        });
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

#[cfg(all(test, feature = "interop"))]
#[test]
fn structs_are_those_of_cuda_12_and_13() {
    super::abi::tests::check(
        &[layout!(Properties as CUmemPoolProps {
            allocation_type as "allocType",
            handle_types as "handleTypes",
            location_type as "location.type",
            device as "location.id",
        })]
        .concat(),
    );
}
