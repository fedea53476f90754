//! Loading into a context that belongs to someone else.

use std::{
    ffi::{c_int, c_void},
    marker::PhantomData,
    ptr,
};

use cudakit_core::probe::DriverError;

use super::{LoadFailure, library::*};

entry_points! {
    fn cuCtxGetId(context: *mut c_void, id: *mut u64) since 12.0;
    fn cuCtxGetDevice(device: *mut c_int);
}

constants! {
    CUDA_ERROR_INVALID_IMAGE = 200,
    CUDA_ERROR_NO_BINARY_FOR_GPU = 209,
    CUDA_ERROR_UNKNOWN = 999,
}

/// The cuda.h of CUDA 12 lacks it.
pub(crate) const CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER: u32 = 36;

/// The context that is current on this thread. It is neither retained, bound nor released.
#[derive(Debug)]
pub(crate) struct Borrowed {
    /// Unlike its handle, no later context has it.
    pub(crate) id: u64,
    /// The number of its device.
    pub(crate) ordinal: usize,
    thread: PhantomData<*const ()>,
}

impl Borrowed {
    pub(crate) fn current() -> Result<Self, DriverError> {
        let (mut id, mut device) = (0, 0);
        // SAFETY: null means the current context, and the call writes one integer.
        unsafe { cuCtxGetId(ptr::null_mut(), &mut id) }?;
        // SAFETY: it writes one integer.
        unsafe { cuCtxGetDevice(&mut device) }?;
        Ok(Self {
            id,
            ordinal: device.unsigned_abs() as usize,
            thread: PhantomData,
        })
    }
}

/// A `CUlibrary` that is never unloaded.
#[derive(Debug)]
pub(crate) struct SharedLibrary(usize);

impl SharedLibrary {
    /// The library of `image`, and its module in `context`.
    ///
    /// # Safety
    /// `image` must be a whole cubin, or PTX with a closing NUL.
    pub(crate) unsafe fn load(
        context: &Borrowed,
        image: &[u8],
    ) -> Result<(Self, *mut c_void), LoadFailure> {
        let mut handle = 0;
        // SAFETY: the caller vouches for the image, which the driver copies. There are no options.
        unsafe { cuLibraryLoadData(&mut handle, image.as_ptr().cast(), 0, 0, 0, 0, 0, 0) }?;
        let module = Self(handle).module(context);
        // SAFETY: no one else has the library, and it has no module.
        let module = module.inspect_err(|_| _ = unsafe { cuLibraryUnload(handle) })?;
        Ok((Self(handle), module))
    }

    /// Its `CUmodule` in the current context.
    pub(crate) fn module(&self, _: &Borrowed) -> Result<*mut c_void, LoadFailure> {
        let mut module = ptr::null_mut();
        // SAFETY: the library is loaded, and the call writes one handle.
        unsafe { cuLibraryGetModule(&mut module, self.0) }?;
        Ok(module)
    }
}
