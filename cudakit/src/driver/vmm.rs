//! Virtual memory management, multicast, and the access rights and usage of pools.

use std::ffi::{c_int, c_uint, c_void};

use super::pool::CU_MEM_LOCATION_TYPE_DEVICE;

entry_points! {
    pub(crate) fn cuMemPoolSetAccess(pool: *mut c_void, grants: *const Grant, count: usize)
        since 11.2;
    pub(crate) fn cuMemPoolGetAccess(
        flags: *mut c_uint, pool: *mut c_void, location: *const Location,
    ) since 11.2;
    pub(crate) fn cuMemGetAllocationGranularity(
        bytes: *mut usize, properties: *const AllocationProperties, option: c_uint,
    );
    pub(crate) fn cuMemCreate(
        memory: *mut u64, bytes: usize, properties: *const AllocationProperties, flags: u64,
    );
    pub(crate) fn cuMemRelease(memory: u64);
    pub(crate) fn cuMemAddressReserve(
        address: *mut u64, bytes: usize, alignment: usize, wish: u64, flags: u64,
    );
    pub(crate) fn cuMemAddressFree(address: u64, bytes: usize);
    pub(crate) fn cuMemMap(address: u64, bytes: usize, offset: usize, memory: u64, flags: u64);
    pub(crate) fn cuMemUnmap(address: u64, bytes: usize);
    pub(crate) fn cuMemSetAccess(address: u64, bytes: usize, grants: *const Grant, count: usize);
    pub(crate) fn cuMulticastGetGranularity(
        bytes: *mut usize, properties: *const MulticastProperties, option: c_uint,
    ) since 12.1;
    pub(crate) fn cuMulticastCreate(object: *mut u64, properties: *const MulticastProperties)
        since 12.1;
    pub(crate) fn cuMulticastAddDevice(object: u64, device: c_int) since 12.1;
    pub(crate) fn cuMulticastBindMem(
        object: u64, offset: usize, memory: u64, memory_offset: usize, bytes: usize, flags: u64,
    ) since 12.1;
    pub(crate) fn cuMulticastUnbind(object: u64, device: c_int, offset: usize, bytes: usize)
        since 12.1;
}

structs! {
    struct Location as CUmemLocation {
        kind as "type": c_uint,
        id as "id": c_int,
    }

    struct Grant as CUmemAccessDesc {
        location as "location": Location,
        flags as "flags": c_uint,
    }

    struct AllocationProperties as CUmemAllocationProp {
        kind as "type": c_uint,
        handle_types as "requestedHandleTypes": c_uint,
        location as "location": Location,
        _rest: [usize; 2],
    }

    struct MulticastProperties as CUmulticastObjectProp {
        devices as "numDevices": c_uint,
        bytes as "size": usize,
        handle_types as "handleTypes": u64,
        _flags: u64,
    }
}

constants! {
    CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH = 6,
    CU_MEMPOOL_ATTR_USED_MEM_CURRENT = 7,
    CU_MEMPOOL_ATTR_USED_MEM_HIGH = 8,
    CU_MEM_ACCESS_FLAGS_PROT_NONE = 0,
    CU_MEM_ACCESS_FLAGS_PROT_READ = 1,
    CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3,
    CU_MEM_ALLOC_GRANULARITY_MINIMUM = 0,
    CU_MULTICAST_GRANULARITY_MINIMUM = 0,
}

impl Location {
    pub(crate) fn device(id: c_int) -> Self {
        let kind = CU_MEM_LOCATION_TYPE_DEVICE;
        Self { kind, id }
    }
}
