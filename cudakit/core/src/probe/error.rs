//! What can go wrong between cudakit and the driver.

use std::{
    ffi::{CStr, c_char},
    fmt, ptr,
};

use crate::{message::error_messages, target::CudaVersion};

/// The driver is absent, will not start, or refused a call.
///
/// [`is_no_gpu`](Self::is_no_gpu) tells a machine without a GPU, where a program may quietly use
/// the CPU, from a broken installation, which its user should hear about.
///
/// Its `Debug` form is its message, which is what `main` and `unwrap` print.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum DriverError {
    /// The driver's library is not on this machine.
    #[non_exhaustive]
    NotInstalled {
        /// The file that was looked for.
        library: &'static str,
    },
    /// The driver works, and sees no device.
    NoDevice,
    /// There are devices, but none with this number.
    #[non_exhaustive]
    NoSuchDevice {
        /// The device asked for.
        ordinal: usize,
        /// The number of devices.
        count: usize,
    },
    /// The driver's library is there, and the system cannot load it.
    #[non_exhaustive]
    Unloadable {
        /// The system loader's words.
        reason: String,
    },
    /// A toolkit's link-time stub was loaded in the driver's place.
    StubLibrary,
    /// The driver's library and its kernel module are of different versions.
    VersionMismatch,
    /// A forward-compatibility library was loaded for a GPU that does not support one.
    CompatUnsupported,
    /// A service that the driver needs is not running.
    NotReady,
    /// The driver lacks a function.
    #[non_exhaustive]
    MissingSymbol {
        /// The function's name.
        symbol: &'static str,
        /// The version that added it, where a supported driver may be older.
        since: Option<CudaVersion>,
    },
    /// A host callback made a call that would have waited for the callback itself.
    #[non_exhaustive]
    InCallback {
        /// The function that was not called.
        call: &'static str,
    },
    /// A call failed, or reported that earlier work on the device had failed.
    #[non_exhaustive]
    Call {
        /// The driver's function.
        call: &'static str,
        /// The `CUresult` that it returned.
        code: u32,
    },
}

error_messages!(DriverError {
    Self::NotInstalled { library } =>
        "no NVIDIA driver was found ({library} is not on the library path); install the driver, \
         or give this container access to the GPU",
    Self::NoDevice => "the NVIDIA driver sees no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES",
    Self::NoSuchDevice { ordinal, count } =>
        "there is no GPU {ordinal}: the driver sees {count}, numbered from 0",
    Self::Unloadable { reason } =>
        "the NVIDIA driver's library cannot be loaded ({reason}); reinstall the driver",
    Self::StubLibrary =>
        "the CUDA toolkit's stub library was loaded in place of the NVIDIA driver; take its \
         `stubs` folder off the library path (LD_LIBRARY_PATH)",
    Self::VersionMismatch =>
        "the NVIDIA driver's library does not match its kernel module; reboot if the driver was \
         updated, and in a container take `cuda/compat` off the library path",
    Self::CompatUnsupported =>
        "a CUDA forward-compatibility library was loaded, and this GPU does not support one; take \
         `cuda/compat` off the library path, or update the host's driver",
    Self::NotReady =>
        "the NVIDIA driver is not ready; on a machine with NVSwitch, start a fabric manager of \
         the driver's version",
    Self::MissingSymbol { symbol, since } => (
        "the NVIDIA driver has no `{symbol}`; {}",
        match since {
            Some(version) => format!("update it to one for CUDA {version} or later"),
            None => "it is damaged or very old, so install a current one".to_owned(),
        }
    ),
    Self::InCallback { call } =>
        "{call} was refused in a host callback, since it would wait for work or for a thread that \
         is waiting for the callback; send the job to another thread, and return",
    Self::Call { call, code } => ("{}", explain(call, *code)),
});

impl DriverError {
    /// Whether the machine simply has no GPU to use: no driver, or a driver with no device.
    pub fn is_no_gpu(&self) -> bool {
        matches!(self, Self::NotInstalled { .. } | Self::NoDevice)
    }

    /// The `CUresult` of a [`Call`](Self::Call) that failed.
    pub fn code(&self) -> Option<u32> {
        match *self {
            Self::Call { code, .. } => Some(code),
            _ => None,
        }
    }
}

/// The error for the driver's function `call` having returned `code`.
#[cold]
pub fn call_error(call: &'static str, code: u32) -> DriverError {
    match code {
        34 => DriverError::StubLibrary,
        100 => DriverError::NoDevice,
        802 => DriverError::NotReady,
        803 => DriverError::VersionMismatch,
        804 => DriverError::CompatUnsupported,
        _ => DriverError::Call { call, code },
    }
}

/// The error for a host callback that may not make `call`.
pub fn in_callback(call: &'static str) -> DriverError {
    DriverError::InCallback { call }
}

/// The error for an `ordinal` that is not below the `count` of devices.
pub fn no_such_device(ordinal: usize, count: usize) -> DriverError {
    DriverError::NoSuchDevice { ordinal, count }
}

/// Whether a call failed only because it reported a kernel's fault.
pub fn is_earlier_fault(error: &DriverError) -> bool {
    error.code().is_some_and(is_fault)
}

impl fmt::Debug for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Whether `code` is that of a fault in a running kernel: a bad address or instruction, a trap, a
/// failed assertion, a timeout. Every later call in the context returns it.
fn is_fault(code: u32) -> bool {
    matches!(code, 226 | 700 | 702 | 710 | 714..=719 | 721)
}

/// The message of [`DriverError::Call`].
fn explain(call: &str, code: u32) -> String {
    let what = describe_code(code);
    match code {
        _ if is_fault(code) => format!(
            "work on the GPU failed with {what}, and the context is lost. {call} reports it, but \
             it can come from earlier work. Run with CUDAKIT_DEBUG=1 to have the kernel at fault \
             named. If it is launched by C++ host code or another library, CUDA_LAUNCH_BLOCKING=1 \
             makes its launch the first call to fail, and compute-sanitizer names it"
        ),
        // The capture was ruined, or came to depend on work or an event from outside it.
        901 | 905 | 907 => format!(
            "{call} failed with {what}; a stream capture can neither wait for work outside it nor \
             be waited for, which tensors and cudarc's event tracking do inside `begin_capture`. \
             Record with `Gpu::capture` and `DeviceTensor`s, and do not wait for the context meanwhile"
        ),
        _ => format!("{call} failed with {what}"),
    }
}

queries! {
    fn cuGetErrorName(code: u32, text: *mut *const c_char);
    fn cuGetErrorString(code: u32, text: *mut *const c_char);
}

/// The driver's own words for `code`, where it has any.
pub fn describe_code(code: u32) -> String {
    let ask = |lookup: unsafe fn(u32, *mut *const c_char) -> Result<(), DriverError>| {
        let mut text = ptr::null();
        // SAFETY: both lookups take any code, and write one pointer.
        unsafe { lookup(code, &mut text) }.ok()?;
        // SAFETY: a text that the driver returns is a static C string.
        (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy())
    };
    match (ask(cuGetErrorName), ask(cuGetErrorString)) {
        (Some(name), Some(text)) => format!("{name} ({code}): {text}"),
        _ => format!("CUDA error {code}"),
    }
}
