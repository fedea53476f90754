//! Device memory: allocations, the order of their uses among streams, and the kinds of memory that
//! an application manages itself.

mod address;
mod allocation;
mod guard;
#[cfg(feature = "storage")]
mod linear;
#[cfg(feature = "storage")]
mod mapping;
#[cfg(feature = "storage")]
mod multicast;
mod order;
#[cfg(feature = "storage")]
mod physical;
#[cfg(feature = "control")]
mod pointer;
#[cfg(feature = "storage")]
mod pool;
mod registry;
mod retained;

pub use address::DeviceAddress;
pub(crate) use allocation::Allocation;
#[cfg(feature = "control")]
pub(crate) use allocation::Backing;
pub(crate) use guard::Guard;
#[cfg(feature = "storage")]
pub(crate) use linear::allocate_linear;
pub(crate) use order::{Access, Order, StreamRef, is_per_thread};
#[cfg(feature = "control")]
pub use pointer::{MemoryKind, PointerInfo};
pub(crate) use registry::pointed_to_by;
pub(crate) use retained::{Retained, RetainedBuffer};
#[cfg(feature = "storage")]
pub use {
    mapping::Protection,
    mapping::{AddressRange, Mapping},
    multicast::Multicast,
    physical::PhysicalMemory,
    pool::{MemoryPool, PoolUsage},
};
