//! Green contexts. Each is empty memory, so that a leak or a second release shows.

use super::{device::MULTIPROCESSORS, give};
use crate::Object;

/// A `CUdevResource`, as words.
type Resource = [u32; 36];
/// The word that counts its multiprocessors.
const COUNT: usize = 24;

exports! {
    fn cuDeviceGetDevResource(state, _device: u32, out: *mut Resource, _kind: u32) {
        unsafe { give(&raw mut (*out)[COUNT], MULTIPROCESSORS) }
    }

    fn cuDevSmResourceSplitByCount(
        state, groups: *mut Resource, count: *mut u32, _whole: usize, rest: *mut Resource,
        _flags: u32, least: u32,
    ) {
        let count = unsafe { *count };
        for at in 0..count as usize {
            unsafe { (*groups.add(at))[COUNT] = least };
        }
        unsafe { give(&raw mut (*rest)[COUNT], MULTIPROCESSORS - count * least) }
    }

    fn cuDevResourceGenerateDesc(state, out: *mut usize, _resources: usize, _count: u32) {
        unsafe { give(out, 1) }
    }

    fn cuGreenCtxCreate(state, out: *mut usize, _description: usize, _device: u32, _flags: u32) {
        unsafe { give(out, state.allocate(0)) }
    }

    fn cuGreenCtxDestroy(state, context: usize) {
        state.destroy(context)
    }

    fn cuGreenCtxStreamCreate(state, out: *mut usize, context: usize, _flags: u32, _priority: i32) {
        state.object(context)?;
        unsafe { give(out, state.create(Object::Stream)) }
    }
}
