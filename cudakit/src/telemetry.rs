//! Counters of what has been done in a context, and events for `tracing`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Emits a `tracing` event with the target `cudakit`. Without that feature it evaluates nothing.
macro_rules! event {
    ($level:ident, $message:literal $(, $field:ident = $value:expr)* $(,)?) => {{
        #[cfg(feature = "tracing")]
        tracing::event!(target: "cudakit", tracing::Level::$level, $($field = $value,)* $message);
        #[cfg(not(feature = "tracing"))]
        let _ = || { $(let _ = &$value;)* };
    }};
}
pub(crate) use event;

/// A number that stops at `u64::MAX` and at zero.
#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    /// Returns the new value.
    #[inline]
    pub(crate) fn add(&self, amount: usize) -> u64 {
        self.change(|value| value.saturating_add(amount as u64))
    }

    /// Adds 1, in less time than [`add`](Self::add). Counting by ones never reaches the end of 64 bits.
    #[inline]
    pub(crate) fn increment(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    /// Returns the new value.
    pub(crate) fn subtract(&self, amount: usize) -> u64 {
        self.change(|value| value.saturating_sub(amount as u64))
    }

    pub(crate) fn raise_to(&self, value: u64) {
        self.0.fetch_max(value, Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    fn change(&self, change: impl Fn(u64) -> u64) -> u64 {
        let (Ok(old) | Err(old)) = self.0.fetch_update(Relaxed, Relaxed, |it| Some(change(it)));
        change(old)
    }
}

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// The live counters of one context.
        #[derive(Debug, Default)]
        pub(crate) struct Counters {
            $(pub(crate) $name: Counter,)*
        }

        impl Counters {
            pub(crate) fn snapshot(&self) -> Telemetry {
                Telemetry { $($name: self.$name.get(),)* }
            }
        }

        /// What cudakit has done in one context, as [`Gpu::telemetry`](crate::Gpu::telemetry) read
        /// it. No counter wraps: each stops at `u64::MAX`.
        ///
        /// ```no_run
        /// let gpu = cudakit::Gpu::open(0)?;
        /// let seen = gpu.telemetry();
        /// println!("{} launches, {} bytes at peak", seen.launches(), seen.peak_bytes());
        /// # Ok::<(), cudakit::Error>(())
        /// ```
        ///
        /// The counters are always on. An allocation counts as a hit if the device pool has not grown, so other
        /// threads can blur hits and misses.
        ///
        /// The feature `tracing` adds events with the target `cudakit`:
        ///
        /// | Level | Events |
        /// |---|---|
        /// | warn | out of memory, before the retry; the driver refused the kernel for ranged copies; host code failed to load a module |
        /// | info | a module loaded |
        /// | debug | an eviction, a graph built, a staged copy, a block pinned, a key tuned |
        /// | trace | each allocation, free and replay |
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub struct Telemetry {
            $($name: u64,)*
        }

        impl Telemetry {
            $($(#[$doc])* pub fn $name(&self) -> u64 {
                self.$name
            })*
        }
    };
}

counters! {
    /// Kernels launched, apart from those recorded in graphs.
    launches,
    /// Graphs launched.
    replays,
    /// Bytes copied from the host into tensors.
    uploaded_bytes,
    /// Bytes copied from tensors to the host.
    downloaded_bytes,
    /// Ranges that needed no copy of their own, because they were fused with another.
    fused_copies,
    /// Device allocations that the pool served from memory that it held.
    device_pool_hits,
    /// Device allocations that needed more memory from the system.
    device_pool_misses,
    /// Pinned blocks that were reused.
    pinned_pool_hits,
    /// Pinned blocks that had to be allocated.
    pinned_pool_misses,
    /// Modules that a runtime found in its cache.
    module_hits,
    /// Modules that a runtime had to load.
    module_misses,
    /// Modules that a runtime unloaded to keep its budget.
    module_evictions,
    /// Host calls that were replayed from a cached graph.
    call_hits,
    /// Host calls that had to be recorded.
    call_misses,
    /// Bytes of the tensors that are alive.
    live_bytes,
    /// The most that [`live_bytes`](Self::live_bytes) has been.
    peak_bytes,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_stops_at_either_end() {
        let counter = Counter(AtomicU64::new(u64::MAX - 1));
        assert_eq!([counter.add(5), counter.add(1)], [u64::MAX; 2]);
        assert_eq!(Counter::default().subtract(1), 0);
    }
}
