//! Green contexts.

use std::ffi::{c_int, c_uint};

entry_points! {
    pub(crate) fn cuStreamSynchronize(stream: usize);
    pub(crate) fn cuStreamDestroy_v2(stream: usize);
    pub(crate) fn cuDeviceGetDevResource(device: c_int, resource: *mut Resource, kind: c_uint)
        since 12.4;
    pub(crate) fn cuDevSmResourceSplitByCount(
        groups: *mut Resource, count: *mut c_uint, whole: *const Resource, rest: *mut Resource,
        flags: c_uint, least: c_uint,
    ) since 12.4;
    pub(crate) fn cuDevResourceGenerateDesc(
        description: *mut usize, resources: *mut Resource, count: c_uint,
    ) since 12.4;
    pub(crate) fn cuGreenCtxCreate(
        context: *mut usize, description: usize, device: c_int, flags: c_uint,
    ) since 12.4;
    pub(crate) fn cuGreenCtxDestroy(context: usize) since 12.4;
    pub(crate) fn cuGreenCtxStreamCreate(
        stream: *mut usize, context: usize, flags: c_uint, priority: c_int,
    ) since 12.5;
}

structs! {
    struct Resource as CUdevResource {
        kind as "type": c_uint,
        _internal: [u8; 92],
        multiprocessors as "sm.smCount": c_uint,
        // The driver fills these bytes, so they must not be padding.
        _least: c_uint,
        _rest: [u64; 5],
    }
}

constants! {
    CU_DEV_RESOURCE_TYPE_SM = 1,
    CU_GREEN_CTX_DEFAULT_STREAM = 1,
}
