//! A device, a policy and a cache of modules.

use std::{collections::HashMap, sync::OnceLock};

use cudakit_core::{probe::DriverError, select::Policy};

use crate::{
    device::Gpu,
    error::ArtifactLoadError,
    identity::{Identity, driver_release},
    launch::AreaLaunchers,
    libraries::LibraryPolicy,
    module::{
        LoadedKernels, Module, ModuleRequest,
        area::{AreaSource, KernelArea},
        cache::{Cache, Key},
        load_artifact,
    },
    util::debug_fields,
};

/// A [`Gpu`] with a selection policy, and a cache that loads each artifact once.
///
/// `K` is the generated `Area`. Share a runtime among threads by reference, or in an `Arc`: those
/// that ask for an area while it loads wait for that one load, and no others do. Finding a loaded
/// area calls neither the driver nor the allocator, so there is no need to keep what it returns.
///
/// A module is cached under its area and its artifact's hash, within [`Options::module_budget`].
///
/// ```no_run
/// # fn f<Area: cudakit::KernelArea, Math: cudakit::AreaLaunchers>() -> Result<(), cudakit::Error> {
/// use cudakit::{Options, Runtime};
///
/// // `Area` and `Math` are generated.
/// let runtime = Runtime::<Area>::open(0, Options::new())?;
/// runtime.preload(Area::ALL)?;
/// let math: Math = runtime.kernels()?;
/// # Ok(()) }
/// ```
pub struct Runtime<K> {
    cache: Cache,
    /// What the policy chose for each area that was asked for.
    choices: HashMap<K, OnceLock<ModuleRequest>>,
    #[cfg(feature = "libraries")]
    libraries: crate::libraries::Libraries,
    options: Options,
    gpu: Gpu,
}

impl<K: KernelArea> Runtime<K> {
    /// A runtime on `gpu`, with nothing loaded.
    pub fn new(gpu: Gpu, options: Options) -> Self {
        Self {
            cache: Cache::new(options.module_budget, gpu.counters()),
            choices: K::ALL.iter().map(|&it| (it, OnceLock::new())).collect(),
            #[cfg(feature = "libraries")]
            libraries: crate::libraries::Libraries::new(&gpu, options.libraries.clone()),
            options,
            gpu,
        }
    }

    /// A runtime on the device numbered `ordinal`.
    ///
    /// # Errors
    /// As for [`Gpu::open`].
    pub fn open(ordinal: usize, options: Options) -> Result<Self, DriverError> {
        Ok(Self::new(Gpu::open(ordinal)?, options))
    }

    /// The module of `area`, which is loaded unless it is in the cache.
    ///
    /// # Errors
    /// No artifact fits the device and the policy, or the driver refuses the one that does. A
    /// failure is not cached.
    pub fn load(&self, area: K) -> Result<Module, ArtifactLoadError> {
        let choice = self.choices.get(&area);
        if let Some(request) = choice.and_then(OnceLock::get) {
            return self.load_request(request);
        }
        let request = self.request(area)?;
        choice.map(|it| it.set(request.clone()));
        self.load_request(&request)
    }

    /// [Loads](Self::load) an area, as its generated launchers.
    ///
    /// # Errors
    /// No artifact fits the device and the policy, or the driver refuses the one that does.
    pub fn kernels<L: AreaLaunchers>(&self) -> Result<L, ArtifactLoadError> {
        let mut all = K::ALL.iter().copied();
        L::try_from(
            match all.find(|it| std::ptr::eq(it.embedded(), L::embedded())) {
                Some(area) => self.load(area)?,
                None => self.load_request(&self.request(L::embedded())?)?,
            },
        )
    }

    /// Loads `areas` now, so that their first use does not wait.
    ///
    /// # Errors
    /// The first failure. The areas before it stay loaded.
    pub fn preload(&self, areas: &[K]) -> Result<(), ArtifactLoadError> {
        areas.iter().try_for_each(|&it| self.load(it).map(drop))
    }

    /// The key under which to save results that depend on the code of `areas`. It loads nothing.
    ///
    /// # Errors
    /// No artifact of an area fits the device and the policy.
    pub fn identity(&self, areas: &[K]) -> Result<Identity, ArtifactLoadError> {
        let hash = |&area| Ok(self.request(area)?.artifact().hash());
        let hashes: Result<Vec<_>, ArtifactLoadError> = areas.iter().map(hash).collect();
        let release = driver_release();
        Ok(Identity::new(self.gpu.attributes(), release, hashes?))
    }
}

impl<K> Runtime<K> {
    /// The device.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// The options that the runtime was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The artifact that this runtime chooses for an area of any build or bundle.
    ///
    /// # Errors
    /// None fits the device and the policy.
    pub fn request(&self, area: impl Into<AreaSource>) -> Result<ModuleRequest, ArtifactLoadError> {
        ModuleRequest::select(area, self.gpu.attributes(), &self.options.policy)
    }

    /// The module of exactly this artifact, whatever the policy, through the cache.
    ///
    /// # Errors
    /// The artifact does not fit the device, or the driver refuses it.
    pub fn load_request(&self, request: &ModuleRequest) -> Result<Module, ArtifactLoadError> {
        let key = Key::artifact(request);
        (self.cache).get_or_load(key, || load_artifact(&self.gpu, request.clone()))
    }

    /// What is in the cache now.
    pub fn loaded(&self) -> LoadedKernels {
        self.cache.report()
    }

    /// Unloads modules that nothing uses, until at most `bytes` are cached or none is left.
    pub fn evict_to(&self, bytes: usize) {
        self.cache.evict_to(bytes);
    }
}

debug_fields!(Runtime<K>, |it|
    device: it.gpu.attributes().name(), options: it.options, loaded: it.loaded()
);

/// The settings of a [`Runtime`].
///
/// ```
/// use cudakit::{Jit, Options, Policy};
///
/// let options = Options::new()
///     .policy(Policy::new().jit(Jit::Forbid))
///     .module_budget(64 << 20);
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) policy: Policy,
    pub(crate) module_budget: Option<usize>,
    pub(crate) libraries: LibraryPolicy,
}

impl Options {
    /// The default policy, a cache that keeps all it loads, and no library but the driver.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the limits on which artifact is chosen.
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// Sets which of cuBLAS, cuDNN and NVRTC may load, as a [`LibraryPolicy`] or a
    /// [`Profile`](crate::Profile). Calling them takes the feature `libraries`.
    pub fn libraries(mut self, policy: impl Into<LibraryPolicy>) -> Self {
        self.libraries = policy.into();
        self
    }

    /// Limits the cache to modules whose artifacts have `bytes` in all, uncompressed.
    ///
    /// A load that goes past it evicts the modules that were used longest ago and were quickest to
    /// load, for their size. So a module that took long to compile outlasts cheap ones, but not for
    /// ever. This is the GreedyDual-Size rule, with measured load times as the costs.
    ///
    /// Modules [in use](crate::LoadedArea::is_in_use) stay, even past the budget. A variable that only
    /// kernels write does not keep its module, and is reset by a reload. The evicting thread waits for
    /// the context's work before it unloads a module.
    pub fn module_budget(self, bytes: usize) -> Self {
        Self {
            module_budget: Some(bytes),
            ..self
        }
    }
}

#[cfg(feature = "jit")]
mod jit {
    use cudakit_core::hash::ArtifactHash;

    use crate::{
        error::Error,
        module::{Module, area::AreaSource, cache::Key, load_artifact},
        runtime::Runtime,
    };

    impl<K> Runtime<K> {
        /// The module of [this PTX](AreaSource::from_ptx), which is loaded unless the cache has one
        /// of the same name and text. The policy and the budget apply to it as to any area.
        /// Feature: `jit`.
        ///
        /// ```no_run
        /// # fn f<K>(runtime: cudakit::Runtime<K>, text: &str) -> Result<(), cudakit::Error> {
        /// let fused = runtime.load_ptx("fused", text)?.kernel("fused_add_relu")?;
        /// # Ok(()) }
        /// ```
        ///
        /// # Errors
        /// The text is not PTX, does not fit the device, the driver or the policy, or does not
        /// compile. The driver's log is in the error.
        pub fn load_ptx(&self, name: &str, ptx: &str) -> Result<Module, Error> {
            let parts = ["ptx", name, ptx].map(|it| *ArtifactHash::of(it.as_bytes()).as_bytes());
            let inputs = ArtifactHash::of(parts.as_flattened());
            self.load_compiled(inputs, || AreaSource::from_ptx(name, ptx))
        }

        /// The module of what `compile` makes from inputs with this `hash`. Its time counts as the
        /// cost of a reload.
        pub(crate) fn load_compiled(
            &self,
            hash: ArtifactHash,
            compile: impl FnOnce() -> Result<AreaSource, Error>,
        ) -> Result<Module, Error> {
            self.cache.get_or_load(Key { hash, area: 0 }, || {
                Ok(load_artifact(&self.gpu, self.request(compile()?)?)?)
            })
        }
    }
}

#[cfg(feature = "libraries")]
mod libraries {
    use crate::{
        error::Error,
        libraries::{CudaSource, Libraries},
        module::Module,
        runtime::Runtime,
    };

    impl<K> Runtime<K> {
        /// cuBLAS, cuDNN and NVRTC, as [`Options::libraries`](crate::Options::libraries) allows
        /// them. Feature: `libraries`.
        pub fn libraries(&self) -> &Libraries {
            &self.libraries
        }

        /// Compiles `source` with NVRTC and loads it, or gives the cached module of an equal
        /// source. Feature: `libraries`.
        ///
        /// A file in an include folder is no part of that comparison.
        ///
        /// ```no_run
        /// # fn f<K>(runtime: cudakit::Runtime<K>) -> Result<(), cudakit::Error> {
        /// use cudakit::{CudaSource, DeviceTensor, Launch};
        ///
        /// let text = r#"extern "C" __global__ void fill(int* x) { x[threadIdx.x] = VALUE; }"#;
        /// let module = runtime.load_source(&CudaSource::new("fill", text).define("VALUE", 7))?;
        /// let mut x = DeviceTensor::<i32>::zeros(runtime.gpu(), [32])?;
        /// unsafe { module.kernel("fill")?.launch(runtime.gpu(), Launch::new(1, 32), (&mut x,)) }?;
        /// # Ok(()) }
        /// ```
        ///
        /// # Errors
        /// Those of [`Libraries::compile`](crate::Libraries::compile), or [`Error::Load`] if
        /// the result does not load.
        pub fn load_source(&self, source: &CudaSource) -> Result<Module, Error> {
            self.load_compiled(source.key(), || self.libraries().compile(source))
        }
    }
}
