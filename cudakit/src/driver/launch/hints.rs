//! The launch attributes that only tune a kernel.

use std::ffi::c_uint;

use cudakit_core::target::CudaVersion;

use super::Attribute;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Hints {
    pub(crate) priority: Option<i32>,
    /// In percent.
    pub(crate) carve_out: Option<u8>,
    pub(crate) window: Option<Window>,
}

/// Memory that is to persist in the L2 cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Window {
    pub(crate) address: u64,
    pub(crate) bytes: u32,
    /// The bits of an `f32`.
    pub(crate) fraction: u32,
}

impl Hints {
    #[inline(always)]
    pub(crate) fn any(&self) -> bool {
        self.priority.is_some() | self.carve_out.is_some() | self.window.is_some()
    }

    pub(crate) fn are_known_to(&self, driver: CudaVersion) -> bool {
        self.carve_out.is_none() || driver >= CudaVersion::new(12, 5)
    }

    /// The launch's other attributes, followed by one for each hint.
    pub(super) fn append_to(&self, [a, b, c]: [Attribute; 3]) -> [Attribute; 6] {
        let window = self.window.map(|it| AccessPolicyWindow {
            address: it.address,
            bytes: it.bytes as usize,
            hit_ratio: f32::from_bits(it.fraction),
            hit: CU_ACCESS_PROPERTY_PERSISTING,
            miss: CU_ACCESS_PROPERTY_STREAMING,
            _padding: 0,
        });
        let id = CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
        let priority = Attribute::new(CU_LAUNCH_ATTRIBUTE_PRIORITY, self.priority);
        let carve_out = Attribute::new(id, self.carve_out.map(u32::from));
        let window = Attribute::new(CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, window);
        [a, b, c, priority, carve_out, window]
    }
}

structs! {
    struct AccessPolicyWindow as CUaccessPolicyWindow {
        address as "base_ptr": u64,
        bytes as "num_bytes": usize,
        hit_ratio as "hitRatio": f32,
        hit as "hitProp": c_uint,
        miss as "missProp": c_uint,
        _padding: u32,
    }
}

constants! {
    CU_ACCESS_PROPERTY_STREAMING = 1,
    CU_ACCESS_PROPERTY_PERSISTING = 2,
    CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW = 1,
    CU_LAUNCH_ATTRIBUTE_PRIORITY = 8,
    CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT = 14,
}
