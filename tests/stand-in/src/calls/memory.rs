//! Device memory, which is host memory here, with and without pools.

use std::collections::BTreeMap;

use super::{Code, INVALID_HANDLE, INVALID_VALUE, OUT_OF_MEMORY, device::TOTAL_MEMORY, give};
use crate::{Object, State};

const RELEASE_THRESHOLD: u32 = 4;
const RESERVED_MEM_CURRENT: u32 = 5;

/// A memory pool. It gives idle memory back only when it is trimmed.
#[derive(Debug, Default)]
pub struct Pool {
    /// The bytes of its live allocations.
    pub used: usize,
    /// The bytes that it has from the system.
    pub reserved: usize,
    /// Its release threshold.
    pub threshold: u64,
    /// The `CUmemAccess_flags` that each other device has been given.
    pub access: BTreeMap<u32, u32>,
}

impl State {
    pub(super) fn allocate(&mut self, bytes: usize) -> usize {
        self.create(Object::Memory(vec![0; bytes].into()))
    }

    /// The handle of the allocation that `address` would be in, unless it is the host's.
    pub(super) fn allocation_of(&self, address: usize) -> Option<usize> {
        let handle = address - address % (1 << 32);
        (handle > crate::state::HOST_END && handle <= self.handles).then_some(handle)
    }

    /// The `bytes` of device memory at `address`, for the latest work.
    pub fn device(&mut self, address: usize, bytes: usize) -> Result<&mut [u8], Code> {
        let start = address % (1 << 32);
        let handle = address - start;
        if !matches!(self.object(handle)?, Object::Memory(it) if start + bytes <= it.len()) {
            return Err(self.misuse(INVALID_VALUE, "the range is outside its allocation"));
        }
        self.touched.insert((handle, self.work.len() - 1));
        match self.object(handle)? {
            Object::Memory(memory) => Ok(&mut memory[start..][..bytes]),
            _ => Err(INVALID_VALUE),
        }
    }

    pub(super) fn pool(&mut self, handle: usize) -> Result<&mut Pool, Code> {
        match self.object(handle)? {
            Object::Pool(pool) => Ok(pool),
            _ => Err(INVALID_HANDLE),
        }
    }

    /// Frees memory once the work on `stream` is done or, without one, now.
    fn free(&mut self, address: usize, stream: Option<usize>) -> Result<(), Code> {
        let before = match stream {
            Some(stream) => self.stream(stream)?.clone(),
            None => self.finished.clone(),
        };
        let mut uses = self.touched.range((address, 0)..(address + 1, 0));
        if !uses.all(|(_, work)| before.contains(work)) {
            self.misuse(0, "the memory may still be in use");
        }
        if let Some((pool, bytes)) = self.pooled.remove(&address) {
            self.pool(pool)?.used -= bytes;
        }
        self.destroy(address)
    }
}

exports! {
    fn cuMemAlloc_v2(state, out: *mut usize, bytes: usize) {
        state.context()?;
        unsafe { give(out, state.allocate(bytes)) }
    }

    // The host cannot use the address.
    fn cuMemAllocManaged(state, out: *mut usize, bytes: usize, _flags: u32) {
        state.context()?;
        unsafe { give(out, state.allocate(bytes)) }
    }

    fn cuMemFree_v2(state, address: usize) {
        state.free(address, None)
    }

    fn cuMemAllocAsync(state, out: *mut usize, bytes: usize, stream: usize) {
        state.stream(stream)?;
        unsafe { give(out, state.allocate(bytes)) }
    }

    fn cuMemAllocFromPoolAsync(state, out: *mut usize, bytes: usize, from: usize, stream: usize) {
        state.stream(stream)?;
        let pool = state.pool(from)?;
        if pool.used + bytes > TOTAL_MEMORY {
            return Err(OUT_OF_MEMORY);
        }
        pool.used += bytes;
        pool.reserved = pool.reserved.max(pool.used);
        let address = state.allocate(bytes);
        state.pooled.insert(address, (from, bytes));
        unsafe { give(out, address) }
    }

    fn cuMemFreeAsync(state, address: usize, stream: usize) {
        // cudarc frees without binding its context, so its order cannot be judged.
        match state.pooled.contains_key(&address) {
            true if state.captures.contains_key(&stream) => Err(INVALID_VALUE),
            true => state.free(address, Some(stream)),
            false => state.destroy(address),
        }
    }

    fn cuMemGetInfo_v2(state, free: *mut usize, total: *mut usize) {
        let size = |it: &Object| match it {
            Object::Memory(memory) => memory.len(),
            _ => 0,
        };
        let used: usize = state.objects.values().map(size).sum();
        unsafe { give(free, TOTAL_MEMORY - used) }?;
        unsafe { give(total, TOTAL_MEMORY) }
    }

    fn cuMemPoolCreate(state, out: *mut usize, _properties: *const u32) {
        unsafe { give(out, state.create(Object::Pool(Pool::default()))) }
    }

    fn cuMemPoolDestroy(state, pool: usize) {
        state.destroy(pool)
    }

    fn cuMemPoolGetAttribute(state, pool: usize, attribute: u32, out: *mut u64) {
        let pool = state.pool(pool)?;
        match attribute {
            RELEASE_THRESHOLD => unsafe { give(out, pool.threshold) },
            RESERVED_MEM_CURRENT => unsafe { give(out, pool.reserved as u64) },
            _ => Err(INVALID_VALUE),
        }
    }

    fn cuMemPoolSetAttribute(state, pool: usize, attribute: u32, value: *const u64) {
        if attribute != RELEASE_THRESHOLD {
            return Err(INVALID_VALUE);
        }
        state.pool(pool)?.threshold = unsafe { *value };
        Ok(())
    }

    fn cuMemPoolTrimTo(state, pool: usize, keep: usize) {
        let pool = state.pool(pool)?;
        pool.reserved = pool.reserved.min(keep).max(pool.used);
        Ok(())
    }
}
