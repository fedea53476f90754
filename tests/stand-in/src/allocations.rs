//! Counting a thread's heap allocations.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

/// The allocator of a test program that calls [`allocations`]. The stand-in has its own, so it does not count.
#[derive(Debug)]
pub struct CountingAllocator;

/// How often this thread has allocated.
pub fn allocations() -> usize {
    ALLOCATIONS.get()
}

// SAFETY: it leaves the work to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller meets the same conditions.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the system's allocator gave this memory.
        unsafe { System.dealloc(pointer, layout) }
    }
}
