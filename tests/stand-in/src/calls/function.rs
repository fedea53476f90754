//! A kernel's attributes and occupancy.

use super::{
    Code, INVALID_HANDLE, INVALID_VALUE,
    device::{MAX_SHARED, MULTIPROCESSORS},
    give,
};
use crate::{Kernel, Object, State};

const REGISTERS: u32 = 64 << 10;
const RESIDENT_THREADS: u32 = 1536;

/// A live function, with what has been set on it.
pub(super) struct Function {
    pub(super) name: String,
    pub(super) kernel: Kernel,
    pub(super) dynamic_shared: u32,
    pub(super) max_cluster: u32,
}

impl Function {
    pub(super) fn max_threads(&self) -> u32 {
        (REGISTERS / self.kernel.registers.max(1) / 32 * 32).min(1024)
    }

    /// The blocks that the whole device runs at once.
    pub(super) fn resident(&self, threads: u32, shared: u32) -> u32 {
        let by_shared = MAX_SHARED / (self.kernel.shared + shared).max(1);
        (RESIDENT_THREADS / threads).min(by_shared) * MULTIPROCESSORS
    }
}

impl State {
    pub(super) fn function(&mut self, handle: usize) -> Result<Function, Code> {
        let &mut Object::Function {
            module,
            ref name,
            dynamic_shared,
            large_clusters,
        } = self.object(handle)?
        else {
            return Err(INVALID_HANDLE);
        };
        let name = name.clone();
        self.module(module)?;
        Ok(Function {
            kernel: self.kernel(&name).unwrap(),
            name,
            dynamic_shared,
            max_cluster: if large_clusters { 12 } else { 8 },
        })
    }
}

exports! {
    fn cuFuncGetAttribute(state, out: *mut u32, attribute: u32, function: usize) {
        let function = state.function(function)?;
        let has_clusters = state.machine.driver >= 11080;
        let value = match attribute {
            0 => function.max_threads(),
            1 => function.kernel.shared,
            3 => function.kernel.local,
            4 => function.kernel.registers,
            8 => function.dynamic_shared,
            10 if has_clusters => u32::from(function.kernel.cluster != [0; 3]),
            11..=13 if has_clusters => function.kernel.cluster[attribute as usize - 11],
            _ => return Err(state.misuse(INVALID_VALUE, "this driver has no such attribute")),
        };
        unsafe { give(out, value) }
    }

    fn cuFuncSetAttribute(state, function: usize, attribute: u32, value: u32) {
        let room = MAX_SHARED - state.function(function)?.kernel.shared;
        match (state.object(function)?, attribute) {
            (Object::Function { dynamic_shared, .. }, 8) if value <= room => *dynamic_shared = value,
            (Object::Function { large_clusters, .. }, 14) => *large_clusters = value != 0,
            _ => return Err(state.misuse(INVALID_VALUE, "the attribute cannot have that value")),
        }
        Ok(())
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        state, out: *mut u32, function: usize, threads: u32, shared: usize,
    ) {
        let blocks = state.function(function)?.resident(threads, shared as u32);
        unsafe { give(out, blocks / MULTIPROCESSORS) }
    }

    fn cuOccupancyMaxPotentialBlockSize(
        state, blocks: *mut u32, threads: *mut u32, function: usize,
        _callback: usize, shared: usize, _limit: u32,
    ) {
        let function = state.function(function)?;
        let best = function.max_threads().min(RESIDENT_THREADS / 2);
        unsafe { give(blocks, function.resident(best, shared as u32)) }?;
        unsafe { give(threads, best) }
    }
}
