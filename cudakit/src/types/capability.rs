//! What only some devices and drivers can do.

/// Something that a device, its driver or its platform may lack. Feature: `control`.
///
/// [`Device::supports`](crate::control::Device::supports) asks about one. Using one that is lacking
/// is an [`Error::Unsupported`](crate::Error::Unsupported).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Capability {
    /// Memory that both the host and the device address.
    ManagedMemory,
    /// Managed memory that moves by the page, and so takes prefetches and advice.
    ManagedPaging,
    /// Stream-ordered pools.
    MemoryPools,
    /// Pools that another process can import.
    ShareablePools,
    /// Reserving addresses and mapping memory there.
    VirtualMemory,
    /// Such memory that another process can import.
    ShareableMemory,
    /// Stores that reach several devices at once.
    Multicast,
    /// Handles to memory and events for another process.
    Ipc,
    /// Descriptions of tensors for the Tensor Memory Accelerator.
    TensorMaps,
    /// Keeping part of a buffer in the L2 cache.
    AccessWindows,
    /// Loading an artifact for all contexts at once.
    KernelLibraries,
    /// Running on some of the multiprocessors.
    GreenContexts,
    /// Importing semaphores that count.
    TimelineSemaphores,
}
