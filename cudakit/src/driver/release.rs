//! The driver's release number, for which CUDA has no call.

use std::{
    ffi::{CStr, c_char, c_int, c_uint},
    fs,
};

use cudakit_core::parse;
use libloading::Library;

/// The library that is loaded comes first: in a container it can be newer than the kernel's module.
pub(crate) fn find() -> Option<String> {
    super::device::driver_version().ok()?;
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let mapped = in_maps(&String::from_utf8_lossy(&maps)).map(str::to_owned);
    mapped.or_else(from_management_library)
}

/// The numbers after the name of the library's file, as in `libcuda.so.580.65.06`.
fn in_maps(maps: &str) -> Option<&str> {
    maps.lines().find_map(|line| {
        let release = line.rsplit_once("/libcuda.so.")?.1.split(' ').next()?;
        // WSL's file is `libcuda.so.1.1`.
        let major: u32 = parse::digits(release.split_once('.')?.0)?;
        (major >= 100).then_some(release)
    })
}

/// Asks NVML, which is installed with the driver.
fn from_management_library() -> Option<String> {
    type Plain = unsafe extern "C" fn() -> c_int;
    type Version = unsafe extern "C" fn(*mut c_char, c_uint) -> c_int;
    const NAME: &str = if cfg!(windows) {
        "nvml.dll"
    } else {
        "libnvidia-ml.so.1"
    };

    // SAFETY: NVML's initialisers have no conditions.
    let library = unsafe { Library::new(NAME) }.ok()?;
    // SAFETY: these are the signatures that nvml.h gives.
    let (start, version, stop) = unsafe {
        (
            library.get::<Plain>("nvmlInit_v2").ok()?,
            library.get::<Version>("nvmlSystemGetDriverVersion").ok()?,
            library.get::<Plain>("nvmlShutdown").ok()?,
        )
    };
    let mut text = [0_u8; 96];
    // SAFETY: NVML counts its users, so it is stopped only if it was started. The buffer is longer
    // than the capacity given.
    let is_known = unsafe {
        start() == 0 && {
            let code = version(text.as_mut_ptr().cast(), 95);
            stop();
            code == 0
        }
    };
    let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?;
    is_known.then(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_release_is_in_the_name_of_the_mapped_file() {
        let maps =
            |file| format!("1-2 r--p 0 8:1 9 /lib/libc.so.6\n3-4 r--p 0 8:1 7 /lib/{file}\n");
        for file in ["libcuda.so.580.65.06", "libcuda.so.580.65.06 (deleted)"] {
            assert_eq!(in_maps(&maps(file)), Some("580.65.06"));
        }
        for file in ["libcuda.so.1", "libcuda.so.1.1", "libcudart.so.130.0"] {
            assert_eq!(in_maps(&maps(file)), None);
        }
    }
}
