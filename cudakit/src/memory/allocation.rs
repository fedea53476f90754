//! One block of device memory.

use std::sync::Arc;

use cudarc::driver::CudaStream;

#[cfg(feature = "control")]
use super::Backing;
use super::{Access, Lane, Order, Pools};
use crate::{Error, driver::context::Current};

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
    ) -> Result<Self, Error> {
        let current = Current::enter(home.context())?;
        let (order, lane) = (Order::new(home.context()), Lane::Counted(home));
        let turn = order.begin(&current, lane, Access::Write)?;
        let address = match bytes {
            0 => 0,
            _ => pools.device.allocate(&current, home, bytes)?,
        };
        order.end(&current, lane, turn);
        Ok(Self {
            address,
            bytes,
            order,
            home: Arc::clone(home),
            pools: Arc::clone(pools),
            #[cfg(feature = "control")]
            backing: None,
        })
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
        #[cfg(feature = "control")]
        if let Some(backing) = self.backing.take() {
            return backing.release(&self.order, &self.home);
        }
        if self.bytes == 0 {
            return;
        }
        let Some(current) = Current::for_drop(self.home.context()) else {
            return;
        };
        let Some(last) = self.order.gather(&current, &self.home) else {
            return;
        };
        // SAFETY: the memory is from this pool, and `last` comes after its every use.
        unsafe { (self.pools.device).free(&current, &last, self.address, self.bytes) };
    }
}
