//! Recorded calls, by kernel and shapes.

use std::{collections::VecDeque, fmt, sync::Mutex};

use super::{operand::Operand, recording::Recording};
use crate::{
    device::Gpu,
    error::Error,
    launch::{Kernel, Launch},
    sync::lock,
};

/// The graphs of [`HostCall::replay`](crate::HostCall::replay), each with its device memory and
/// pinned memory.
///
/// Threads can share it. Those that make the same call at once each get a graph of their own.
///
/// ```no_run
/// # fn f(gpu: cudakit::Gpu, sum: cudakit::Kernel, rows: &[[f32; 64]]) -> Result<(), cudakit::Error> {
/// let cache = cudakit::CallCache::new(&gpu, 16);
/// for row in rows {
///     let mut total = [0.0_f32];
///     let call = sum.call(cudakit::Launch::linear(64));
///     unsafe { call.input(row).output(&mut total).replay(&cache) }?;
/// }
/// # Ok(()) }
/// ```
pub struct CallCache {
    /// The last to be used is first. One that is being replayed is out.
    recordings: Mutex<VecDeque<Recording>>,
    capacity: usize,
    gpu: Gpu,
}

impl CallCache {
    /// A cache for calls on `gpu`, which keeps the `capacity` graphs that were used last.
    pub fn new(gpu: &Gpu, capacity: usize) -> Self {
        Self {
            recordings: Mutex::default(),
            capacity,
            gpu: gpu.clone(),
        }
    }

    /// The number of its graphs.
    pub fn len(&self) -> usize {
        lock(&self.recordings).len()
    }

    /// Whether it has no graph.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Drops its graphs, and with them their memory and their hold on modules.
    pub fn clear(&self) {
        let _dropped_unlocked = std::mem::take(&mut *lock(&self.recordings));
    }

    /// # Safety
    /// As for [`Kernel::launch`].
    pub(super) unsafe fn replay(
        &self,
        kernel: &Kernel,
        launch: Launch,
        operands: &mut [Operand],
    ) -> Result<(), Error> {
        let mut all = lock(&self.recordings);
        let found = all.iter().position(|it| it.fits(kernel, launch, operands));
        let found = found.and_then(|at| all.remove(at));
        drop(all);
        let counters = self.gpu.counters();
        let mut recording = match found {
            Some(recording) => {
                counters.call_hits.add(1);
                recording
            }
            None => {
                counters.call_misses.add(1);
                // SAFETY: the caller meets its conditions.
                unsafe { Recording::new(&self.gpu, kernel, launch, operands) }?
            }
        };
        // SAFETY: the operands fit, and the caller vouches for the kernel on them.
        unsafe { recording.replay(&self.gpu, operands) }?;

        let mut all = lock(&self.recordings);
        all.push_front(recording);
        let oldest = (all.len() > self.capacity).then(|| all.pop_back());
        drop((all, oldest));
        Ok(())
    }
}

impl fmt::Debug for CallCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallCache")
            .field("len", &self.len())
            .field("capacity", &self.capacity)
            .finish_non_exhaustive()
    }
}
