//! A GPU: its attributes, its context, and the memory pools that the context owns.

#[cfg(feature = "test-support")]
mod builder;
#[cfg(feature = "control")]
mod capability;
#[cfg(feature = "driver")]
mod gpu;
#[cfg(feature = "control")]
mod green;
#[cfg(feature = "control")]
mod handle;
#[cfg(feature = "control")]
mod peer;
#[cfg(feature = "driver")]
mod pools;
#[cfg(feature = "driver")]
mod query;

use std::fmt;

#[cfg(feature = "test-support")]
pub use builder::DeviceAttributesBuilder;
use cudakit_core::target::{ComputeCapability, CudaVersion};
#[cfg(feature = "driver")]
pub(crate) use pools::pinned::PinnedBlock;
#[cfg(feature = "driver")]
pub use {gpu::Gpu, pools::Pools};
#[cfg(feature = "control")]
pub use {
    green::{GreenContext, Split},
    handle::{Device, Uuid},
};

/// The fixed facts about one GPU and its driver, read once.
///
/// It prints as `NVIDIA H100 80GB HBM3 (compute capability 9.0, driver for CUDA 13.0)`.
///
/// ```no_run
/// # fn f(device: &cudakit::DeviceAttributes) {
/// // `device` is `gpu.attributes()`.
/// println!("{} has {} multiprocessors", device.name(), device.multiprocessors());
/// # }
/// ```
#[doc(alias("cudaDeviceProp", "cudaGetDeviceProperties"))]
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
