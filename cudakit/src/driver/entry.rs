//! The driver's functions that cudakit does not wrap.

use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    ptr,
    ptr::NonNull,
};

use cudakit_core::target::CudaVersion;

use super::device;
use crate::error::Error;

/// The driver's function `name`, with the signature that it has in the cuda.h of `version`. `None`
/// if that version has no such function. Feature: `control`.
///
/// `name` has no suffix such as `_v2`. The address stays valid for good.
///
/// ```no_run
/// use cudakit::{CudaVersion, control::entry_point};
///
/// type GetMode = unsafe extern "system" fn(*mut u32) -> u32;
/// if let Some(address) = entry_point(c"cuModuleGetLoadingMode", CudaVersion::new(12, 0))? {
///     let (get, mut mode): (GetMode, _) = (unsafe { std::mem::transmute(address) }, 0);
///     assert_eq!(unsafe { get(&mut mode) }, 0);
/// }
/// # Ok::<(), cudakit::Error>(())
/// ```
///
/// # Errors
/// There is no driver, or it is older than `version` or than CUDA 12.0.
#[doc(alias = "cuGetProcAddress")]
pub fn entry_point(name: &CStr, version: CudaVersion) -> Result<Option<NonNull<c_void>>, Error> {
    // An older driver would answer with its own newest signature, which may be another.
    let newest = device::driver_version()?;
    if version > newest || version.minor() > 99 {
        let reason = format!("the driver is for CUDA {newest}, and knows no function of {version}");
        return Err(Error::invalid("the version", reason));
    }
    let code = (version.major() * 1000 + version.minor() * 10) as c_int;
    let (mut function, mut status) = (ptr::null_mut(), 0);
    // SAFETY: the name is a C string, and the call writes one pointer and one integer.
    match unsafe { cuGetProcAddress_v2(name.as_ptr(), &mut function, code, 0, &mut status) } {
        Err(error) if error.code() == Some(CUDA_ERROR_NOT_FOUND) => Ok(None),
        other => Ok(other.map(|()| NonNull::new(function))?),
    }
}

entry_points! {
    pub(crate) fn cuGetProcAddress_v2(
        name: *const c_char, function: *mut *mut c_void, version: c_int, flags: u64,
        status: *mut c_uint,
    ) since 12.0;
}

constants! {
    CUDA_ERROR_NOT_FOUND = 500,
}
