//! What each [`Capability`] needs of the device and the driver.

use std::fmt;

use cudakit_core::{probe::DriverError, target::CudaVersion};

use super::{Device, Gpu};
use crate::{
    driver::{device, query::*},
    error::Error,
    types::Capability,
};

/// What a capability takes.
struct Needs {
    name: &'static str,
    driver: CudaVersion,
    /// An attribute of the device, and the bits of which it must have one.
    attribute: Option<(u32, u32)>,
    device: &'static str,
}

impl Capability {
    #[rustfmt::skip]
    fn needs(self) -> Needs {
        const LINUX: &str = "Linux, and a device that exports file descriptors";
        let any = |attribute| Some((attribute, !0));
        let (name, (major, minor), attribute, device) = match self {
            Self::ManagedMemory => ("managed memory", (11, 0),
                any(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY), "a device with unified memory"),
            Self::ManagedPaging => ("paging of managed memory", (11, 0),
                any(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS),
                "a device with concurrent managed access, as on Linux outside WSL and Tegra"),
            Self::MemoryPools => ("a memory pool", (11, 2),
                any(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED),
                "a device with stream-ordered allocation"),
            Self::ShareablePools => ("a shareable pool", (11, 3),
                Some((CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES,
                    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)), LINUX),
            Self::VirtualMemory => ("virtual memory", (11, 0),
                any(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED),
                "a device with virtual memory management"),
            Self::ShareableMemory => ("shareable memory", (11, 0),
                any(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED), LINUX),
            Self::Multicast => ("multicast", (12, 1),
                any(CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED),
                "devices of compute capability 9.0 or later, joined by an NVSwitch"),
            Self::Ipc => ("sharing between processes", (12, 0),
                any(CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED), "a device and platform with CUDA IPC"),
            Self::TensorMaps => ("a tensor map", (12, 0),
                any(CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED), "compute capability 9.0"),
            Self::AccessWindows => ("an access window", (11, 8),
                any(CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE),
                "compute capability 8.0, outside MIG"),
            Self::KernelLibraries => ("a kernel library", (12, 0), None, ""),
            Self::GreenContexts => ("a green context", (12, 5), None, ""),
            Self::TimelineSemaphores => ("a timeline semaphore", (11, 2),
                any(CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED),
                "a device that imports them"),
        };
        Needs { name, driver: CudaVersion::new(major, minor), attribute, device }
    }

    /// What `device` lacks for it, in words. An old driver is not asked about new attributes.
    fn lack(self, device: Device) -> Result<Option<String>, DriverError> {
        let needs = self.needs();
        let found = device::driver_version()?;
        if found < needs.driver {
            let wanted = needs.driver;
            return Ok(Some(format!(
                "a driver for CUDA {wanted} or later, and this one is for {found}"
            )));
        }
        let Some((attribute, bits)) = needs.attribute else {
            return Ok(None);
        };
        let is_met = device.raw().numbered_attribute(attribute)? as u32 & bits != 0;
        Ok((!is_met).then(|| needs.device.to_owned()))
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.needs().name)
    }
}

impl Gpu {
    pub(crate) fn require(&self, capability: Capability) -> Result<(), Error> {
        self.device().require(capability)
    }
}

impl Device {
    /// Whether it and the driver have `capability`.
    ///
    /// ```no_run
    /// use cudakit::control::Capability;
    ///
    /// let gpu = cudakit::Gpu::open(0)?;
    /// if !gpu.device().supports(Capability::TensorMaps)? {
    ///     println!("copying tiles by hand");
    /// }
    /// # Ok::<(), cudakit::Error>(())
    /// ```
    ///
    /// # Errors
    /// The driver refuses the question.
    pub fn supports(self, capability: Capability) -> Result<bool, DriverError> {
        Ok(capability.lack(self)?.is_none())
    }

    pub(crate) fn require(self, capability: Capability) -> Result<(), Error> {
        match capability.lack(self)? {
            None => Ok(()),
            Some(needs) => Err(Error::Unsupported { capability, needs }),
        }
    }
}
