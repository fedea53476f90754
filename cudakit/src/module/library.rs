//! An artifact that is loaded for every context at once.

use std::{ffi::c_void, ptr, sync::Arc};

use cudakit_core::probe::DriverError;

use super::{Loadable, Module, ModuleRequest, request::Settle};
use crate::{
    device::{Device, Gpu},
    driver::{RawModule, callback, library::*},
    error::{ArtifactLoadError, Error},
    types::{Capability, LoadedArtifact},
};

/// An artifact that belongs to no context: a `CUlibrary`. Feature: `control`.
///
/// The driver loads it into each context that asks, once. Unlike those of
/// [`load_artifact`](crate::load_artifact), two modules of one library in one context therefore
/// share their variables. It is unloaded when its clones and modules are gone.
///
/// ```no_run
/// # fn f(area: impl cudakit::KernelArea) -> Result<(), cudakit::Error> {
/// use cudakit::{Gpu, control::{Device, KernelLibrary}};
///
/// let library = KernelLibrary::load(Device::get(0)?, area)?;
/// for device in Device::all()? {
///     // `try_into` gives the area's launchers.
///     let module = library.module(&Gpu::open(device.ordinal())?)?;
/// }
/// # Ok(()) }
/// ```
#[doc(alias("CUlibrary", "cuLibraryLoadData"))]
#[derive(Debug, Clone)]
pub struct KernelLibrary {
    raw: Arc<RawLibrary>,
    request: ModuleRequest,
    size: usize,
}

#[derive(Debug)]
struct RawLibrary(usize);

impl Drop for RawLibrary {
    fn drop(&mut self) {
        let handle = self.0;
        // SAFETY: each module held the library until its context's work was done.
        callback::outside(move || _ = unsafe { cuLibraryUnload(handle) });
    }
}

impl KernelLibrary {
    /// Loads the artifact that fits `device` best, or that of a request. It creates no context.
    ///
    /// # Errors
    /// [`Error::Unsupported`], or as for [`load_artifact`](crate::load_artifact). A refusal of
    /// PTX comes without the compiler's log.
    pub fn load(device: Device, what: impl Loadable) -> Result<Self, Error> {
        device.require(Capability::KernelLibraries)?;
        let request = what.settle(&device.attributes()?)?;
        let image = request.image()?;
        let (mut handle, bytes, size) = (0, image.as_ptr().cast(), image.len());
        // SAFETY: a store gives only whole cubins and PTX with a closing NUL, which the driver
        // copies. There are no options.
        let loaded = unsafe { cuLibraryLoadData(&mut handle, bytes, 0, 0, 0, 0, 0, 0) };
        drop(image);
        loaded.map_err(|error| request.refused(error.into()))?;
        let raw = Arc::new(RawLibrary(handle));
        Ok(Self { raw, request, size })
    }

    /// Its module in the context of `gpu`.
    ///
    /// # Errors
    /// The artifact does not fit that device, or the driver refuses it.
    pub fn module(&self, gpu: &Gpu) -> Result<Module, ArtifactLoadError> {
        let request = self.request.clone().settle(gpu.attributes())?;
        let find = || -> Result<_, DriverError> {
            let (_current, mut module) = (gpu.enter()?, ptr::null_mut());
            // SAFETY: the library is loaded, and the call writes one handle.
            unsafe { cuLibraryGetModule(&mut module, self.raw.0) }?;
            // SAFETY: the module is of this context, and lives as long as the library.
            Ok(unsafe { RawModule::new(gpu.context(), module, Some(self.raw.clone())) })
        };
        let raw = find().map_err(|error| request.refused(error.into()))?;
        Ok(Module::new(gpu, request, raw, self.size))
    }

    /// Which artifact was loaded.
    pub fn artifact(&self) -> LoadedArtifact {
        self.request.artifact()
    }

    /// The driver's `CUlibrary`, which is valid for as long as this or a clone is alive.
    pub fn cu_library(&self) -> *mut c_void {
        self.raw.0 as _
    }
}
