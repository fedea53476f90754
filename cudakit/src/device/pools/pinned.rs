//! The pool of pinned host memory.

use std::{
    collections::VecDeque,
    mem::{ManuallyDrop, MaybeUninit},
    ptr::NonNull,
    slice,
    sync::{Arc, Mutex, atomic::AtomicPtr},
};

use cudakit_core::probe::DriverError;
use cudarc::driver::{CudaContext, CudaStream};

use super::Pools;
use crate::{
    driver::{Current, Event, code, host, reclaim},
    error::Error,
    telemetry::event,
    util::lock,
};

const DEFAULT_RETENTION: usize = 256 << 20;
const SMALLEST_BLOCK: usize = 4 << 10;

/// The size of the block that serves `bytes`. There are four sizes to each doubling.
fn size_class(bytes: usize) -> usize {
    let bytes = bytes.max(SMALLEST_BLOCK);
    bytes.next_multiple_of(1 << (bytes.ilog2() - 2))
}

/// Pinned memory, which is freed once the device is done with it.
#[derive(Debug)]
struct Block {
    memory: NonNull<u8>,
    size: usize,
    /// After the device's last use of it, if it is `busy`.
    event: Option<Arc<Event>>,
    busy: bool,
    context: Arc<CudaContext>,
}

// SAFETY: it owns its memory, which any thread may use or free.
unsafe impl Send for Block {}
// SAFETY: a shared block gives out only a raw pointer.
unsafe impl Sync for Block {}

impl Block {
    fn pending(&self) -> Option<&Event> {
        self.event.as_deref().filter(|_| self.busy)
    }

    fn is_idle(&self, current: &Current) -> Result<bool, DriverError> {
        self.pending().map_or(Ok(true), |it| it.is_done(current))
    }

    fn wait(&mut self, current: &Current) -> Result<(), DriverError> {
        self.pending()
            .map_or(Ok(()), |it| it.synchronize(current))?;
        self.busy = false;
        Ok(())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let memory = AtomicPtr::new(self.memory.as_ptr());
        // SAFETY: the memory is ours, idle by then, and not used again.
        let free = move |current: &Current| _ = unsafe { host::free(current, memory.into_inner()) };
        match self.event.take().filter(|_| self.busy) {
            Some(event) => reclaim::after_events(&self.context, vec![event], free),
            None => reclaim::release(&self.context, free),
        }
    }
}

/// Blocks that no one holds, up to a limit. The lock is never held during a driver call, so a host
/// callback can take it.
#[derive(Debug)]
pub(super) struct PinnedPool(Mutex<FreeList>);

#[derive(Debug)]
struct FreeList {
    /// The last to come back is last.
    blocks: VecDeque<Block>,
    bytes: usize,
    limit: usize,
}

impl FreeList {
    fn remove(&mut self, index: usize) -> Option<Block> {
        let block = self.blocks.remove(index)?;
        self.bytes -= block.size;
        Some(block)
    }
}

impl PinnedPool {
    pub(super) fn new() -> Self {
        Self(Mutex::new(FreeList {
            blocks: VecDeque::new(),
            bytes: 0,
            limit: DEFAULT_RETENTION,
        }))
    }

    /// A block of `size`. One that the device still uses is taken only if the list has no room for
    /// a new one.
    fn take(&self, current: &Current, size: usize) -> Result<Option<Block>, DriverError> {
        let mut list = lock(&self.0);
        let fitting = || (0..list.blocks.len()).filter(|&at| list.blocks[at].size == size);
        let unused = fitting().rfind(|&at| !list.blocks[at].busy);
        // Of the busy ones, the oldest is the likeliest to be done.
        let found = unused.or_else(|| fitting().next());
        let is_full = list.bytes.saturating_add(size) > list.limit;
        let Some((at, block)) = found.and_then(|at| Some((at, list.remove(at)?))) else {
            return Ok(None);
        };
        drop(list);
        if is_full || block.is_idle(current)? {
            return Ok(Some(block));
        }
        self.insert(at, block);
        Ok(None)
    }

    fn put(&self, block: Block) {
        if block.size <= self.retention() {
            self.insert(usize::MAX, block);
        }
    }

    /// Lists `block` at `index`, or else at the end.
    fn insert(&self, index: usize, block: Block) {
        self.shrink(|list| {
            list.bytes += block.size;
            list.blocks.insert(index.min(list.blocks.len()), block);
            list.limit
        });
    }

    /// Frees the oldest blocks, until no more bytes are left than `change` returns.
    fn shrink(&self, change: impl FnOnce(&mut FreeList) -> usize) {
        let mut excess = Vec::new();
        let mut list = lock(&self.0);
        let keep = change(&mut list);
        while list.bytes > keep {
            excess.extend(list.remove(0));
        }
        // Freeing takes milliseconds.
        drop(list);
    }

    pub(super) fn trim(&self) {
        self.shrink(|_| 0);
    }

    pub(super) fn idle(&self) -> usize {
        lock(&self.0).bytes
    }

    pub(super) fn retention(&self) -> usize {
        lock(&self.0).limit
    }

    pub(super) fn set_retention(&self, bytes: usize) {
        self.shrink(|list| {
            list.limit = bytes;
            bytes
        });
    }
}

/// A block out of the pool. It goes back when dropped, and is not lent again while the device uses
/// it.
#[derive(Debug)]
pub(crate) struct PinnedBlock {
    block: ManuallyDrop<Block>,
    pools: Arc<Pools>,
}

impl PinnedBlock {
    /// At least `bytes`, which are at most `isize::MAX`, idle and of unknown content.
    pub(crate) fn new(current: &Current, pools: &Arc<Pools>, bytes: usize) -> Result<Self, Error> {
        let (size, counters) = (size_class(bytes), &pools.counters);
        let block = match pools.pinned.take(current, size)? {
            Some(mut block) => {
                block.wait(current)?;
                counters.pinned_pool_hits.add(1);
                block
            }
            None => {
                let memory = Self::allocate(current, pools, size)?;
                let memory = memory.ok_or(Error::OutOfPinnedMemory { requested: bytes })?;
                counters.pinned_pool_misses.add(1);
                event!(DEBUG, "pinned a block", bytes = size);
                Block {
                    memory,
                    size,
                    event: None,
                    busy: false,
                    context: Arc::clone(&pools.context),
                }
            }
        };
        Ok(Self {
            block: ManuallyDrop::new(block),
            pools: Arc::clone(pools),
        })
    }

    fn allocate(
        current: &Current,
        pools: &Pools,
        size: usize,
    ) -> Result<Option<NonNull<u8>>, DriverError> {
        let attempt = || match host::allocate(current, size) {
            Err(error) if error.code() == Some(code::OUT_OF_MEMORY) => Ok(None),
            other => other.map(Some),
        };
        if let Some(memory) = attempt()? {
            return Ok(Some(memory));
        }
        pools.pinned.trim();
        attempt()
    }

    /// Where it starts, for the host and for the device.
    #[inline]
    pub(crate) fn memory(&self) -> *mut u8 {
        self.block.memory.as_ptr()
    }

    /// Calls `enqueue`, and marks the block as busy until the work on `stream` is done. It must not
    /// be busy on another stream.
    pub(crate) fn use_on_stream<E: From<DriverError>>(
        &mut self,
        current: &Current,
        stream: &CudaStream,
        enqueue: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        // A call that fails may have enqueued some of its work.
        let result = enqueue();
        self.block.busy = true;
        if Event::renew(&mut self.block.event, current, stream).is_err() {
            current.finish_stream(stream)?;
        }
        result
    }

    /// Waits until the device is done with it, and lends all of it.
    pub(crate) fn content(
        &mut self,
        current: &Current,
    ) -> Result<&mut [MaybeUninit<u8>], DriverError> {
        self.block.wait(current)?;
        // SAFETY: the block is ours alone, and idle.
        Ok(unsafe { slice::from_raw_parts_mut(self.memory().cast(), self.block.size) })
    }
}

impl Drop for PinnedBlock {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let block = unsafe { ManuallyDrop::take(&mut self.block) };
        self.pools.pinned.put(block);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_wastes_at_most_a_quarter() {
        for bytes in [
            4096,
            4097,
            5000,
            4 << 20,
            (4 << 20) + 1,
            isize::MAX as usize,
        ] {
            assert!((bytes..=bytes + bytes / 4).contains(&size_class(bytes)));
            assert_eq!(size_class(size_class(bytes)), size_class(bytes));
        }
        assert_eq!(size_class(0), SMALLEST_BLOCK);
    }
}
