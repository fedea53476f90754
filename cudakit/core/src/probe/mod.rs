//! The NVIDIA driver's library, its errors, and the list of its devices.
//!
//! The build asks for the devices here, and the runtime declares its own entry points on top.

/// Declares the few entry points that this module calls, each as an `unsafe fn`.
macro_rules! queries {
    ($(fn $name:ident($($arg:ident: $type:ty),*);)*) => {$(
        #[allow(non_snake_case)]
        unsafe fn $name($($arg: $type),*) -> Result<(), DriverError> {
            static ENTRY: $crate::probe::EntryPoint<unsafe extern "system" fn($($type),*) -> u32> =
                $crate::probe::EntryPoint::new(stringify!($name), "");
            // SAFETY: the declaration repeats the signature that cuda.h gives for this name.
            let function = unsafe { ENTRY.get() }?;
            // SAFETY: the caller meets the entry point's conditions.
            match unsafe { function($($arg),*) } {
                0 => Ok(()),
                code => Err($crate::probe::call_error(stringify!($name), code)),
            }
        }
    )*};
}

mod devices;
mod error;
mod library;

pub use devices::{Device, devices};
pub use error::{
    DriverError, call_error, describe_code, in_callback, is_earlier_fault, no_such_device,
};
pub use library::{EntryPoint, driver_symbol, is_absence, require};
