//! Stream priorities, host functions, and events that another library made.

use std::ffi::c_int;

/// A `CUhostFn`, whose argument is a number.
pub(crate) type HostFn = extern "system" fn(usize);

entry_points! {
    pub(crate) fn cuCtxGetStreamPriorityRange(least: *mut c_int, greatest: *mut c_int);
    pub(crate) fn cuStreamGetPriority(stream: usize, priority: *mut c_int);
    pub(crate) fn cuLaunchHostFunc(stream: usize, function: HostFn, data: usize);
}
