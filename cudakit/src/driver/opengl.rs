//! Registering and mapping OpenGL's buffers.

use std::ffi::c_uint;

entry_points! {
    pub(crate) fn cuGraphicsGLRegisterBuffer(resource: *mut usize, buffer: c_uint, flags: c_uint);
    pub(crate) fn cuGraphicsUnregisterResource(resource: usize);
    pub(crate) fn cuGraphicsMapResources(count: c_uint, resources: *const usize, stream: usize);
    pub(crate) fn cuGraphicsUnmapResources(count: c_uint, resources: *const usize, stream: usize);
    pub(crate) fn cuGraphicsResourceGetMappedPointer_v2(
        address: *mut u64, bytes: *mut usize, resource: usize,
    );
}

constants! {
    CU_GRAPHICS_REGISTER_FLAGS_NONE = 0,
}
