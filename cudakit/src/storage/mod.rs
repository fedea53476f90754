//! Managed, pitched, pooled, virtual and multicast memory.
//!
//! This is the feature `storage`. Most of these give a [`DeviceTensor`](crate::DeviceTensor), so
//! launchers, graphs and transfers take them as they take any other.
//!
//! Shapes are row-major throughout: `[height, width]`, or `[depth, height, width]`.

mod access;
mod allocate;
mod growable;
mod layout;
mod managed;
mod mapping;
mod multicast;
mod physical;
mod pitched;
mod pool;
mod raster;

pub use access::Protection;
#[cfg(feature = "interop")]
pub(crate) use allocate::allocate_linear;
pub use growable::GrowableTensor;
pub use managed::{Advice, ManagedTensor, Placement, Processor};
pub use mapping::{AddressRange, Mapping};
pub use multicast::Multicast;
pub use physical::PhysicalMemory;
pub use pitched::{Fill, PitchedBuffer};
pub use pool::{MemoryPool, PoolUsage};
pub use raster::{Raster, RasterMut, copy_part};
#[cfg(feature = "texture")]
pub(crate) use {
    layout::Layout,
    raster::{Place, Shaped, Storage, Writable, host_methods},
};
