//! Who may touch some memory.

use crate::{device::Device, driver::vmm::*};

/// What a device's kernels may do with some memory. One that does more fails, with its context.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protection {
    /// Nothing.
    None,
    /// Read it.
    Read,
    /// Read and write it.
    ReadWrite,
}

impl Protection {
    pub(crate) fn for_device(self, device: Device) -> Grant {
        let flags = match self {
            Self::None => CU_MEM_ACCESS_FLAGS_PROT_NONE,
            Self::Read => CU_MEM_ACCESS_FLAGS_PROT_READ,
            Self::ReadWrite => CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        let location = Location::device(device.cu_device());
        Grant { location, flags }
    }

    pub(super) fn from_flags(flags: u32) -> Self {
        match flags {
            CU_MEM_ACCESS_FLAGS_PROT_READWRITE => Self::ReadWrite,
            CU_MEM_ACCESS_FLAGS_PROT_READ => Self::Read,
            _ => Self::None,
        }
    }
}
