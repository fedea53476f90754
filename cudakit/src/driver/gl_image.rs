//! Mapping OpenGL's images.

use std::ffi::c_uint;

use super::texture::*;

entry_points! {
    pub(crate) fn cuGraphicsGLRegisterImage(
        resource: *mut usize, image: c_uint, target: c_uint, flags: c_uint,
    );
    pub(crate) fn cuGraphicsSubResourceGetMappedArray(
        array: *mut usize, resource: usize, layer: c_uint, level: c_uint,
    );
    pub(crate) fn cuArray3DGetDescriptor_v2(description: *mut ArrayDescription, array: usize);
}

constants! {
    CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST = 4,
}
