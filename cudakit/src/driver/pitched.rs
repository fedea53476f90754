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

structs! {
    struct Copy3 as CUDA_MEMCPY3D {
        from_origin as "srcXInBytes": [usize; 3],
        _from_level: usize,
        from_kind as "srcMemoryType": c_uint,
        from_host as "srcHost": usize,
        from_device as "srcDevice": u64,
        from_array as "srcArray": usize,
        _from_reserved: usize,
        from_pitch as "srcPitch": usize,
        from_rows as "srcHeight": usize,
        to_origin as "dstXInBytes": [usize; 3],
        _to_level: usize,
        to_kind as "dstMemoryType": c_uint,
        to_host as "dstHost": usize,
        to_device as "dstDevice": u64,
        to_array as "dstArray": usize,
        _to_reserved: usize,
        to_pitch as "dstPitch": usize,
        to_rows as "dstHeight": usize,
        extent as "WidthInBytes": [usize; 3],
    }
}

constants! {
    CU_MEMORYTYPE_ARRAY = 3,
}
