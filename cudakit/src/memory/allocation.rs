//! One block of device memory.

#[cfg(feature = "control")]
mod foreign;

use std::{
    any::Any,
    ops::Deref,
    sync::{Arc, Mutex, OnceLock, Weak},
};

use cudarc::driver::CudaStream;

use super::{
    Access, Order, StreamRef,
    guard::{GUARD_BYTES, Pattern},
    registry::Registration,
};
use crate::{
    device::Pools,
    driver::{Current, callback, debug, debug::WaitableStream, reclaim},
    error::Error,
    util::{debug_fields, lock, unwind_safe},
};

/// Device memory, which is freed after its last use on any stream.
#[derive(Debug)]
pub(crate) struct Allocation {
    /// Zero if it is empty.
    pub(crate) address: u64,
    /// The bytes that it has from the pools, without its guard.
    pub(super) bytes: usize,
    /// The pattern for the [`GUARD_BYTES`] that follow those, if `CUDAKIT_DEBUG` has added any.
    pub(super) guard: Option<Pattern>,
    pub(crate) order: Order,
    /// The stream that it was allocated on.
    pub(crate) home: Arc<CudaStream>,
    pub(crate) pools: Arc<Pools>,
    registration: OnceLock<Registration>,
    /// See [`address_hold`](Self::address_hold).
    address_hold: Mutex<Weak<Hold>>,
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
        let guarded = match bytes != 0 && debug::is_on() {
            true => WaitableStream::new(&current, home)?,
            false => None,
        };
        let padding = if guarded.is_some() { GUARD_BYTES } else { 0 };
        let pending = order.begin(&current, stream, Access::Write)?;
        let address = match bytes {
            0 => 0,
            _ => pools.device.allocate(&current, home, bytes, padding)?,
        };
        order.end(&current, stream, pending);
        let allocation = Arc::new(Self {
            address,
            bytes,
            guard: guarded.is_some().then(Pattern::next),
            order,
            home: Arc::clone(home),
            pools: Arc::clone(pools),
            registration: OnceLock::new(),
            address_hold: Mutex::default(),
            backing: None,
        });
        if let Some(home) = guarded {
            // The memory's last owner may still be using it. After this any stream can fill the guard.
            home.wait()?;
        }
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

    /// The one reference that all graphs share which only have an address in the allocation. That
    /// tells them apart from the holders that have borrowed it.
    pub(super) fn address_hold(self: Arc<Self>) -> Arc<Hold> {
        let mut slot = lock(&self.address_hold);
        slot.upgrade().unwrap_or_else(|| {
            let hold = Arc::new(Hold(Arc::clone(&self)));
            *slot = Arc::downgrade(&hold);
            hold
        })
    }

    /// Whether it has another holder, apart from graphs that only have an address in it.
    #[cfg(feature = "storage")]
    pub(crate) fn is_borrowed_elsewhere(self: &Arc<Self>) -> bool {
        // While we share the hold, it is sure to be one of the references that are counted.
        let hold = lock(&self.address_hold).upgrade();
        Arc::strong_count(self) > 1 + usize::from(hold.is_some())
    }
}

/// A reference to an allocation that graphs can share, and that counts once however many do.
#[derive(Debug)]
pub(crate) struct Hold(pub(super) Arc<Allocation>);

impl Deref for Hold {
    type Target = Allocation;

    #[inline]
    fn deref(&self) -> &Allocation {
        &self.0
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        callback::keep_alive(&self.home);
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
