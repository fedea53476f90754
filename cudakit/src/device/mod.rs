//! What a device is, and what it allows.

#[cfg(feature = "test-support")]
mod builder;

use std::fmt;

#[cfg(feature = "test-support")]
pub use builder::DeviceAttributesBuilder;

use crate::{
    ComputeCapability, CudaVersion, DriverError,
    driver::device::{self, Attribute, Device},
};

/// The fixed facts about one GPU and its driver, read once.
///
/// It prints as `NVIDIA H100 80GB HBM3 (compute capability 9.0, driver for CUDA 13.0)`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeviceAttributes {
    name: String,
    compute_capability: ComputeCapability,
    driver_version: CudaVersion,
    total_memory: usize,
    multiprocessors: u32,
    max_threads_per_block: u32,
    max_block: [u32; 3],
    max_grid: [u32; 3],
    max_shared_memory: u32,
    cooperative_launch: bool,
    clusters: bool,
    shares_page_tables: bool,
    copies_in_batches: bool,
}

impl DeviceAttributes {
    /// Starts the driver if need be, and asks it about one device. It creates no context.
    pub(crate) fn query(ordinal: usize) -> Result<Self, DriverError> {
        let device = Device::get(ordinal)?;
        let driver_version = device::driver_version()?;
        let get = |attribute| device.attribute(attribute);
        Ok(Self {
            name: device.name()?,
            compute_capability: ComputeCapability::new(
                get(Attribute::CapabilityMajor)?,
                get(Attribute::CapabilityMinor)?,
            ),
            driver_version,
            total_memory: device.total_memory()?,
            multiprocessors: get(Attribute::MultiprocessorCount)?,
            max_threads_per_block: get(Attribute::MaxThreadsPerBlock)?,
            max_block: [
                get(Attribute::MaxBlockX)?,
                get(Attribute::MaxBlockY)?,
                get(Attribute::MaxBlockZ)?,
            ],
            max_grid: [
                get(Attribute::MaxGridX)?,
                get(Attribute::MaxGridY)?,
                get(Attribute::MaxGridZ)?,
            ],
            // A device that has nothing to opt in to may report zero for that.
            max_shared_memory: get(Attribute::MaxSharedMemoryPerBlockOptIn)?
                .max(get(Attribute::MaxSharedMemoryPerBlock)?),
            cooperative_launch: get(Attribute::CooperativeLaunch)? != 0,
            // Older drivers refuse the question.
            clusters: driver_version >= CudaVersion::new(11, 8)
                && get(Attribute::ClusterLaunch)? != 0,
            shares_page_tables: get(Attribute::UsesHostPageTables)? != 0,
            copies_in_batches: driver_version >= CudaVersion::new(12, 8)
                && get(Attribute::CanUseHostPointerForRegisteredMemory)? != 0,
        })
    }

    /// The product's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The device's generation. To choose between code paths, use the target that was loaded.
    pub fn compute_capability(&self) -> ComputeCapability {
        self.compute_capability
    }

    /// The newest CUDA that the driver supports.
    pub fn driver_version(&self) -> CudaVersion {
        self.driver_version
    }

    /// The device's memory, in bytes.
    pub fn total_memory(&self) -> usize {
        self.total_memory
    }

    /// The number of streaming multiprocessors.
    pub fn multiprocessors(&self) -> u32 {
        self.multiprocessors
    }

    /// The most threads in a block. A kernel may allow fewer.
    pub fn max_threads_per_block(&self) -> u32 {
        self.max_threads_per_block
    }

    /// The most threads along each axis of a block.
    pub fn max_block(&self) -> [u32; 3] {
        self.max_block
    }

    /// The most blocks along each axis of a grid.
    pub fn max_grid(&self) -> [u32; 3] {
        self.max_grid
    }

    /// The most bytes of shared memory for a block, static and dynamic together.
    pub fn max_shared_memory(&self) -> u32 {
        self.max_shared_memory
    }

    /// Whether the device runs cooperative launches.
    pub fn supports_cooperative_launch(&self) -> bool {
        self.cooperative_launch
    }

    /// Whether the device groups blocks into clusters.
    pub fn supports_clusters(&self) -> bool {
        self.clusters
    }

    /// Whether the device reaches all host memory as the host does, pinned or not.
    #[cfg(feature = "driver")]
    #[inline]
    pub(crate) fn shares_page_tables(&self) -> bool {
        self.shares_page_tables
    }

    /// The driver's version, if `cuMemcpyBatchAsync` can be used.
    ///
    /// A batch reaches registered memory at the host's address. Where the device has it at another,
    /// as under WSL 2, the copy faults and the context is lost.
    #[cfg(feature = "driver")]
    #[inline]
    pub(crate) fn batch_driver(&self) -> Option<CudaVersion> {
        self.copies_in_batches.then_some(self.driver_version)
    }
}

impl fmt::Display for DeviceAttributes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} (compute capability {}, driver for CUDA {})",
            self.name, self.compute_capability, self.driver_version
        )
    }
}
