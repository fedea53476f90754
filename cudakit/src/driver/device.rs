//! Starting the driver, and asking about its devices.

use std::ffi::{CStr, c_char, c_int, c_uint};

use cudakit_core::{
    probe::{DriverError, no_such_device},
    target::CudaVersion,
};

entry_points! {
    fn cuInit(flags: c_uint);
    fn cuDriverGetVersion(version: *mut c_int);
    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGet(device: *mut c_int, ordinal: c_int);
    fn cuDeviceGetName(name: *mut c_char, capacity: c_int, device: c_int);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: c_uint, device: c_int);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: c_int);
}

/// A `CUdevice_attribute`.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Attribute {
    MaxThreadsPerBlock = 1,
    MaxBlockX = 2,
    MaxBlockY = 3,
    MaxBlockZ = 4,
    MaxGridX = 5,
    MaxGridY = 6,
    MaxGridZ = 7,
    MaxSharedMemoryPerBlock = 8,
    MultiprocessorCount = 16,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    CanUseHostPointerForRegisteredMemory = 91,
    CooperativeLaunch = 95,
    MaxSharedMemoryPerBlockOptIn = 97,
    UsesHostPageTables = 100,
    ClusterLaunch = 120,
}

/// Starts the driver if need be, and counts its devices. There is at least one.
pub(crate) fn count() -> Result<usize, DriverError> {
    let mut count = 0;
    // SAFETY: zero is the only valid value of the flags.
    unsafe { cuInit(0) }?;
    // SAFETY: it writes one integer.
    unsafe { cuDeviceGetCount(&mut count) }?;
    match usize::try_from(count) {
        Ok(count @ 1..) => Ok(count),
        _ => Err(DriverError::NoDevice),
    }
}

/// The newest CUDA that the driver supports.
pub(crate) fn driver_version() -> Result<CudaVersion, DriverError> {
    let mut code = 0;
    // SAFETY: it writes one integer.
    unsafe { cuDriverGetVersion(&mut code) }?;
    Ok(CudaVersion::from_code(code.unsigned_abs()))
}

/// A `CUdevice`: a number that the driver checks on each use.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Device(pub(crate) c_int);

impl Device {
    /// Starts the driver if need be, and finds the device numbered `ordinal`.
    pub(crate) fn get(ordinal: usize) -> Result<Self, DriverError> {
        let count = count()?;
        if ordinal >= count {
            return Err(no_such_device(ordinal, count));
        }
        let mut device = 0;
        // SAFETY: it writes one integer.
        unsafe { cuDeviceGet(&mut device, ordinal as c_int) }?;
        Ok(Self(device))
    }

    pub(crate) fn name(self) -> Result<String, DriverError> {
        let mut name = [0_u8; 256];
        // SAFETY: the buffer is longer than the capacity given.
        unsafe { cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.0) }?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        Ok(name.to_string_lossy().into_owned())
    }

    pub(crate) fn attribute(self, attribute: Attribute) -> Result<u32, DriverError> {
        Ok(self.numbered_attribute(attribute as c_uint)?.unsigned_abs())
    }

    pub(crate) fn numbered_attribute(self, attribute: c_uint) -> Result<c_int, DriverError> {
        let mut value = 0;
        // SAFETY: it writes one integer.
        unsafe { cuDeviceGetAttribute(&mut value, attribute, self.0) }?;
        Ok(value)
    }

    pub(crate) fn total_memory(self) -> Result<usize, DriverError> {
        let mut bytes = 0;
        // SAFETY: it writes one `size_t`.
        unsafe { cuDeviceTotalMem_v2(&mut bytes, self.0) }?;
        Ok(bytes)
    }
}
