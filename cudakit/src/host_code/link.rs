//! The record through which the C++ layer reaches Rust, and the macro that gives it a symbol.

use std::{
    ffi::{CStr, c_char, c_uint, c_void},
    panic::{AssertUnwindSafe, catch_unwind},
    ptr,
};

use cudakit_core::probe::{DriverError, driver_symbol};

use super::{assumed::ArchList, loader::Loader};
use crate::{
    driver::host_code::*,
    error::{ArtifactLoadError, Error},
    module::area::AreaPtx,
    util::debug_fields,
};

/// What one build's symbol `PREFIX_runtime` points to.
///
/// Prebuilt archives call the first two fields, so those are part of the bundle format: see
/// docs/bundle-format.md. They must never change.
#[repr(C)]
pub struct HostLink {
    entry_point: unsafe extern "C" fn(*const c_char) -> *const c_void,
    module: unsafe extern "C" fn(&HostLink, *const c_char, *mut *mut c_void) -> c_uint,
    /// The address of [`THIS_CRATE`], in this place in every version.
    owner: &'static u8,
    loader: Loader,
}

/// Tells this crate's records from those of another version of it, whose `Loader` may differ. Two
/// versions meet where two releases of a package have one prebuilt archive.
static THIS_CRATE: u8 = 0;

impl HostLink {
    /// The record of a build whose areas with host code are `areas`.
    pub const fn new(areas: &'static [(&'static AreaPtx, ArchList)]) -> Self {
        Self {
            entry_point,
            module,
            owner: &THIS_CRATE,
            loader: Loader::new(areas),
        }
    }

    /// `link`, unless another version of this crate made it.
    ///
    /// # Safety
    /// `link` must point to a static `HostLink` of any version.
    pub(super) unsafe fn if_ours(link: *const Self) -> Option<&'static Self> {
        // SAFETY: every version has this field at this offset.
        let owner = unsafe { (*link).owner };
        // SAFETY: a record with our address is of our type.
        ptr::eq(owner, &THIS_CRATE).then(|| unsafe { &*link })
    }

    pub(super) fn loader(&self) -> &Loader {
        &self.loader
    }
}

debug_fields!(HostLink);

/// The driver's export `name`, or null if there is no driver or it has no such export.
///
/// # Safety
/// `name` must be a C string.
unsafe extern "C" fn entry_point(name: *const c_char) -> *const c_void {
    // SAFETY: the caller vouches for it.
    let name = unsafe { CStr::from_ptr(name) };
    let found = catch_unwind(|| driver_symbol(name));
    found.ok().flatten().unwrap_or(ptr::null())
}

/// Writes the `CUmodule` of `area` in the current context, and returns a `CUresult`.
///
/// # Safety
/// `area` must be a C string, and `module` valid for a write.
unsafe extern "C" fn module(
    link: &HostLink,
    area: *const c_char,
    module: *mut *mut c_void,
) -> c_uint {
    // SAFETY: the caller vouches for it.
    let area = unsafe { CStr::from_ptr(area) };
    // The loader's state is whole between any two statements.
    let load = AssertUnwindSafe(|| link.loader.for_host_code(&area.to_string_lossy()));
    match catch_unwind(load) {
        Ok(Ok(handle)) => {
            // SAFETY: the caller vouches for it.
            unsafe { module.write(handle) };
            0
        }
        Ok(Err(error)) => code_of(&error),
        Err(_) => CUDA_ERROR_UNKNOWN,
    }
}

/// The code that cudart gives for the like of `error`.
fn code_of(error: &Error) -> c_uint {
    match error {
        Error::Driver(error) | Error::Load(ArtifactLoadError::Refused { error, .. }) => match error
        {
            DriverError::MissingSymbol { .. } => CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER,
            _ => error.code().unwrap_or(CUDA_ERROR_UNKNOWN),
        },
        Error::Load(ArtifactLoadError::Damaged { .. }) => CUDA_ERROR_INVALID_IMAGE,
        _ => CUDA_ERROR_NO_BINARY_FOR_GPU,
    }
}

/// Defines the static `$name`, and the symbol `$symbol` for the build's C++.
///
/// Rust cannot give a symbol these two properties, so assembly does. It is hidden, so that a shared
/// library does not export it, and weak, so that a program can include one build twice.
#[doc(hidden)]
#[macro_export]
macro_rules! __cudakit_host_code {
    ($(#[$attribute:meta])* $name:ident = $symbol:literal; $($area:path => $list:expr;)*) => {
        $(#[$attribute])*
        #[allow(dead_code)]
        pub static $name: $crate::HostCode = {
            unsafe extern "C" {
                #[link_name = $symbol]
                static SYMBOL: u8;
            }
            // SAFETY: the assembly below defines the symbol as the address of a `HostLink`.
            unsafe { $crate::HostCode::new((&raw const SYMBOL).cast(), &__HOST_LINK) }
        };

        static __HOST_LINK: $crate::__private::HostLink =
            $crate::__private::HostLink::new(&[$((&$area, $list)),*]);

        #[cfg(not(target_os = "linux"))]
        ::core::compile_error!("cudakit's `host-code` works only on Linux");

        #[cfg(target_os = "linux")]
        ::core::arch::global_asm!(
            ::core::concat!(".ifndef ", $symbol),
            ::core::concat!(".pushsection .data.rel.ro.", $symbol, ",\"aw\""),
            ::core::concat!(".weak ", $symbol),
            ::core::concat!(".hidden ", $symbol),
            ".balign 8",
            ::core::concat!($symbol, ":"),
            ".8byte {link}",
            ".popsection",
            ".endif",
            link = sym __HOST_LINK,
        );
    };
}
