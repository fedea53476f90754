//! A kernel that the driver has been asked about.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering},
};

use cudakit_core::{
    contract::{Contract, Shortcut},
    probe::DriverError,
    table::{Bounds, by_tier},
};

use super::{Signature, area::KernelInfo};
use crate::{
    device::DeviceAttributes,
    driver::{Current, RawFunction, RawModule, debug, function::Attribute},
};

/// What one kernel allows, on the device that it was loaded for.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Limits {
    /// As its registers and `__launch_bounds__` allow.
    pub(crate) max_threads: u32,
    pub(crate) registers: u32,
    pub(crate) static_shared: u32,
    pub(crate) max_dynamic_shared: u32,
    pub(crate) required_block: Option<[u32; 3]>,
    pub(crate) required_cluster: Option<[u32; 3]>,
    pub(crate) needs_cluster: bool,
    pub(crate) max_cluster: Option<u32>,
    pub(crate) blocks_are_clusters: bool,
}

/// A kernel of a loaded module, with all that later launches need to know.
#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) raw: RawFunction,
    pub(crate) limits: Limits,
    pub(crate) has_opaque: bool,
    pub(crate) contract: Option<Contract>,
    pub(crate) shortcut: Option<Shortcut>,
    /// Whether `CUDAKIT_DEBUG` is on.
    pub(crate) is_watched: bool,
    /// Parsed only if a launch needs it checked.
    pub(crate) signature: OnceLock<Signature>,
    /// The most dynamic shared memory that it takes before it is opted in to more.
    default_dynamic_shared: u32,
    opted_in: AtomicBool,
    /// The block of greatest occupancy without dynamic shared memory.
    occupancy_block: OnceLock<u32>,
}

impl Function {
    /// `tier` is the mask of the tier that `module` was loaded from.
    pub(crate) fn resolve(
        current: &Current,
        module: &RawModule,
        device: &DeviceAttributes,
        info: &KernelInfo,
        tier: u64,
    ) -> Result<Self, DriverError> {
        let raw = module.function(current, &info.symbol.c_name())?;
        let get = |attribute| raw.attribute(current, attribute);
        let bounds = info.bounds.iter().find(|bounds| bounds.tiers & tier != 0);
        let bounds = bounds.copied().unwrap_or_else(Bounds::default);
        let unless_zero = |dims: [u32; 3]| (!dims.contains(&0)).then_some(dims);
        let static_shared = get(Attribute::StaticSharedBytes)?;
        let mut limits = Limits {
            max_threads: get(Attribute::MaxThreadsPerBlock)?,
            registers: get(Attribute::Registers)?,
            static_shared,
            max_dynamic_shared: device.max_shared_memory().saturating_sub(static_shared),
            required_block: unless_zero(bounds.block),
            max_cluster: Some(bounds.max_cluster).filter(|&blocks| blocks != 0),
            blocks_are_clusters: bounds.blocks_are_clusters,
            ..Limits::default()
        };
        if device.supports_clusters() {
            limits.needs_cluster = get(Attribute::ClusterSizeMustBeSet)? != 0;
            limits.required_cluster = unless_zero([
                get(Attribute::RequiredClusterX)?,
                get(Attribute::RequiredClusterY)?,
                get(Attribute::RequiredClusterZ)?,
            ]);
        }
        let contract = by_tier(info.contracts).find(|it| it.0 & tier != 0);
        let contract = contract.and_then(|it| it.1.parse::<Contract>().ok());
        Ok(Self {
            shortcut: contract.as_ref().and_then(Contract::shortcut),
            contract,
            default_dynamic_shared: get(Attribute::MaxDynamicSharedBytes)?,
            raw,
            limits,
            has_opaque: Signature::has_opaque(info.signature),
            is_watched: debug::is_on(),
            signature: OnceLock::new(),
            opted_in: AtomicBool::new(false),
            occupancy_block: OnceLock::new(),
        })
    }

    /// Whether the kernel can have `bytes` of dynamic shared memory as it is, given that they fit.
    #[inline]
    pub(crate) fn allows_shared(&self, bytes: u32) -> bool {
        bytes <= self.default_dynamic_shared || self.opted_in.load(Ordering::Acquire)
    }

    /// Lets the kernel have `bytes` of dynamic shared memory, which are within its limits.
    ///
    /// It opts in to all there is, so that threads which launch with different sizes cannot lower
    /// each other's allowance.
    #[inline]
    pub(crate) fn allow_shared(&self, current: &Current, bytes: u32) -> Result<(), DriverError> {
        if !self.allows_shared(bytes) {
            let all = self.limits.max_dynamic_shared;
            self.raw
                .set(current, Attribute::MaxDynamicSharedBytes, all)?;
            self.opted_in.store(true, Ordering::Release);
        }
        Ok(())
    }

    /// What [`occupancy_block`](Self::occupancy_block) gives, if that takes no call of the driver.
    #[inline]
    pub(crate) fn known_occupancy_block(&self, shared: u64) -> Option<u32> {
        self.occupancy_block.get().copied().filter(|_| shared == 0)
    }

    /// The block size that keeps the most threads resident, beside `shared` dynamic bytes.
    pub(crate) fn occupancy_block(
        &self,
        current: &Current,
        shared: u32,
    ) -> Result<u32, DriverError> {
        if let Some(threads) = self.known_occupancy_block(shared.into()) {
            return Ok(threads);
        }
        self.allow_shared(current, shared)?;
        let threads = self.raw.occupancy_block(current, shared)?;
        if shared == 0 {
            self.occupancy_block.get_or_init(|| threads);
        }
        Ok(threads)
    }
}
