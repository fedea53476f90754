//! A kernel's attributes and occupancy.

use std::{
    ffi::{c_int, c_uint, c_void},
    ptr,
};

use cudakit_core::probe::DriverError;

use super::Current;

entry_points! {
    pub(crate) fn cuFuncGetAttribute(value: *mut c_int, attribute: c_uint, function: *mut c_void);
    fn cuCtxGetLimit(value: *mut usize, limit: c_uint);
    fn cuFuncSetAttribute(function: *mut c_void, attribute: c_uint, value: c_int);
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut c_int, function: *mut c_void, threads: c_int, shared: usize,
    );
    fn cuOccupancyMaxPotentialBlockSize(
        blocks: *mut c_int, threads: *mut c_int, function: *mut c_void,
        shared_for_threads: *const c_void, shared: usize, most_threads: c_int,
    );
}

constants!(CU_LIMIT_STACK_SIZE = 0);

/// A `CUfunction_attribute`.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Attribute {
    MaxThreadsPerBlock = 0,
    StaticSharedBytes = 1,
    LocalBytes = 3,
    Registers = 4,
    MaxDynamicSharedBytes = 8,
    ClusterSizeMustBeSet = 10,
    RequiredClusterX = 11,
    RequiredClusterY = 12,
    RequiredClusterZ = 13,
    NonPortableClusterSizeAllowed = 14,
}

/// A `CUfunction`. Whoever holds one must also hold the module that it came from.
#[derive(Debug)]
pub(crate) struct RawFunction(pub(super) *mut c_void);

// SAFETY: the driver lets any thread use a function, and each call here needs a bound context.
unsafe impl Send for RawFunction {}
// SAFETY: the driver's calls on one function are thread-safe.
unsafe impl Sync for RawFunction {}

impl RawFunction {
    pub(crate) fn handle(&self) -> *mut c_void {
        self.0
    }

    pub(crate) fn attribute(&self, _: &Current, which: Attribute) -> Result<u32, DriverError> {
        let mut value = 0;
        // SAFETY: the function's module is loaded, and the call writes one integer.
        unsafe { cuFuncGetAttribute(&mut value, which as c_uint, self.0) }?;
        Ok(value.unsigned_abs())
    }

    pub(crate) fn set(&self, _: &Current, which: Attribute, value: u32) -> Result<(), DriverError> {
        // SAFETY: the function's module is loaded, and the driver checks the value.
        unsafe { cuFuncSetAttribute(self.0, which as c_uint, value as c_int) }
    }

    /// Whether its local memory fits the context's stack. If not, a launch waits for the whole
    /// context, and grows the stack.
    #[cold]
    pub(super) fn fits_stack(&self, current: &Current) -> Result<bool, DriverError> {
        let mut stack = 0;
        // SAFETY: a context is current, and the call writes one integer.
        unsafe { cuCtxGetLimit(&mut stack, CU_LIMIT_STACK_SIZE) }?;
        Ok(self.attribute(current, Attribute::LocalBytes)? as usize <= stack)
    }

    /// How many blocks of this size one multiprocessor runs at once.
    pub(crate) fn resident_blocks(
        &self,
        _: &Current,
        threads: u32,
        shared: u32,
    ) -> Result<u32, DriverError> {
        let (mut blocks, threads, shared) = (0, threads as c_int, shared as usize);
        // SAFETY: the function's module is loaded, and the call writes one integer.
        unsafe {
            cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, self.0, threads, shared)
        }?;
        Ok(blocks.unsigned_abs())
    }

    /// The block size that keeps the most threads resident.
    pub(crate) fn occupancy_block(&self, _: &Current, shared: u32) -> Result<u32, DriverError> {
        let (mut blocks, mut threads) = (0, 0);
        let (fixed, shared) = (ptr::null(), shared as usize);
        // SAFETY: the function's module is loaded, the callback may be null, and the call writes
        // two integers.
        unsafe {
            cuOccupancyMaxPotentialBlockSize(&mut blocks, &mut threads, self.0, fixed, shared, 0)
        }?;
        Ok(threads.unsigned_abs())
    }
}
