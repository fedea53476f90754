//! One block of device memory.

use std::sync::{Arc, OnceLock};

use cudarc::driver::CudaStream;

#[cfg(feature = "control")]
use super::Backing;
use super::{Access, Lane, Order, Pools, addresses::Listing};
use crate::{
    Error,
    driver::{context::Current, reclaim},
};

/// Device memory, which is freed after its last use on any stream.
#[derive(Debug)]
pub(crate) struct Allocation {
    /// Zero if it is empty.
    address: u64,
    /// The bytes that it has from the pools.
    bytes: usize,
    order: Order,
    /// The stream that it was allocated on.
    home: Arc<CudaStream>,
    pools: Arc<Pools>,
    listing: OnceLock<Listing>,
    /// Where it is from, if not from the pools.
    #[cfg(feature = "control")]
    backing: Option<Box<Backing>>,
}

crate::sync::unwind_safe!(Allocation);

impl Allocation {
    /// Memory of unknown content, aligned to 256 bytes. `home` is of the context of `pools`.
    pub(crate) fn new(
        pools: &Arc<Pools>,
        home: &Arc<CudaStream>,
        bytes: usize,
    ) -> Result<Arc<Self>, Error> {
        let current = Current::enter(home.context())?;
        let (order, lane) = (Order::new(home.context()), Lane::Counted(home));
        let turn = order.begin(&current, lane, Access::Write)?;
        let address = match bytes {
            0 => 0,
            _ => pools.device.allocate(&current, home, bytes)?,
        };
        order.end(&current, lane, turn);
        let allocation = Arc::new(Self {
            address,
            bytes,
            order,
            home: Arc::clone(home),
            pools: Arc::clone(pools),
            listing: OnceLock::new(),
            #[cfg(feature = "control")]
            backing: None,
        });
        allocation.list(bytes);
        Ok(allocation)
    }

    /// Lets a graph find the allocation by an address in its first `bytes`. Only the first call counts.
    pub(crate) fn list(self: &Arc<Self>, bytes: usize) {
        if bytes != 0 {
            (self.listing).get_or_init(|| Listing::new(self, bytes as u64));
        }
    }

    /// Memory from elsewhere, whose first use comes after the work on the stream of `gpu`.
    ///
    /// # Safety
    /// That context must be able to read and write it until `backing` is released.
    #[cfg(feature = "control")]
    pub(crate) unsafe fn adopt(
        gpu: &crate::Gpu,
        address: u64,
        backing: Backing,
    ) -> Result<Arc<Self>, Error> {
        let adopted = Self {
            address,
            bytes: 0,
            order: Order::new(gpu.context()),
            home: Arc::clone(gpu.stream()),
            pools: Arc::clone(gpu.shared_pools()),
            listing: OnceLock::new(),
            backing: Some(Box::new(backing)),
        };
        (adopted.order).around(Lane::Counted(gpu.stream()), Access::Write, || ())?;
        Ok(Arc::new(adopted))
    }

    /// What keeps it alive, if that is an `O`.
    #[cfg(all(unix, feature = "interop"))]
    pub(crate) fn owner<O: 'static>(&self) -> Option<&O> {
        self.backing.as_ref()?.owner()
    }

    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    #[inline]
    pub(crate) fn order(&self) -> &Order {
        &self.order
    }

    pub(crate) fn home(&self) -> &Arc<CudaStream> {
        &self.home
    }

    #[inline]
    pub(crate) fn pools(&self) -> &Arc<Pools> {
        &self.pools
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let (order, home) = (self.order.take(), Arc::clone(&self.home));
        #[cfg(feature = "control")]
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
    // SAFETY: the conditions are the same.
    if !unsafe { pools.device.free(current, &stream, address, bytes) } {
        let context = Arc::clone(stream.context());
        // SAFETY: the memory is still live, and idle by then.
        reclaim::park(&context, move |current| unsafe {
            free(current, pools, stream, address, bytes)
        });
    }
}
