//! From a [`Launch`] to the driver's numbers: pure checks against the kernel and the device.

use cudakit_core::target::ComputeCapability;

use super::{
    Launch,
    config::{Block, Size},
};
use crate::{
    device::DeviceAttributes, driver::RawLaunch, error::KernelErrorKind as Error, module::Limits,
    types::Dim3,
};

/// The block of [`Launch::linear`]: whole warps, and several blocks to a multiprocessor.
const DEFAULT_BLOCK: u32 = 256;

/// The most blocks in a cluster on any device. The driver knows whether this one has that many.
const LARGEST_CLUSTER: u32 = 16;

/// A kernel on a device.
#[derive(Debug, Clone, Copy)]
pub(super) struct Planner<'a> {
    pub(super) kernel: &'a Limits,
    pub(super) device: &'a DeviceAttributes,
}

impl Planner<'_> {
    /// The launch to make, or `None` if it is empty.
    ///
    /// `by_occupancy` gives the block size of greatest occupancy beside so much shared memory.
    pub(super) fn plan(
        self,
        launch: &Launch,
        by_occupancy: impl FnOnce(u32) -> Result<u32, Error>,
    ) -> Result<Option<RawLaunch>, Error> {
        self.check_support(launch)?;
        let shared = self.shared(launch.shared)?;
        let block = self.block(match (launch.block, self.kernel.required_block) {
            (Block::Given(block), _) => block,
            (_, Some(required)) => required.into(),
            (Block::Default, None) => DEFAULT_BLOCK.min(self.kernel.max_threads).into(),
            (Block::MaxOccupancy, None) => by_occupancy(shared)?.into(),
        })?;
        let cluster = self.cluster(launch.cluster)?;
        Ok(self
            .grid(launch.size, block, cluster)?
            .map(|grid| RawLaunch {
                grid,
                block,
                shared,
                cluster,
                cooperative: launch.cooperative,
                programmatic: launch.programmatic,
                hints: launch.hints,
            }))
    }

    /// What [`plan`](Self::plan) gives for a valid launch with blocks and no options, in a few
    /// instructions. `None` leaves the launch to `plan`.
    #[inline(always)]
    pub(super) fn plan_fast(
        self,
        launch: &Launch,
        by_occupancy: impl FnOnce() -> Option<u32>,
    ) -> Option<RawLaunch> {
        let Self { kernel, device } = self;
        if launch.cluster.is_some()
            || launch.cooperative
            || launch.programmatic
            || launch.hints.any()
            || launch.shared > kernel.max_dynamic_shared.into()
            || kernel.needs_cluster
            || kernel.required_cluster.is_some()
            || kernel.required_block.is_some()
        {
            return None;
        }
        let [bx, by, bz] = match launch.block {
            Block::Given(block) => block.within(device.max_block())?,
            Block::Default => [DEFAULT_BLOCK.min(kernel.max_threads), 1, 1],
            Block::MaxOccupancy => [by_occupancy()?, 1, 1],
        };
        if !(1..=kernel.max_threads).contains(&bx.saturating_mul(by).saturating_mul(bz)) {
            return None;
        }
        let grid = match launch.size {
            Size::Blocks(grid) => grid,
            Size::Threads(threads) => cover(threads, [bx, by, bz], [1; 3]),
        };
        let [gx, gy, gz] = grid.within(device.max_grid())?;
        let planned = (gx != 0 && gy != 0 && gz != 0).then_some(RawLaunch {
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            shared: launch.shared as u32,
            ..RawLaunch::default()
        });
        debug_assert_eq!(self.plan(launch, |_| Ok(bx)), Ok(planned));
        planned
    }

    fn check_support(self, launch: &Launch) -> Result<(), Error> {
        let device = self.device;
        let (feature, needs) = if launch.cluster.is_some() && !device.supports_clusters() {
            ("thread block clusters", "compute capability 9.0")
        } else if launch.programmatic && device.compute_capability() < ComputeCapability::new(9, 0)
        {
            ("programmatic dependent launch", "compute capability 9.0")
        } else if launch.cooperative && !device.supports_cooperative_launch() {
            ("cooperative launch", "a driver mode that supports it")
        } else if !launch.hints.are_known_to(device.driver_version()) {
            ("a launch's own carve-out", "a driver for CUDA 12.5")
        } else {
            return Ok(());
        };
        Err(Error::Unsupported { feature, needs })
    }

    pub(super) fn shared(self, bytes: u64) -> Result<u32, Error> {
        let max = self.kernel.max_dynamic_shared;
        match u32::try_from(bytes) {
            Ok(bytes) if bytes <= max => Ok(bytes),
            _ => Err(Error::SharedMemoryTooLarge {
                bytes,
                max,
                static_bytes: self.kernel.static_shared,
            }),
        }
    }

    pub(super) fn block(self, block: Dim3) -> Result<[u32; 3], Error> {
        if let Some(required) = self.kernel.required_block.map(Dim3::from)
            && required != block
        {
            return Err(Error::BlockMismatch { block, required });
        }
        if block.volume() > self.kernel.max_threads.into() {
            return Err(Error::BlockTooLarge {
                block,
                max_threads: self.kernel.max_threads,
                registers: self.kernel.registers,
            });
        }
        match block.within(self.device.max_block()) {
            Some(axes) if block.volume() != 0 => Ok(axes),
            _ => Err(Error::BlockOutOfRange {
                block,
                max: self.device.max_block().into(),
            }),
        }
    }

    fn cluster(self, asked: Option<Dim3>) -> Result<Option<[u32; 3]>, Error> {
        let cluster = match (asked, self.kernel.required_cluster.map(Dim3::from)) {
            (None, None) if self.kernel.needs_cluster => return Err(Error::ClusterRequired),
            (None, None) => return Ok(None),
            (Some(cluster), Some(required)) if cluster != required => {
                return Err(Error::ClusterMismatch { cluster, required });
            }
            (Some(cluster), _) | (_, Some(cluster)) => cluster,
        };
        let max = self.kernel.max_cluster.unwrap_or(LARGEST_CLUSTER);
        match cluster.within([max; 3]) {
            Some(axes) if (1..=max.into()).contains(&cluster.volume()) => Ok(Some(axes)),
            _ => Err(Error::ClusterOutOfRange { cluster, max }),
        }
    }

    fn grid(
        self,
        size: Size,
        block: [u32; 3],
        cluster: Option<[u32; 3]>,
    ) -> Result<Option<[u32; 3]>, Error> {
        let grid = match size {
            Size::Blocks(grid) => grid,
            Size::Threads(threads) => cover(threads, block, cluster.unwrap_or([1; 3])),
        };
        if grid.volume() == 0 {
            return Ok(None);
        }
        let Some(axes) = grid.within(self.device.max_grid()) else {
            let max = self.device.max_grid().into();
            return Err(Error::GridTooLarge { grid, max });
        };
        match cluster {
            Some(cluster) if (0..3).any(|axis| axes[axis] % cluster[axis] != 0) => {
                let cluster = cluster.into();
                Err(Error::PartialCluster { grid, cluster })
            }
            _ => Ok(Some(axes)),
        }
    }
}

/// The smallest grid of whole clusters that has `threads` along each axis.
#[inline(always)]
fn cover(threads: Dim3, block: [u32; 3], cluster: [u32; 3]) -> Dim3 {
    let [x, y, z] = threads.to_array();
    Dim3::new(
        blocks_for(x, block[0], cluster[0]),
        blocks_for(y, block[1], cluster[1]),
        blocks_for(z, block[2], cluster[2]),
    )
}

#[inline(always)]
fn blocks_for(threads: u64, block: u32, cluster: u32) -> u64 {
    let each = u64::from(block) * u64::from(cluster);
    // Three divisions would be the slowest part of a launch's checks.
    let clusters = if each.is_power_of_two() {
        (threads >> each.trailing_zeros()) + u64::from(threads & (each - 1) != 0)
    } else {
        threads.div_ceil(each)
    };
    clusters.saturating_mul(cluster.into())
}
