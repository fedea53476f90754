//! Kernel libraries, which belong to no context.

use std::ffi::{c_uint, c_void};

entry_points! {
    pub(crate) fn cuLibraryLoadData(
        library: *mut usize, image: *const c_void,
        jit_options: usize, jit_values: usize, jit_count: c_uint,
        options: usize, values: usize, count: c_uint,
    ) since 12.0;
    pub(crate) fn cuLibraryGetModule(module: *mut *mut c_void, library: usize) since 12.0;
    pub(crate) fn cuLibraryUnload(library: usize) since 12.0;
}
