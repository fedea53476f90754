//! Managed memory: allocation, prefetches and advice.

use std::ffi::{c_int, c_uint};

entry_points! {
    pub(crate) fn cuMemAllocManaged(address: *mut u64, bytes: usize, flags: c_uint);
    pub(crate) fn cuMemPrefetchAsync(address: u64, bytes: usize, device: c_int, stream: usize);
    pub(crate) fn cuMemAdvise(address: u64, bytes: usize, advice: c_uint, device: c_int);
    pub(crate) fn cuMemRangeGetAttribute(
        value: *mut c_int, size: usize, attribute: c_uint, address: u64, bytes: usize,
    );
}

constants! {
    CU_MEM_ADVISE_SET_READ_MOSTLY = 1,
    CU_MEM_ADVISE_UNSET_READ_MOSTLY = 2,
    CU_MEM_ADVISE_SET_PREFERRED_LOCATION = 3,
    CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION = 4,
    CU_MEM_ADVISE_SET_ACCESSED_BY = 5,
    CU_MEM_ADVISE_UNSET_ACCESSED_BY = 6,
    CU_MEM_ATTACH_GLOBAL = 1,
    CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY = 1,
    CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION = 2,
    CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION = 4,
}
