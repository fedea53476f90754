//! Pinning host memory that is already allocated.

use std::ffi::c_uint;

entry_points! {
    pub(crate) fn cuMemHostRegister_v2(memory: *mut u8, bytes: usize, flags: c_uint);
    pub(crate) fn cuMemHostUnregister(memory: *mut u8);
}

constants!(CU_MEMHOSTREGISTER_PORTABLE = 1);
