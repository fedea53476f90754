//! Opening the driver's library, and finding symbols in it.

use std::{
    error::Error,
    ffi::{CStr, c_void},
    sync::OnceLock,
};

use libloading::Library;

use super::DriverError;

/// The driver's own name comes first: the unversioned one is often a toolkit's stub.
const NAMES: &[&str] = if cfg!(windows) {
    &["nvcuda.dll"]
} else {
    &["libcuda.so.1", "libcuda.so"]
};

/// One function of the driver, of the pointer type `F`.
#[derive(Debug)]
pub struct EntryPoint<F> {
    name: &'static str,
    since: &'static str,
    function: OnceLock<F>,
}

impl<F: Copy> EntryPoint<F> {
    /// `since` is the CUDA version that added it, or empty if every supported driver has it.
    pub const fn new(name: &'static str, since: &'static str) -> Self {
        Self {
            name,
            since,
            function: OnceLock::new(),
        }
    }

    /// The function, which is looked up on first use.
    ///
    /// # Safety
    /// `F` must be the type of the symbol.
    #[inline]
    pub unsafe fn get(&self) -> Result<F, DriverError> {
        match self.function.get() {
            Some(&function) => Ok(function),
            // SAFETY: the caller vouches for `F`.
            None => unsafe { self.resolve() },
        }
    }

    /// # Safety
    /// `F` must be the type of the symbol.
    #[cold]
    unsafe fn resolve(&self) -> Result<F, DriverError> {
        // SAFETY: the caller vouches for `F`, and the library is never closed.
        match unsafe { library()?.get::<F>(self.name) } {
            Ok(symbol) => Ok(*self.function.get_or_init(|| *symbol)),
            Err(_) => Err(DriverError::MissingSymbol {
                symbol: self.name,
                since: self.since.parse().ok(),
            }),
        }
    }
}

/// Checks that the driver exports each of `symbols`.
pub fn require(symbols: &[&'static str]) -> Result<(), DriverError> {
    symbols.iter().try_for_each(|&symbol| {
        // SAFETY: any function's address is a pointer, and this one is never called.
        unsafe { EntryPoint::<*const ()>::new(symbol, "").get() }.map(drop)
    })
}

/// The address of the driver's export `name`, if there is a driver and it has one.
pub fn driver_symbol(name: &CStr) -> Option<*const c_void> {
    // SAFETY: any symbol's address is a pointer.
    let symbol = unsafe { library().ok()?.get::<*const c_void>(name) };
    symbol.ok().map(|it| *it)
}

/// Only success is kept, so a driver that is installed later is found.
fn library() -> Result<&'static Library, DriverError> {
    static LIBRARY: OnceLock<Library> = OnceLock::new();

    if let Some(library) = LIBRARY.get() {
        return Ok(library);
    }
    for name in NAMES {
        // SAFETY: the driver's initialisers have no conditions.
        match unsafe { Library::new(*name) } {
            Ok(library) => return Ok(LIBRARY.get_or_init(|| library)),
            Err(error) => {
                let reason = error.source().unwrap_or(&error).to_string();
                if !is_absence(name, &reason) {
                    return Err(DriverError::Unloadable { reason });
                }
            }
        }
    }
    Err(DriverError::NotInstalled { library: NAMES[0] })
}

/// Whether the system's loader found no file called `name`, as opposed to a bad one.
pub fn is_absence(name: &str, reason: &str) -> bool {
    if cfg!(windows) {
        // ERROR_MOD_NOT_FOUND
        reason.contains("os error 126")
    } else {
        // A missing dependency of the driver is reported under that dependency's name.
        reason.contains(name) && reason.to_ascii_lowercase().contains("no such file")
    }
}
