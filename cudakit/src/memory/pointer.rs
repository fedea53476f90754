//! What the driver knows of an address.

use std::{ffi::c_int, ops::Range};

use cudakit_core::probe::DriverError;

use super::DeviceAddress;
use crate::{
    device::{Device, Gpu},
    driver::{host::cuPointerGetAttributes, query::*},
};

/// The kind of memory at an address. Feature: `control`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// A device's own memory.
    Device,
    /// Host memory that is pinned or registered.
    Pinned,
    /// Managed memory.
    Managed,
}

/// What the driver knows of an address. Feature: `control`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PointerInfo {
    /// The kind of its memory.
    pub kind: MemoryKind,
    /// The device that the memory was allocated on or for, if there is one.
    pub device: Option<Device>,
    /// The addresses of the whole allocation or reservation.
    pub range: Range<u64>,
}

impl Gpu {
    /// What the driver knows of `address`. It knows nothing of ordinary host memory.
    /// Feature: `control`.
    ///
    /// ```no_run
    /// use cudakit::{DeviceTensor, Gpu, control::MemoryKind};
    ///
    /// let gpu = Gpu::open(0)?;
    /// let x = DeviceTensor::<f32>::zeros(&gpu, [4])?;
    /// assert_eq!(gpu.pointer_info(x.address())?.unwrap().kind, MemoryKind::Device);
    /// # Ok::<(), cudakit::Error>(())
    /// ```
    ///
    /// # Errors
    /// The driver refuses.
    #[doc(alias("cuPointerGetAttributes", "cudaPointerGetAttributes"))]
    pub fn pointer_info<T>(
        &self,
        address: DeviceAddress<T>,
    ) -> Result<Option<PointerInfo>, DriverError> {
        let (mut kind, mut is_managed, mut ordinal) = (0_u32, 0_u32, -1 as c_int);
        let (mut start, mut bytes) = (0_u64, 0_usize);
        let attributes = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_IS_MANAGED,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ];
        let values = [
            (&raw mut kind).cast(),
            (&raw mut is_managed).cast(),
            (&raw mut ordinal).cast(),
            (&raw mut start).cast(),
            (&raw mut bytes).cast(),
        ];
        let _current = self.enter()?;
        // SAFETY: each value has the size of its attribute, and any address may be asked about.
        unsafe { cuPointerGetAttributes(5, attributes.as_ptr(), values.as_ptr(), address.get()) }?;
        let kind = match kind {
            _ if is_managed != 0 => MemoryKind::Managed,
            CU_MEMORYTYPE_DEVICE => MemoryKind::Device,
            CU_MEMORYTYPE_HOST => MemoryKind::Pinned,
            _ => return Ok(None),
        };
        Ok(Some(PointerInfo {
            kind,
            device: usize::try_from(ordinal).ok().map(Device::get).transpose()?,
            range: start..start + bytes as u64,
        }))
    }
}
