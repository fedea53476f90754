//! The shape of a launch.

use cudarc::driver::LaunchConfig;

use crate::{
    driver::launch::hints::Hints,
    types::{Count, Dim3},
};

/// The shape of a launch: what CUDA C++ writes between `<<<` and `>>>`.
///
/// It is plain data, checked against the kernel and the device at each launch, before the driver is
/// called. A launch with no blocks does nothing. A size is any [`Count`]. cudarc's
/// `LaunchConfig` converts with `Launch::from`.
///
/// ```
/// use cudakit::Launch;
///
/// let (n, width, height) = (1_000_000_usize, 1920, 1080);
/// let elementwise = Launch::linear(n);
/// let image = Launch::covering((width, height), (16, 16));
/// let tiled = Launch::new((8, 8), 256).shared_memory(100 << 10).cluster(2);
/// ```
#[doc(alias("LaunchConfig", "CUlaunchConfig"))]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[must_use]
pub struct Launch {
    pub(super) size: Size,
    pub(super) block: Block,
    pub(super) shared: u64,
    pub(super) cluster: Option<Dim3>,
    pub(super) cooperative: bool,
    pub(super) programmatic: bool,
    pub(crate) hints: Hints,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Size {
    Blocks(Dim3),
    Threads(Dim3),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Block {
    Given(Dim3),
    Default,
    MaxOccupancy,
}

impl Launch {
    /// Exactly `grid` blocks of `block` threads.
    pub fn new(grid: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        Self::of(Size::Blocks(grid.into()), Block::Given(block.into()))
    }

    /// At least `threads` threads in one dimension. The kernel must check its index.
    ///
    /// A block has 256 threads, or as many as the kernel allows or requires.
    pub fn linear(threads: impl Count) -> Self {
        Self::of(Size::Threads(threads.into()), Block::Default)
    }

    /// As [`linear`](Self::linear), with the block size that keeps the most threads of this kernel
    /// resident on the device.
    pub fn by_occupancy(threads: impl Count) -> Self {
        Self::of(Size::Threads(threads.into()), Block::MaxOccupancy)
    }

    /// As few blocks of `block` threads, and whole clusters, as give at least `threads` along each
    /// axis. The kernel must check its indices.
    pub fn covering(threads: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        Self::of(Size::Threads(threads.into()), Block::Given(block.into()))
    }

    /// Gives each block `bytes` of dynamic shared memory. Where that and the kernel's static shared
    /// memory come to more than 48 KiB, the kernel is opted in.
    pub fn shared_memory(self, bytes: impl Count) -> Self {
        let shared = bytes.widen();
        Self { shared, ..self }
    }

    /// Groups the blocks into clusters of this size, from compute capability 9.0. The grid still
    /// counts blocks. Above 8 blocks, the kernel is opted in. `__cluster_dims__` and `__block_size__`
    /// take effect without this call.
    pub fn cluster(self, blocks: impl Into<Dim3>) -> Self {
        let cluster = Some(blocks.into());
        Self { cluster, ..self }
    }

    /// Runs all blocks at once, so that the grid can synchronise.
    /// [`Kernel::resident_blocks`](crate::Kernel::resident_blocks) says how many fit.
    pub fn cooperative(self) -> Self {
        Self {
            cooperative: true,
            ..self
        }
    }

    /// Lets the kernel start before the one ahead of it on the stream has finished, from compute
    /// capability 9.0. It must call `cudaGridDependencySynchronize` before it touches anything
    /// that the other one does.
    ///
    /// An event between the two kernels keeps them from overlapping, so this gains nothing where
    /// [cudarc records events](crate::Queue#the-order-of-cudarcs-buffers).
    pub fn programmatic_dependent(self) -> Self {
        Self {
            programmatic: true,
            ..self
        }
    }

    #[inline]
    pub(super) fn of(size: Size, block: Block) -> Self {
        Self {
            size,
            block,
            shared: 0,
            cluster: None,
            cooperative: false,
            programmatic: false,
            hints: Hints::default(),
        }
    }
}

impl From<LaunchConfig> for Launch {
    fn from(config: LaunchConfig) -> Self {
        Self::new(config.grid_dim, config.block_dim).shared_memory(config.shared_mem_bytes)
    }
}
