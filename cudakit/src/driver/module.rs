//! Loading modules, and finding their symbols.

use std::{
    any::Any,
    ffi::{CStr, c_char, c_uint, c_void},
    ptr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicPtr, Ordering},
    },
};

use cudakit_core::{probe::DriverError, target::ArtifactKind};
use cudarc::driver::CudaContext;

use super::{Current, RawFunction, reclaim};
use crate::util::unwind_safe;

entry_points! {
    fn cuModuleLoadData(module: *mut *mut c_void, image: *const c_void);
    fn cuModuleLoadDataEx(
        module: *mut *mut c_void, image: *const c_void,
        count: c_uint, options: *mut c_uint, values: *mut *mut c_void,
    );
    fn cuModuleUnload(module: *mut c_void);
    fn cuModuleGetFunction(function: *mut *mut c_void, module: *mut c_void, name: *const c_char);
    fn cuModuleGetGlobal_v2(
        address: *mut u64, size: *mut usize, module: *mut c_void, name: *const c_char,
    );
}

const JIT_ERROR_LOG_BUFFER: c_uint = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_uint = 6;
const LOG_CAPACITY: usize = 16 << 10;

/// The driver would not load an image.
#[derive(Debug)]
pub(crate) struct LoadFailure {
    pub(crate) error: DriverError,
    /// What its compiler wrote, if the image was PTX.
    pub(crate) log: String,
}

impl From<DriverError> for LoadFailure {
    fn from(error: DriverError) -> Self {
        let log = String::new();
        Self { error, log }
    }
}

/// A `CUmodule` and the context that it lives in. Dropping it unloads the module.
#[derive(Debug)]
pub(crate) struct RawModule {
    handle: *mut c_void,
    context: Arc<CudaContext>,
    /// Whether a kernel was looked up, and so may be running.
    used: AtomicBool,
    /// Whether a variable was looked up, and so may hold what the host wrote.
    has_state: AtomicBool,
    /// The library that unloads it, if we do not.
    library: Option<Arc<dyn Any + Send + Sync>>,
}

// SAFETY: the driver lets any thread use a module, and each call here binds its context.
unsafe impl Send for RawModule {}
// SAFETY: the driver's calls on one module are thread-safe.
unsafe impl Sync for RawModule {}

unwind_safe!(RawModule);

impl RawModule {
    /// # Safety
    /// The driver takes no length, so `image` must delimit itself: a whole cubin, or PTX with a
    /// closing NUL.
    pub(crate) unsafe fn load(
        context: &Arc<CudaContext>,
        kind: ArtifactKind,
        image: &[u8],
    ) -> Result<Self, LoadFailure> {
        let _current = Current::enter(context)?;
        // SAFETY: the caller vouches for the image.
        let handle = unsafe { Self::load_here(kind, image) }?;
        // SAFETY: the driver has just given us the module.
        Ok(unsafe { Self::new(context, handle, None) })
    }

    /// Loads `image` into the current context, and returns the `CUmodule`.
    ///
    /// # Safety
    /// `image` must be a whole cubin, or PTX with a closing NUL.
    pub(crate) unsafe fn load_here(
        kind: ArtifactKind,
        image: &[u8],
    ) -> Result<*mut c_void, LoadFailure> {
        let mut handle = ptr::null_mut();
        let mut log = Vec::new();
        let image = image.as_ptr().cast();
        let loaded = match kind {
            ArtifactKind::Ptx => {
                log = vec![0_u8; LOG_CAPACITY + 1];
                let mut options = [JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
                let mut values = [
                    log.as_mut_ptr().cast(),
                    ptr::without_provenance_mut(LOG_CAPACITY),
                ];
                let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
                // SAFETY: the caller vouches for the image, and the log has the size given.
                unsafe { cuModuleLoadDataEx(&mut handle, image, 2, options, values) }
            }
            // SAFETY: the caller vouches for the image.
            _ => unsafe { cuModuleLoadData(&mut handle, image) },
        };
        match loaded {
            Ok(()) => Ok(handle),
            Err(error) => {
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
                let log = log.to_string_lossy().trim_end().to_owned();
                Err(LoadFailure { error, log })
            }
        }
    }

    /// # Safety
    /// `handle` must be a module of `context` that no one else unloads or, with a `library`, one
    /// that is loaded for as long as the library is alive.
    pub(crate) unsafe fn new(
        context: &Arc<CudaContext>,
        handle: *mut c_void,
        library: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Self {
        Self {
            handle,
            context: Arc::clone(context),
            used: AtomicBool::new(false),
            has_state: AtomicBool::new(false),
            library,
        }
    }

    pub(crate) fn handle(&self) -> *mut c_void {
        self.handle
    }

    pub(crate) fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// The kernel called `entry`, which is valid until the module is dropped.
    pub(crate) fn function(&self, _: &Current, entry: &CStr) -> Result<RawFunction, DriverError> {
        let mut function = ptr::null_mut();
        // SAFETY: the module is loaded, and the call writes one handle.
        unsafe { cuModuleGetFunction(&mut function, self.handle, entry.as_ptr()) }?;
        self.used.store(true, Ordering::Relaxed);
        Ok(RawFunction(function))
    }

    /// The address and size of the variable called `symbol`.
    pub(crate) fn global(&self, _: &Current, symbol: &CStr) -> Result<(u64, usize), DriverError> {
        let (mut address, mut size) = (0, 0);
        // SAFETY: the module is loaded, and the call writes one address and one size.
        unsafe { cuModuleGetGlobal_v2(&mut address, &mut size, self.handle, symbol.as_ptr()) }?;
        self.has_state.store(true, Ordering::Relaxed);
        Ok((address, size))
    }

    pub(crate) fn has_state(&self) -> bool {
        self.has_state.load(Ordering::Relaxed)
    }
}

impl Drop for RawModule {
    fn drop(&mut self) {
        let (handle, library) = (AtomicPtr::new(self.handle), self.library.take());
        // The driver does not promise to wait for the module's kernels before it frees them.
        reclaim::unload(&self.context, *self.used.get_mut(), move |_| {
            if library.is_none() {
                // SAFETY: the module is loaded and idle, and nothing uses the handle after this.
                let _ = unsafe { cuModuleUnload(handle.into_inner()) };
            }
        });
    }
}
