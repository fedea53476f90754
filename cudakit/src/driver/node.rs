//! Graphs that are built node by node, their user objects, and the modes of a capture.

use std::ffi::{c_uint, c_void};

use super::stream::HostFn;

entry_points! {
    pub(crate) fn cuGraphCreate(graph: *mut *mut c_void, flags: c_uint);
    pub(crate) fn cuGraphClone(clone: *mut *mut c_void, graph: *mut c_void);
    pub(crate) fn cuGraphAddEmptyNode(
        node: *mut usize, graph: *mut c_void, after: *const usize, count: usize,
    );
    pub(crate) fn cuGraphAddChildGraphNode(
        node: *mut usize, graph: *mut c_void, after: *const usize, count: usize,
        child: *mut c_void,
    );
    pub(crate) fn cuUserObjectCreate(
        object: *mut usize, data: usize, destroy: HostFn, references: c_uint, flags: c_uint,
    ) since 11.3;
    pub(crate) fn cuUserObjectRelease(object: usize, references: c_uint) since 11.3;
    pub(crate) fn cuGraphRetainUserObject(
        graph: *mut c_void, object: usize, references: c_uint, flags: c_uint,
    ) since 11.3;
}

constants! {
    CU_STREAM_CAPTURE_MODE_GLOBAL = 0,
    CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1,
    CU_USER_OBJECT_NO_DESTRUCTOR_SYNC = 1,
}
