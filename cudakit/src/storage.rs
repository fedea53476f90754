//! Managed, pitched, pooled, virtual and multicast memory.
//!
//! This is the feature `storage`. Most of these give a [`DeviceTensor`](crate::DeviceTensor), so
//! launchers, graphs and transfers take them as they take any other.
//!
//! Shapes are row-major throughout: `[height, width]`, or `[depth, height, width]`.
//!
//! | Runtime API | Here | [Run on a GPU](crate::control#from-the-runtime-api) |
//! |---|---|---|
//! | `cudaMallocManaged`, `cudaMemPrefetchAsync`, `cudaMemAdvise` | [`ManagedTensor`], [`Gpu::prefetch`](crate::Gpu::prefetch), [`Gpu::advise`](crate::Gpu::advise) | yes |
//! | `cudaMallocPitch`, `cudaMalloc3D`, `cudaMemcpy3D`, `cudaMemset2D` | [`PitchedBuffer`], [`copy_part`] | yes |
//! | `cudaMemPool…` | [`MemoryPool`] | yes, with export to another process; access for another device only on the stand-in driver |
//! | `cuMemCreate`, `cuMemMap` | [`PhysicalMemory`], [`AddressRange`], [`GrowableTensor`] | yes, with export to another process |
//! | `cuMulticast…` | [`Multicast`] | only the refusal; the rest on the stand-in driver |

pub use crate::{
    memory::{AddressRange, Mapping, MemoryPool, Multicast, PhysicalMemory, PoolUsage, Protection},
    tensor::{
        Advice, Fill, GrowableTensor, ManagedTensor, PitchedBuffer, Placement, Processor, Raster,
        RasterMut, copy_part,
    },
};
