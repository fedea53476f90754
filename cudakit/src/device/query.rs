//! Reading a device's attributes from the driver.

use cudakit_core::{
    probe::DriverError,
    target::{ComputeCapability, CudaVersion},
};

use super::DeviceAttributes;
use crate::driver::{
    device,
    device::{Attribute, Device},
};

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

    /// Whether the device reaches all host memory as the host does, pinned or not.
    #[inline]
    pub(crate) fn shares_page_tables(&self) -> bool {
        self.shares_page_tables
    }

    /// The driver's version, if `cuMemcpyBatchAsync` can be used.
    ///
    /// A batch reaches registered memory at the host's address. Where the device has it at another,
    /// as under WSL 2, the copy faults and the context is lost.
    #[inline]
    pub(crate) fn batch_driver(&self) -> Option<CudaVersion> {
        self.copies_in_batches.then_some(self.driver_version)
    }
}
