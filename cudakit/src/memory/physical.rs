//! Device memory that has no address yet.

use std::sync::Arc;

use super::linear::round_up;
use crate::{
    device::{Device, Gpu},
    driver::{Owned, pool::CU_MEM_ALLOCATION_TYPE_PINNED, vmm::*},
    error::Error,
    types::Capability,
};

/// Device memory that has no address until an [`AddressRange`](super::AddressRange) maps it.
/// Feature: `storage`.
///
/// Clones share it, and each mapping holds it. Its content starts out unknown.
#[doc(alias = "cuMemCreate")]
#[derive(Debug, Clone)]
pub struct PhysicalMemory {
    pub(crate) raw: Arc<Owned<u64>>,
    pub(crate) bytes: usize,
}

fn properties(gpu: &Gpu, handle_types: u32) -> AllocationProperties {
    AllocationProperties {
        kind: CU_MEM_ALLOCATION_TYPE_PINNED,
        handle_types,
        location: Location::device(gpu.device().cu_device()),
        ..Default::default()
    }
}

impl PhysicalMemory {
    /// At least `bytes` on the device of `gpu`, in whole units of its granularity.
    ///
    /// # Errors
    /// [`Error::Unsupported`], the size is zero, or [`Error::OutOfMemory`].
    pub fn new(gpu: &Gpu, bytes: usize) -> Result<Self, Error> {
        Self::exporting(gpu, bytes, 0)
    }

    pub(crate) fn exporting(gpu: &Gpu, bytes: usize, handle_types: u32) -> Result<Self, Error> {
        let bytes = round_up(bytes, Self::granularity(gpu)?)?;
        let properties = properties(gpu, handle_types);
        // SAFETY: the properties are whole, and each mapping holds the handle.
        let raw = gpu.pools().with_room(bytes, || unsafe {
            gpu.create(cuMemRelease, |raw| cuMemCreate(raw, bytes, &properties, 0))
        })?;
        let raw = Arc::new(raw);
        Ok(Self { raw, bytes })
    }

    /// The unit of sizes and offsets on the device of `gpu`: usually 2 MiB.
    ///
    /// # Errors
    /// [`Error::Unsupported`], or the driver refuses.
    pub fn granularity(gpu: &Gpu) -> Result<usize, Error> {
        gpu.require(Capability::VirtualMemory)?;
        let (_current, mut bytes) = (gpu.enter()?, 0);
        let least = CU_MEM_ALLOC_GRANULARITY_MINIMUM;
        // SAFETY: the properties are whole, and the call writes one size.
        unsafe { cuMemGetAllocationGranularity(&mut bytes, &properties(gpu, 0), least) }?;
        Ok(bytes)
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The device that made or imported it.
    pub fn device(&self) -> Device {
        Device::of(&self.raw.context)
    }

    /// The driver's `CUmemGenericAllocationHandle`, which is valid for as long as this is alive.
    pub fn cu_handle(&self) -> u64 {
        self.raw.get()
    }
}
