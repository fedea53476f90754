//! One block of device memory.

#[cfg(feature = "control")]
mod foreign;

use std::{
    any::Any,
    sync::{Arc, OnceLock},
};

use cudarc::driver::CudaStream;

use super::{Access, Order, StreamRef, registry::Registration};
use crate::{
    device::Pools,
    driver::{Current, reclaim},
    error::Error,
    util::{debug_fields, unwind_safe},
};

/// Device memory, which is freed after its last use on any stream.
#[derive(Debug)]
pub(crate) struct Allocation {
    /// Zero if it is empty.
    pub(crate) address: u64,
    /// The bytes that it has from the pools.
    bytes: usize,
    pub(crate) order: Order,
    /// The stream that it was allocated on.
    pub(crate) home: Arc<CudaStream>,
    pub(crate) pools: Arc<Pools>,
    registration: OnceLock<Registration>,
    /// Where it is from, if not from the pools.
    pub(crate) backing: Option<Box<Backing>>,
}

unwind_safe!(Allocation);

impl Allocation {
    /// Memory of unknown content, aligned to 256 bytes. `home` is of the context of `pools`.
    pub(crate) fn new(
        pools: &Arc<Pools>,
        home: &Arc<CudaStream>,
        bytes: usize,
    ) -> Result<Arc<Self>, Error> {
        let current = Current::enter(home.context())?;
        let (order, stream) = (Order::new(home.context()), StreamRef::Shared(home));
        let pending = order.begin(&current, stream, Access::Write)?;
        let address = match bytes {
            0 => 0,
            _ => pools.device.allocate(&current, home, bytes)?,
        };
        order.end(&current, stream, pending);
        let allocation = Arc::new(Self {
            address,
            bytes,
            order,
            home: Arc::clone(home),
            pools: Arc::clone(pools),
            registration: OnceLock::new(),
            backing: None,
        });
        allocation.list(bytes);
        Ok(allocation)
    }

    /// Lets a graph find the allocation by an address in its first `bytes`. Only the first call
    /// counts.
    pub(crate) fn list(self: &Arc<Self>, bytes: usize) {
        if bytes != 0 {
            (self.registration).get_or_init(|| Registration::new(self, bytes as u64));
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let (order, home) = (self.order.take(), Arc::clone(&self.home));
        if let Some(backing) = self.backing.take() {
            return backing.release(order, home);
        }
        if self.bytes == 0 {
            return order.discard();
        }
        let (pools, address, bytes) = (Arc::clone(&self.pools), self.address, self.bytes);
        order.free_after_uses(home, move |current, last| {
            // SAFETY: the memory is from this pool, and `last` comes after its every use.
            unsafe { free(current, pools, last, address, bytes) }
        });
    }
}

/// Frees memory of `pools` now or, if the application is capturing `stream`, later.
///
/// # Safety
/// The memory must be live and from the pool, and `stream` must come after its every use.
unsafe fn free(
    current: &Current,
    pools: Arc<Pools>,
    stream: Arc<CudaStream>,
    address: u64,
    bytes: usize,
) {
    // SAFETY: the caller meets the callee's conditions, which are this function's.
    if !unsafe { pools.device.free(current, &stream, address, bytes) } {
        let context = Arc::clone(stream.context());
        // SAFETY: the memory is still live, and idle by then.
        reclaim::park(&context, move |current| unsafe {
            free(current, pools, stream, address, bytes)
        });
    }
}

type Release = Box<dyn FnOnce(&Current, &CudaStream) + Send + Sync>;

/// What keeps an [`Allocation`]'s memory alive.
pub(crate) struct Backing {
    pub(super) in_order: Option<Release>,
    pub(crate) owner: Box<dyn Any + Send + Sync>,
}

impl Backing {
    /// Gives the memory back after the uses in `order`.
    fn release(self, order: Order, home: Arc<CudaStream>) {
        let Self { in_order, owner } = self;
        match in_order {
            None => order.drop_after_uses(owner),
            Some(release) => order.free_after_uses(home, move |current, last| {
                release(current, &last);
                drop(owner);
            }),
        }
    }
}

debug_fields!(Backing);
