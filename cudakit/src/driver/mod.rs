//! The driver's entry points, one file for each group of calls.
//!
//! Each is looked up on first use by its versioned name, such as `cuModuleGetGlobal_v2`, which
//! fixes its signature on every driver. It returns a plain integer, so a code that is newer than
//! this crate is only a number. Nothing here depends on cudarc's features.

/// Declares entry points, each as an `unsafe fn` that returns `Result<(), DriverError>`.
///
/// The conditions of each are those of NVIDIA's documentation. `since MAJOR.MINOR` marks one that
/// a supported driver may lack, so that the error can name the driver that has it.
macro_rules! entry_points {
    ($($vis:vis fn $name:ident($($arg:ident: $type:ty),* $(,)?) $(since $since:literal)?;)*) => {$(
        #[allow(non_snake_case, clippy::too_many_arguments)]
        #[inline]
        $vis unsafe fn $name($($arg: $type),*) -> Result<(), cudakit_core::probe::DriverError> {
            use cudakit_core::probe::EntryPoint;

            static ENTRY: EntryPoint<unsafe extern "system" fn($($type),*) -> u32> =
                EntryPoint::new(stringify!($name), concat!($(stringify!($since))?));
            // SAFETY: the declaration repeats the signature that cuda.h gives for this name.
            let function = unsafe { ENTRY.get() }?;
            let _permit = {
                use $crate::driver::callback::{Blocking, CallPermit};

                const BLOCKING: Blocking = Blocking::of(stringify!($name));
                match BLOCKING.needs_permit() {
                    true => Some(CallPermit::take(stringify!($name), BLOCKING)?),
                    false => None,
                }
            };
            // SAFETY: the caller meets the entry point's conditions.
            match unsafe { function($($arg),*) } {
                0 => Ok(()),
                code => Err(cudakit_core::probe::call_error(stringify!($name), code)),
            }
        }
    )*};
}

#[macro_use]
mod abi;

pub(crate) mod callback;
pub(crate) mod capture;
pub(crate) mod context;
pub(crate) mod copy;
pub(crate) mod debug;
pub(crate) mod device;
pub(crate) mod event;
pub(crate) mod function;
pub(crate) mod graph;
pub(crate) mod host;
pub(crate) mod launch;
pub(crate) mod module;
pub(crate) mod owned;
pub(crate) mod pool;
pub(crate) mod reclaim;
pub(crate) mod release;

#[cfg(feature = "control")]
pub(crate) mod entry;
#[cfg(all(unix, feature = "interop"))]
pub(crate) mod external;
#[cfg(all(feature = "interop", feature = "texture"))]
pub(crate) mod gl_image;
#[cfg(feature = "control")]
pub(crate) mod green;
#[cfg(feature = "host-code")]
pub(crate) mod host_code;
#[cfg(feature = "interop")]
pub(crate) mod ipc;
#[cfg(any(feature = "control", feature = "host-code"))]
pub(crate) mod library;
#[cfg(feature = "storage")]
pub(crate) mod managed;
#[cfg(feature = "control")]
pub(crate) mod node;
#[cfg(feature = "interop")]
pub(crate) mod opengl;
#[cfg(feature = "control")]
pub(crate) mod peer;
#[cfg(feature = "storage")]
pub(crate) mod pitched;
#[cfg(feature = "control")]
pub(crate) mod query;
#[cfg(feature = "transfers")]
pub(crate) mod register;
#[cfg(feature = "control")]
pub(crate) mod stream;
#[cfg(feature = "texture")]
pub(crate) mod texture;
#[cfg(feature = "storage")]
pub(crate) mod vmm;

pub(crate) use context::{Current, wait_before_free};
pub(crate) use copy::Segment;
use cudakit_core::probe::{DriverError, call_error};
pub(crate) use event::Event;
pub(crate) use function::RawFunction;
pub(crate) use graph::{Executable, RawGraph};
pub(crate) use launch::RawLaunch;
pub(crate) use module::{LoadFailure, RawModule};
pub(crate) use owned::Owned;

use crate::error::Error;

/// The error of a `call` that cudarc made for us. cudarc's own type may panic when printed.
#[cold]
pub(crate) fn cudarc_error(call: &'static str, error: cudarc::driver::DriverError) -> DriverError {
    call_error(call, error.0 as u32)
}

/// The `CUresult`s that are answers, not just failures.
pub(crate) mod code {
    pub(crate) const OUT_OF_MEMORY: u32 = 2;
    pub(crate) const NOT_READY: u32 = 600;
    pub(crate) const NOT_SUPPORTED: u32 = 801;
    pub(crate) const STREAM_CAPTURE_UNSUPPORTED: u32 = 900;
    pub(crate) const STREAM_CAPTURE_WRONG_THREAD: u32 = 908;
    pub(crate) const GRAPH_EXEC_UPDATE_FAILURE: u32 = 910;
}

impl From<cudarc::driver::DriverError> for Error {
    fn from(error: cudarc::driver::DriverError) -> Self {
        Self::Driver(cudarc_error("a call made by cudarc", error))
    }
}
