//! One shared library, opened.

use std::{
    error::Error,
    ffi::c_void,
    path::{Path, PathBuf},
    ptr::NonNull,
};

use cudakit_core::probe::is_absence;

/// A shared library, which is closed when this is dropped.
#[derive(Debug)]
pub(super) struct File(pub(super) libloading::Library);

/// Why a file was not opened.
#[derive(Debug)]
pub(super) enum Failure {
    Absent,
    /// It is there, and these are the system loader's words.
    Broken(String),
}

impl File {
    /// `path` is absolute, or a bare name for the system's loader to find.
    pub(super) fn open(path: &Path) -> Result<Self, Failure> {
        // SAFETY: the file has the name of one of NVIDIA's libraries, whose initialisers have no
        // conditions, and is in a place that the application or its user chose.
        let opened = unsafe {
            #[cfg(windows)]
            if path.is_absolute() {
                use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
                // With this flag, Windows does not take `/` for a separator.
                let path = PathBuf::from_iter(path.components());
                Library::load_with_flags(&path, LOAD_WITH_ALTERED_SEARCH_PATH).map(Into::into)
            } else {
                libloading::Library::new(path)
            }
            #[cfg(not(windows))]
            libloading::Library::new(path)
        };
        opened.map(Self).map_err(|error| {
            let reason = error.source().unwrap_or(&error).to_string();
            if !path.is_absolute() && is_absence(&path.to_string_lossy(), &reason) {
                Failure::Absent
            } else {
                Failure::Broken(reason)
            }
        })
    }

    pub(super) fn address(&self, symbol: &str) -> Option<NonNull<c_void>> {
        // SAFETY: any symbol's address is a pointer.
        NonNull::new(*unsafe { self.0.get::<*mut c_void>(symbol) }.ok()?)
    }

    /// The path of the file that defines `symbol`, where the system tells.
    #[cfg(unix)]
    pub(super) fn home_of(&self, symbol: &str) -> Option<PathBuf> {
        use std::{
            ffi::{CStr, OsStr, c_char, c_int},
            os::unix::ffi::OsStrExt,
            ptr,
        };

        unsafe extern "C" {
            /// `Dl_info` is four pointers, of which the first is the file's name.
            fn dladdr(address: *const c_void, info: *mut [*const c_char; 4]) -> c_int;
        }
        let mut info = [ptr::null(); 4];
        // SAFETY: it takes any address, and fills `info`.
        if unsafe { dladdr(self.address(symbol)?.as_ptr(), &mut info) } == 0 || info[0].is_null() {
            return None;
        }
        // SAFETY: the name is a C string for as long as the file is open.
        let name = unsafe { CStr::from_ptr(info[0]) };
        std::path::absolute(OsStr::from_bytes(name.to_bytes())).ok()
    }

    /// The path of the file that defines `symbol`, where the system tells.
    #[cfg(windows)]
    pub(super) fn home_of(&self, symbol: &str) -> Option<PathBuf> {
        use std::{ffi::OsString, os::windows::ffi::OsStringExt, ptr};

        use windows_sys::Win32::System::LibraryLoader::{
            GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
            GetModuleFileNameW, GetModuleHandleExW,
        };

        const FLAGS: u32 =
            GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
        /// The longest path, with its NUL.
        const CAPACITY: u32 = 1 << 15;

        let (address, mut module) = (self.address(symbol)?.as_ptr(), ptr::null_mut());
        // SAFETY: with these flags it takes any address, and writes a handle that needs no release.
        if unsafe { GetModuleHandleExW(FLAGS, address.cast(), &mut module) } == 0 {
            return None;
        }
        let mut name = vec![0; CAPACITY as usize];
        // SAFETY: `self` keeps the module loaded, and the buffer has that capacity.
        let len = unsafe { GetModuleFileNameW(module, name.as_mut_ptr(), CAPACITY) };
        (len > 0).then(|| OsString::from_wide(&name[..len as usize]).into())
    }
}
