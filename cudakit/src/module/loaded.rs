//! A loaded artifact.

use std::{
    any::Any,
    sync::{
        Arc, OnceLock,
        atomic::{Ordering, fence},
    },
};

use cudarc::driver::sys::CUmodule;

use super::{Function, Loadable, ModuleRequest, area::AreaSource};
use crate::{
    device::{DeviceAttributes, Gpu},
    driver::RawModule,
    error::ArtifactLoadError,
    telemetry::{Counters, event},
    types::LoadedArtifact,
    util::debug_fields,
};

/// Loads one artifact into the context of `gpu`: the best of an area, or the one of a
/// [`ModuleRequest`].
///
/// Only that artifact is unpacked, and nothing is cached: each call gives a new module.
///
/// ```no_run
/// # fn f(area: impl cudakit::KernelArea) -> Result<(), Box<dyn std::error::Error>> {
/// let gpu = cudakit::Gpu::open(0)?;
/// let loaded = cudakit::load_artifact(&gpu, area)?;
/// println!("{}", loaded.artifact()); // cubin sm_90 sha256:3f9a…
/// # Ok(()) }
/// ```
///
/// # Errors
/// No artifact fits, or the driver refuses the one that does. It is never given a second.
#[doc(alias("cuModuleLoad", "cuModuleLoadData", "cuModuleLoadDataEx"))]
pub fn load_artifact(gpu: &Gpu, what: impl Loadable) -> Result<Module, ArtifactLoadError> {
    Module::load(gpu, what.settle(gpu.attributes())?)
}

/// An artifact that is loaded into a context.
///
/// Clones share it. When the last one is dropped, with the last of its kernels and variables, it
/// waits for the context's work and is unloaded.
///
/// A generated struct of launchers dereferences to its module.
///
/// ```no_run
/// # fn f(gpu: cudakit::Gpu, area: impl cudakit::KernelArea) -> Result<(), cudakit::Error> {
/// let module = cudakit::load_artifact(&gpu, area)?;
/// for name in module.kernel_names() {
///     println!("{name} uses {} registers", module.kernel(name)?.registers());
/// }
/// # Ok(()) }
/// ```
#[doc(alias = "CUmodule")]
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    raw: RawModule,
    device: Arc<DeviceAttributes>,
    area: AreaSource,
    artifact: LoadedArtifact,
    /// The mask of the artifact's tier in the area's tables.
    tier: u64,
    /// The bytes of the artifact.
    size: usize,
    counters: Arc<Counters>,
    /// One for each kernel of the area, filled on first use.
    functions: Box<[OnceLock<Function>]>,
}

impl Module {
    fn load(gpu: &Gpu, request: ModuleRequest) -> Result<Self, ArtifactLoadError> {
        let image = request.image()?;
        // SAFETY: a store gives only whole cubins, and PTX with a closing NUL.
        let loaded = unsafe { RawModule::load(gpu.context(), request.artifact().kind(), &image) };
        let size = image.len();
        drop(image);
        let raw = loaded.map_err(|failure| request.refused(failure))?;
        Ok(Self::new(gpu, request, raw, size))
    }

    /// `raw` is the artifact of `request`, of `size` bytes, in the context of `gpu`.
    pub(crate) fn new(gpu: &Gpu, request: ModuleRequest, raw: RawModule, size: usize) -> Self {
        let (artifact, store) = (request.artifact(), request.area.store());
        let tier = store.tiers().iter().position(|&it| it == artifact.tier());
        event!(
            INFO,
            "loaded",
            area = store.name(),
            artifact = artifact.to_string()
        );
        Self(Arc::new(Loaded {
            size,
            counters: Arc::clone(gpu.counters()),
            raw,
            device: Arc::clone(&gpu.attributes),
            artifact,
            tier: tier.map_or(0, |bit| 1 << bit),
            functions: (0..store.kernel_count()).map(|_| OnceLock::new()).collect(),
            area: request.area,
        }))
    }

    /// Which artifact was loaded.
    pub fn artifact(&self) -> &LoadedArtifact {
        &self.0.artifact
    }

    /// The area that it is from.
    pub fn area(&self) -> &AreaSource {
        &self.0.area
    }

    /// The driver's handle, which is valid for as long as this module or a clone is alive.
    pub fn cu_module(&self) -> CUmodule {
        self.0.raw.handle().cast()
    }

    #[inline]
    pub(crate) fn raw(&self) -> &RawModule {
        &self.0.raw
    }

    #[inline]
    pub(crate) fn device(&self) -> &DeviceAttributes {
        &self.0.device
    }

    pub(crate) fn size(&self) -> usize {
        self.0.size
    }

    /// Something that keeps it loaded.
    pub(crate) fn share(&self) -> Arc<impl Any + Send + Sync + use<>> {
        Arc::clone(&self.0)
    }

    /// Whether a clone is alive, or a new load would lose what the host put into a variable.
    pub(crate) fn is_in_use(&self) -> bool {
        let is_shared = Arc::strong_count(&self.0) > 1;
        // The last other holder may have looked up a variable just before it let go.
        fence(Ordering::Acquire);
        is_shared || self.raw().has_state()
    }

    #[inline]
    pub(crate) fn count_launch(&self) {
        self.0.counters.launches.increment();
    }

    pub(crate) fn tier_mask(&self) -> u64 {
        self.0.tier
    }

    #[inline]
    pub(crate) fn function_slot(&self, kernel: usize) -> &OnceLock<Function> {
        &self.0.functions[kernel]
    }
}

debug_fields!(Module, |it| area: it.area().name(), artifact: it.artifact());
