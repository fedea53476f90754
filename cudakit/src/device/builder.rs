//! Devices that are made up.

use cudakit_core::target::{ComputeCapability, CudaVersion};

use super::DeviceAttributes;

/// Makes up [`DeviceAttributes`], so that code which depends on the device can be tested with none.
/// Feature: `test-support`.
///
/// ```
/// use cudakit::{ComputeCapability, CudaVersion, DeviceAttributesBuilder};
///
/// let device = DeviceAttributesBuilder::new(ComputeCapability::new(8, 9))
///     .driver_version(CudaVersion::new(12, 4))
///     .multiprocessors(58)
///     .build();
/// assert!(!device.supports_clusters());
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct DeviceAttributesBuilder(DeviceAttributes);

macro_rules! setters {
    ($($name:ident: $type:ty => $getter:ident;)*) => {$(
        #[doc = concat!("Sets [`DeviceAttributes::", stringify!($getter), "`].")]
        pub fn $name(mut self, value: $type) -> Self {
            self.0.$name = value;
            self
        }
    )*};
}

impl DeviceAttributesBuilder {
    /// A device of this capability under a driver for CUDA 13.0, with 16 GiB, 64 multiprocessors,
    /// the block and grid limits that all devices have, 48 KiB of shared memory, cooperative
    /// launch, and clusters from capability 9.0.
    pub fn new(compute_capability: ComputeCapability) -> Self {
        Self(DeviceAttributes {
            name: "Test GPU".to_owned(),
            compute_capability,
            driver_version: CudaVersion::new(13, 0),
            total_memory: 16 << 30,
            multiprocessors: 64,
            max_threads_per_block: 1024,
            max_block: [1024, 1024, 64],
            max_grid: [i32::MAX as u32, 65535, 65535],
            max_shared_memory: 48 << 10,
            cooperative_launch: true,
            clusters: compute_capability >= ComputeCapability::new(9, 0),
            shares_page_tables: false,
            copies_in_batches: false,
        })
    }

    /// Sets [`DeviceAttributes::name`].
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.0.name = name.into();
        self
    }

    setters! {
        driver_version: CudaVersion => driver_version;
        total_memory: usize => total_memory;
        multiprocessors: u32 => multiprocessors;
        max_threads_per_block: u32 => max_threads_per_block;
        max_block: [u32; 3] => max_block;
        max_grid: [u32; 3] => max_grid;
        max_shared_memory: u32 => max_shared_memory;
        cooperative_launch: bool => supports_cooperative_launch;
        clusters: bool => supports_clusters;
    }

    /// The attributes.
    pub fn build(self) -> DeviceAttributes {
        self.0
    }
}
