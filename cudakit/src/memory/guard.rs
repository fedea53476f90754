//! The bytes after an allocation by which `CUDAKIT_DEBUG` notices a write past its end.
//!
//! A guard is filled before each launch that has an address in its allocation, and read back after
//! it. So neither what pooled memory held before nor an earlier overrun is blamed on that launch.

use std::{
    mem::MaybeUninit,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaStream;

use super::{allocation::Hold, pointed_to_by};
use crate::driver::{copy, debug::WaitableStream};

/// Enough for a block of 1,024 threads that each write four bytes too far, so that a missing bounds
/// check damages no other tensor.
pub(super) const GUARD_BYTES: usize = 4096;

/// What one allocation's guard is filled with.
///
/// Allocations have different patterns, since `y[i] = x[i]` past both ends copies one guard to the
/// other. Each byte is in `0xA0..=0xA7`, so as a float of 16 bits or more the pattern is small and
/// negative: adding to it, scaling it and clamping it at zero all change it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pattern([u8; 4]);

impl Pattern {
    /// One that differs from the last 4,095.
    pub(super) fn next() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);

        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        // Each byte takes one octal digit of the count. The lowest digit is added to the others, so
        // that neighbouring allocations differ in more than one byte.
        let digit = |place: usize| count >> (3 * place);
        let digits = [count, count + digit(1), count + digit(2), count + digit(3)];
        Self(digits.map(|it| 0xA0 | (it % 8) as u8))
    }

    fn bytes(self) -> Vec<u8> {
        self.0.repeat(GUARD_BYTES / self.0.len())
    }
}

/// The guard of an allocation, which it keeps alive.
///
/// It needs no ordering among streams: the host waited for the allocation when it was made, and
/// waits for each copy here.
#[derive(Debug)]
pub(crate) struct Guard {
    allocation: Arc<Hold>,
    pattern: Pattern,
}

impl Guard {
    /// The guards of the allocations in the context of `stream` that `value` has an address in.
    pub(crate) fn behind(value: &[MaybeUninit<u8>], stream: &CudaStream) -> Vec<Self> {
        let found = pointed_to_by(value).into_iter();
        let ours = found.filter(|it| it.order.shares_context(stream));
        let guards = ours.filter_map(|allocation| {
            Some(Self {
                pattern: allocation.guard?,
                allocation,
            })
        });
        guards.collect()
    }

    /// The size of the allocation that it follows.
    pub(crate) fn allocation_bytes(&self) -> usize {
        self.allocation.bytes
    }

    pub(crate) fn address(&self) -> u64 {
        self.allocation.address + self.allocation.bytes as u64
    }

    pub(crate) fn fill(&self, on: &WaitableStream) -> Result<(), DriverError> {
        // SAFETY: an allocation that has a pattern has this many bytes after its own, and we hold it.
        unsafe { copy::upload(on.current, on.stream, &self.pattern.bytes(), self.address()) }
    }

    /// The offset of the first byte that has changed since [`fill`](Self::fill).
    pub(crate) fn first_change(&self, on: &WaitableStream) -> Result<Option<usize>, DriverError> {
        let mut found = vec![0_u8; GUARD_BYTES];
        // SAFETY: the guard is as long as `found`, we hold its allocation, and any byte is a `u8`.
        unsafe { copy::download(on.current, on.stream, self.address(), &mut found) }?;
        let mut pairs = found.into_iter().zip(self.pattern.bytes());
        Ok(pairs.position(|(found, filled)| found != filled))
    }
}
