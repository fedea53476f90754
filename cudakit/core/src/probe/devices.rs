//! The devices of this machine, as far as a build cares.

use std::ffi::{CStr, c_char, c_int, c_uint};

use super::DriverError;
use crate::target::{ComputeCapability, CudaVersion};

queries! {
    fn cuInit(flags: c_uint);
    fn cuDriverGetVersion(version: *mut c_int);
    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGet(device: *mut c_int, ordinal: c_int);
    fn cuDeviceGetName(name: *mut c_char, capacity: c_int, device: c_int);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: c_uint, device: c_int);
}

const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: c_uint = 75;
const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: c_uint = 76;

/// One GPU.
#[derive(Debug, Clone)]
pub struct Device {
    /// The product's name.
    pub name: String,
    /// The device's generation.
    pub capability: ComputeCapability,
    /// The newest CUDA that its driver supports.
    pub driver: CudaVersion,
}

/// Every device that the driver sees, in its order: at least one. It creates no context.
///
/// # Errors
/// There is no driver or no device, or the driver will not start.
pub fn devices() -> Result<Vec<Device>, DriverError> {
    // SAFETY: zero is the only valid value of the flags.
    unsafe { cuInit(0) }?;
    // SAFETY: it writes one integer.
    let count = integer(|out| unsafe { cuDeviceGetCount(out) })?;
    if count <= 0 {
        return Err(DriverError::NoDevice);
    }
    (0..count).map(device).collect()
}

fn device(ordinal: c_int) -> Result<Device, DriverError> {
    // SAFETY: it writes one handle, which is an integer.
    let handle = integer(|out| unsafe { cuDeviceGet(out, ordinal) })?;
    // SAFETY: it writes the version as one integer.
    let driver = integer(|out| unsafe { cuDriverGetVersion(out) })?;
    // SAFETY: it writes the attribute as one integer.
    let attribute = |it| integer(|out| unsafe { cuDeviceGetAttribute(out, it, handle) });
    let mut name = [0_u8; 256];
    // SAFETY: the buffer is longer than the capacity given.
    unsafe { cuDeviceGetName(name.as_mut_ptr().cast(), 255, handle) }?;
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
    Ok(Device {
        name: name.to_string_lossy().into_owned(),
        capability: ComputeCapability::new(
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?.unsigned_abs(),
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?.unsigned_abs(),
        ),
        driver: CudaVersion::from_code(driver.unsigned_abs()),
    })
}

/// The integer that `call` writes.
fn integer(call: impl FnOnce(&mut c_int) -> Result<(), DriverError>) -> Result<c_int, DriverError> {
    let mut value = 0;
    call(&mut value).map(|()| value)
}
