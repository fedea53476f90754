//! A device, without a context.

use std::{
    ffi::{CStr, c_int},
    fmt,
};

use cudakit_core::probe::DriverError;
use cudarc::driver::{
    CudaContext,
    sys::{CUdevice, CUdevice_attribute},
};

use super::{DeviceAttributes, Gpu};
use crate::driver::{Owned, device, owned::Destroy, peer::*, query::*};

/// One of the driver's devices. Asking about it creates no context, and so takes none of its
/// memory. Feature: `control`.
///
/// ```no_run
/// use cudakit::{Gpu, control::Device, cudarc::driver::sys::CUdevice_attribute::*};
///
/// for device in Device::all()? {
///     let cache = device.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?;
///     println!("{} at {}: {cache} bytes of L2", device.uuid()?, device.pci_bus_id()?);
///     if device.attributes()?.total_memory() >= 40 << 30 {
///         let gpu = Gpu::open(device.ordinal())?;
///     }
/// }
/// # Ok::<(), cudakit::Error>(())
/// ```
#[doc(alias("CUdevice", "cuDeviceGetAttribute"))]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Device {
    ordinal: usize,
    handle: c_int,
}

/// A device's lasting identity. It prints as `nvidia-smi` and CUDA_VISIBLE_DEVICES spell it.
/// Feature: `control`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid([u8; 16]);

impl Uuid {
    /// The bytes, which are Vulkan's `deviceUUID` too.
    pub fn to_bytes(self) -> [u8; 16] {
        self.0
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GPU")?;
        let mut bytes = self.0.iter().enumerate();
        bytes.try_for_each(|(at, byte)| match at {
            0 | 4 | 6 | 8 | 10 => write!(f, "-{byte:02x}"),
            _ => write!(f, "{byte:02x}"),
        })
    }
}

impl Device {
    /// The device numbered `ordinal`.
    ///
    /// # Errors
    /// There is no driver or no such device, or the driver will not start.
    pub fn get(ordinal: usize) -> Result<Self, DriverError> {
        let handle = device::Device::get(ordinal)?.0;
        Ok(Self { ordinal, handle })
    }

    /// Every device, which is at least one.
    ///
    /// # Errors
    /// There is no driver or no device, or the driver will not start.
    pub fn all() -> Result<Vec<Self>, DriverError> {
        (0..device::count()?).map(Self::get).collect()
    }

    pub(crate) fn of(context: &CudaContext) -> Self {
        Self {
            ordinal: context.ordinal(),
            handle: context.cu_device(),
        }
    }

    /// Its number, for [`Gpu::open`].
    pub fn ordinal(self) -> usize {
        self.ordinal
    }

    /// Its name, compute capability and limits.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn attributes(self) -> Result<DeviceAttributes, DriverError> {
        DeviceAttributes::query(self.ordinal)
    }

    /// Any other of its properties.
    ///
    /// # Errors
    /// The driver is too old to know the attribute.
    pub fn attribute(self, attribute: CUdevice_attribute) -> Result<i32, DriverError> {
        self.raw().numbered_attribute(attribute as u32)
    }

    /// Its identity, or that of its MIG instance.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn uuid(self) -> Result<Uuid, DriverError> {
        let mut bytes = [0; 16];
        // SAFETY: it writes 16 bytes.
        unsafe { cuDeviceGetUuid_v2(&mut bytes, self.handle) }?;
        Ok(Uuid(bytes))
    }

    /// Its place on the PCI bus, as `0000:3B:00.0`.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn pci_bus_id(self) -> Result<String, DriverError> {
        let mut text = [0_u8; 32];
        // SAFETY: the buffer is longer than the capacity given.
        unsafe { cuDeviceGetPCIBusId(text.as_mut_ptr().cast(), 31, self.handle) }?;
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default();
        Ok(text.to_string_lossy().into_owned())
    }

    /// Whether its kernels can be given the memory of `peer`, which is another device.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn can_access(self, peer: Self) -> Result<bool, DriverError> {
        let mut can = 0;
        // SAFETY: it writes one integer.
        unsafe { cuDeviceCanAccessPeer(&mut can, self.handle, peer.handle) }?;
        Ok(can != 0)
    }

    /// The driver's handle.
    pub fn cu_device(self) -> CUdevice {
        self.handle
    }

    pub(crate) fn raw(self) -> device::Device {
        device::Device(self.handle)
    }
}

impl Gpu {
    /// Its device. Feature: `control`.
    pub fn device(&self) -> Device {
        Device::of(self.context())
    }

    /// Has `create` write a handle, with the context current, and takes ownership of the handle.
    ///
    /// # Safety
    /// If `create` succeeds, `destroy` must be safe to call on its handle when the result is
    /// dropped.
    pub(crate) unsafe fn create<H: Copy + Default>(
        &self,
        destroy: Destroy<H>,
        create: impl FnOnce(&mut H) -> Result<(), DriverError>,
    ) -> Result<Owned<H>, DriverError> {
        let (_current, mut handle) = (self.enter()?, H::default());
        create(&mut handle)?;
        // SAFETY: the caller vouches for `destroy`.
        Ok(unsafe { Owned::new(self.context(), handle, destroy) })
    }

    /// The context's `CUctx_flags`. Feature: `control`.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn context_flags(&self) -> Result<u32, DriverError> {
        let (_current, mut flags) = (self.enter()?, 0);
        // SAFETY: it writes one integer.
        unsafe { cuCtxGetFlags(&mut flags) }?;
        Ok(flags)
    }

    /// Replaces [`context_flags`](Self::context_flags), such as how the host waits.
    /// Feature: `control`.
    ///
    /// # Errors
    /// The flags are invalid, or the driver is older than CUDA 12.1.
    pub fn set_context_flags(&self, flags: u32) -> Result<(), DriverError> {
        let _current = self.enter()?;
        // SAFETY: the driver checks the flags.
        unsafe { cuCtxSetFlags(flags) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uuid_prints_as_nvidia_smi_spells_it() {
        let uuid = Uuid(std::array::from_fn(|at| at as u8 * 17));
        assert_eq!(uuid.to_string(), "GPU-00112233-4455-6677-8899-aabbccddeeff");
    }
}
