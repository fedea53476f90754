//! The pool of device memory.

use std::sync::{Arc, Mutex, OnceLock};

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaStream;

use crate::{
    driver::{
        Current, callback, capture, code, pool,
        pool::{CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT as RESERVED, RawPool},
        reclaim, wait_before_free,
    },
    error::Error,
    telemetry::{Counters, event},
    util::lock,
};

/// A stream-ordered pool of our own, or plain allocation where no pool can be made.
#[derive(Debug)]
pub(crate) struct DevicePool {
    /// Made for the first allocation.
    raw: OnceLock<Option<RawPool>>,
    retention: Mutex<Retention>,
    /// The device's memory.
    capacity: usize,
    counters: Arc<Counters>,
}

/// A limit on idle bytes. The driver's threshold counts live bytes too, so it has to follow them.
#[derive(Debug)]
struct Retention {
    limit: usize,
    threshold: usize,
}

impl Retention {
    /// The threshold to set beside `live` bytes, unless the present one will do. It allows between
    /// half the limit and all of it, so that most allocations change nothing.
    fn revised(&self, live: usize) -> Option<usize> {
        let above = |idle| live.saturating_add(idle);
        let is_fit = match self.limit {
            0 => self.threshold == 0,
            limit => (above(limit / 2)..=above(limit)).contains(&self.threshold),
        };
        (!is_fit).then(|| match self.limit {
            0 => 0,
            limit => above(limit - limit / 4),
        })
    }
}

impl DevicePool {
    pub(super) fn new(capacity: usize, counters: Arc<Counters>) -> Self {
        let retention = Retention {
            limit: capacity / 8,
            threshold: 0,
        };
        Self {
            raw: OnceLock::new(),
            retention: Mutex::new(retention),
            capacity,
            counters,
        }
    }

    /// The address of `bytes`, which are more than none, for work on `stream` from now on. They are
    /// followed by `padding` more, which are freed with them and do not count as live.
    pub(crate) fn allocate(
        &self,
        current: &Current,
        stream: &CudaStream,
        bytes: usize,
        padding: usize,
    ) -> Result<u64, Error> {
        if bytes > self.capacity {
            return Err(out_of_memory(current, bytes));
        }
        let attempt = || self.attempt(current, stream, bytes + padding);
        let address = self.with_room(current, stream, bytes, attempt)?;
        let live = self.counters.live_bytes.add(bytes);
        self.counters.peak_bytes.raise_to(live);
        // A threshold that could not be set is tried again next time.
        let _ = self.follow(current);
        event!(TRACE, "allocated", address = address, bytes = bytes);
        Ok(address)
    }

    /// Calls `attempt`, which asks for `bytes` of the device's memory. Where there is too little, it
    /// gives back what is idle and calls it once more.
    pub(crate) fn with_room<R>(
        &self,
        current: &Current,
        stream: &CudaStream,
        bytes: usize,
        mut attempt: impl FnMut() -> Result<R, DriverError>,
    ) -> Result<R, Error> {
        match attempt() {
            Err(error) if error.code() == Some(code::OUT_OF_MEMORY) => {}
            other => return Ok(other?),
        }
        event!(WARN, "out of device memory; trimming", bytes = bytes);
        self.trim(current, stream)?;
        attempt().map_err(|error| match error.code() == Some(code::OUT_OF_MEMORY) {
            true => out_of_memory(current, bytes),
            false => error.into(),
        })
    }

    fn attempt(
        &self,
        current: &Current,
        stream: &CudaStream,
        bytes: usize,
    ) -> Result<u64, DriverError> {
        let Some(raw) = self.open(current, stream)? else {
            let address = pool::allocate(current, bytes)?;
            self.counters.device_pool_misses.add(1);
            return Ok(address);
        };
        let before = raw.bytes(current, RESERVED)?;
        let address = raw.allocate(current, stream, bytes)?;
        match raw.bytes(current, RESERVED) {
            Ok(after) if after <= before => self.counters.device_pool_hits.add(1),
            _ => self.counters.device_pool_misses.add(1),
        };
        Ok(address)
    }

    fn open(
        &self,
        current: &Current,
        stream: &CudaStream,
    ) -> Result<Option<&RawPool>, DriverError> {
        if self.raw.get().is_none() {
            let context = stream.context();
            let made = context
                .has_async_alloc()
                .then(|| RawPool::new(current, context, 0));
            let raw = match made {
                // A pool reserves a large range of addresses, which `ulimit -v` may not allow.
                Some(Err(error))
                    if error.code() == Some(code::NOT_SUPPORTED)
                        || error.code() == Some(code::OUT_OF_MEMORY) =>
                {
                    None
                }
                other => other.transpose()?,
            };
            self.raw.get_or_init(|| raw);
        }
        Ok(self.raw())
    }

    fn raw(&self) -> Option<&RawPool> {
        self.raw.get()?.as_ref()
    }

    /// Returns false, and frees nothing, if a capture that the application began is in the way.
    ///
    /// # Safety
    /// The memory must be live and from this pool, and `stream` must come after its every use.
    #[must_use]
    pub(crate) unsafe fn free(
        &self,
        current: &Current,
        stream: &CudaStream,
        address: u64,
        bytes: usize,
    ) -> bool {
        if self.raw().is_some() {
            // SAFETY: the caller vouches for the memory and the order.
            let freed = unsafe { pool::free_in_order(current, stream, address) };
            if freed.is_err() && capture::is_capturing(current, stream) == Ok(true) {
                return false;
            }
        } else if wait_before_free(|| current.synchronize_stream(stream)) {
            // SAFETY: the caller vouches for the memory, and its uses are over.
            let _ = unsafe { pool::free(current, address) };
        } else {
            return false;
        }
        self.counters.live_bytes.subtract(bytes);
        let _ = self.follow(current);
        event!(TRACE, "freed", address = address, bytes = bytes);
        true
    }

    /// Waits for pending frees, and gives back what is idle.
    pub(super) fn trim(&self, current: &Current, stream: &CudaStream) -> Result<(), DriverError> {
        reclaim::free_parked(stream.context());
        let Some(raw) = self.raw() else {
            return Ok(());
        };
        reclaim::drain(current, stream)?;
        raw.trim_to(current, 0)
    }

    pub(super) fn reserved(&self, current: &Current) -> Result<usize, DriverError> {
        let unpooled = || Ok(self.counters.live_bytes.get());
        let reserved = self
            .raw()
            .map_or_else(unpooled, |raw| raw.bytes(current, RESERVED));
        Ok(reserved? as usize)
    }

    pub(super) fn retention(&self) -> usize {
        lock(&self.retention).limit
    }

    pub(super) fn set_retention(&self, current: &Current, bytes: usize) -> Result<(), DriverError> {
        lock(&self.retention).limit = bytes;
        self.follow(current)
    }

    fn follow(&self, current: &Current) -> Result<(), DriverError> {
        let mut retention = callback::lock_or_refuse(&self.retention, "cuMemPoolSetAttribute")?;
        let revised = retention.revised(self.counters.live_bytes.get() as usize);
        if let (Some(raw), Some(threshold)) = (self.raw(), revised) {
            raw.set_threshold(current, threshold as u64)?;
            retention.threshold = threshold;
        }
        Ok(())
    }
}

#[cold]
fn out_of_memory(current: &Current, requested: usize) -> Error {
    match pool::free_and_total(current) {
        Ok((free, total)) => Error::OutOfMemory {
            requested,
            free,
            total,
        },
        Err(error) => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_threshold_never_allows_more_idle_bytes_than_the_limit() {
        for limit in [0, 1, 3, 1000, usize::MAX] {
            let threshold = 0;
            let mut retention = Retention { limit, threshold };
            for live in [0, 10, 5000, 4990, 100, 0] {
                retention.threshold = retention.revised(live).unwrap_or(retention.threshold);
                let idle = retention.threshold.saturating_sub(live);
                assert!((limit / 2..=limit).contains(&idle), "{retention:?} {live}");
                assert_eq!(retention.revised(live), None);
            }
        }
    }

    #[test]
    fn small_allocations_leave_the_threshold_alone() {
        let (limit, threshold) = (1000, 750);
        let retention = Retention { limit, threshold };
        assert!((0..=250).all(|live| retention.revised(live).is_none()));
    }
}
