//! Pitched memory, and copies and fills of up to three axes.

use std::ffi::c_uint;

entry_points! {
    pub(crate) fn cuMemAllocPitch_v2(
        address: *mut u64, pitch: *mut usize, row: usize, rows: usize, word: c_uint,
    );
    pub(crate) fn cuMemcpy3DAsync_v2(copy: *const Copy3, stream: usize);
    pub(crate) fn cuMemsetD2D8Async(
        to: u64, pitch: usize, value: u8, width: usize, rows: usize, stream: usize,
    );
    pub(crate) fn cuMemsetD2D16Async(
        to: u64, pitch: usize, value: u16, width: usize, rows: usize, stream: usize,
    );
    pub(crate) fn cuMemsetD2D32Async(
        to: u64, pitch: usize, value: u32, width: usize, rows: usize, stream: usize,
    );
}

/// The source or the destination of a [`Copy3`], which cuda.h spells out twice.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct End {
    /// In bytes, rows and planes.
    pub(crate) origin: [usize; 3],
    pub(crate) _level: usize,
    pub(crate) kind: c_uint,
    pub(crate) host: usize,
    pub(crate) device: u64,
    pub(crate) array: usize,
    pub(crate) _reserved: usize,
    pub(crate) pitch: usize,
    pub(crate) rows: usize,
}

structs! {
    struct Copy3 as CUDA_MEMCPY3D {
        from: End,
        to: End,
        extent as "WidthInBytes": [usize; 3],
    } where {
        from.origin as "srcXInBytes", from.kind as "srcMemoryType", from.host as "srcHost",
        from.device as "srcDevice", from.array as "srcArray", from.pitch as "srcPitch",
        from.rows as "srcHeight", to.origin as "dstXInBytes", to.kind as "dstMemoryType",
        to.host as "dstHost", to.device as "dstDevice", to.array as "dstArray",
        to.pitch as "dstPitch", to.rows as "dstHeight",
    }
}

constants! {
    CU_MEMORYTYPE_ARRAY = 3,
}
