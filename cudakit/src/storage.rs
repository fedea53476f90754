//! Managed, pitched, pooled, virtual and multicast memory.
//!
//! This is the feature `storage`. Most of these give a [`DeviceTensor`](crate::DeviceTensor), so
//! launchers, graphs and transfers take them as they take any other.
//!
//! Shapes are row-major throughout: `[height, width]`, or `[depth, height, width]`.

pub use crate::{
    memory::{AddressRange, Mapping, MemoryPool, Multicast, PhysicalMemory, PoolUsage, Protection},
    tensor::{
        Advice, Fill, GrowableTensor, ManagedTensor, PitchedBuffer, Placement, Processor, Raster,
        RasterMut, copy_part,
    },
};
