//! Paths as NVRTC reads them.

use std::path::Path;

/// The bytes by which NVRTC finds `path`, unless there are none.
#[cfg(not(windows))]
pub(super) fn encode(path: &Path) -> Option<Vec<u8>> {
    Some(path.to_str()?.into())
}

/// The bytes by which NVRTC finds `path`, unless there are none. It takes the ANSI code page.
#[cfg(windows)]
pub(super) fn encode(path: &Path) -> Option<Vec<u8>> {
    use std::{os::windows::ffi::OsStrExt, ptr};

    use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar, WideCharToMultiByte};

    let wide = Vec::from_iter(path.as_os_str().encode_wide());
    let (mut bytes, mut again) = (vec![0; wide.len() * 4], vec![0; wide.len()]);
    let capacity = i32::try_from(bytes.len()).ok()?;
    let (len, out) = (capacity / 4, bytes.as_mut_ptr());
    // SAFETY: both buffers have the lengths given, and the last two pointers may be null.
    let written = unsafe {
        WideCharToMultiByte(
            CP_ACP,
            0,
            wide.as_ptr(),
            len,
            out,
            capacity,
            ptr::null(),
            ptr::null_mut(),
        )
    };
    // SAFETY: that many bytes were written, and `again` is as long as `wide`.
    unsafe { MultiByteToWideChar(CP_ACP, 0, out, written, again.as_mut_ptr(), len) };
    bytes.truncate(written.unsigned_abs() as usize);
    // A character that the code page lacks has become another, which would name another folder.
    (again == wide).then_some(bytes)
}

/// What is wrong with a path that has no such bytes.
pub(super) const FAULT: &str = if cfg!(windows) {
    "has a character that the system's code page lacks"
} else {
    "is not UTF-8"
};
