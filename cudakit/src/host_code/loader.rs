//! One module for each area and context.

use std::{
    collections::BTreeMap,
    ffi::c_void,
    sync::{Arc, Mutex, PoisonError, RwLock},
};

use cudakit_core::{hash::ArtifactHash, select::Policy};

use super::{
    HostLoad,
    assumed::{ArchList, assumed_tiers},
};
use crate::{
    device::{DeviceAttributes, Gpu},
    driver::{
        RawModule,
        host_code::{Borrowed, SharedLibrary},
    },
    error::{ArtifactLoadError, Error},
    module::{
        Module, ModuleRequest,
        area::{AreaPtx, AreaSource},
    },
    telemetry::event,
    util::lock,
};

/// The modules of one build's host code.
///
/// It unloads none, and holds no context: a module goes when its context does, and the driver never
/// gives that context's ID out again.
pub(super) struct Loader {
    areas: &'static [(&'static AreaPtx, ArchList)],
    /// `None` is the default, which is not a constant. A load holds it until it is in `loads`.
    policy: RwLock<Option<Policy>>,
    /// Each area has a lock of its own, which is held while it loads.
    modules: Mutex<BTreeMap<&'static str, Arc<Mutex<AreaModules>>>>,
    loads: Mutex<Vec<HostLoad>>,
}

#[derive(Default)]
struct AreaModules {
    by_context: BTreeMap<u64, Loaded>,
    libraries: Vec<(ArtifactHash, SharedLibrary, usize)>,
}

#[derive(Clone)]
struct Loaded {
    /// The `CUmodule`.
    handle: usize,
    request: ModuleRequest,
    /// The bytes of the artifact.
    size: usize,
}

impl Loader {
    pub(super) const fn new(areas: &'static [(&'static AreaPtx, ArchList)]) -> Self {
        Self {
            areas,
            policy: RwLock::new(None),
            modules: Mutex::new(BTreeMap::new()),
            loads: Mutex::new(Vec::new()),
        }
    }

    pub(super) fn set_policy(&self, policy: Policy) -> Result<(), Error> {
        let mut current = self.policy.write().unwrap_or_else(PoisonError::into_inner);
        let is_change = policy != current.clone().unwrap_or_default();
        if let Some(load) = lock(&self.loads)
            .iter()
            .find(|it| is_change && it.outcome.is_ok())
        {
            let reason = format!(
                "the area `{}` is already loaded under another one, and host code may remember \
                 its tier; set the policy before the first call of host code",
                load.area
            );
            return Err(Error::invalid("the policy", reason));
        }
        *current = Some(policy);
        Ok(())
    }

    pub(super) fn loads(&self) -> Vec<HostLoad> {
        lock(&self.loads).clone()
    }

    /// The `CUmodule` of the area `name` in the current context. A failure is kept for
    /// [`loads`](Self::loads), since the caller can pass on only a code.
    pub(super) fn for_host_code(&self, name: &str) -> Result<*mut c_void, Arc<Error>> {
        let context = Borrowed::current().map_err(Error::from)?;
        match self.get(&context, name) {
            Ok(loaded) => Ok(loaded.handle as _),
            Err(error) => {
                event!(WARN, "host code failed to load", error = error.to_string());
                let error = Arc::new(error);
                self.record(&context, name, Err(Arc::clone(&error)));
                Err(error)
            }
        }
    }

    pub(super) fn module(&self, gpu: &Gpu, area: &AreaSource) -> Result<Module, Error> {
        // Another build can have an area of the same name.
        let (ours, _) = self.find(area.name())?;
        if AreaSource::from(ours).store().candidates() != area.store().candidates() {
            let area = area.name().to_owned();
            return Err(ArtifactLoadError::NoHostCode { area }.into());
        }
        let _current = gpu.enter()?;
        let loaded = self.get(&Borrowed::current()?, area.name())?;
        // SAFETY: the module is of this context, and nothing ever unloads it, so any value can
        // stand for the library that keeps it loaded.
        let raw = unsafe { RawModule::new(gpu.context(), loaded.handle as _, Some(Arc::new(()))) };
        Ok(Module::new(gpu, loaded.request, raw, loaded.size))
    }

    fn find(&self, name: &str) -> Result<(&'static AreaPtx, ArchList), ArtifactLoadError> {
        let found = self.areas.iter().find(|(area, _)| area.name() == name);
        found.copied().ok_or_else(|| ArtifactLoadError::NoHostCode {
            area: name.to_owned(),
        })
    }

    fn get(&self, context: &Borrowed, name: &str) -> Result<Loaded, Error> {
        let (area, list) = self.find(name)?;
        let modules = Arc::clone(lock(&self.modules).entry(area.name()).or_default());
        let mut modules = lock(&modules);
        if let Some(loaded) = modules.by_context.get(&context.id) {
            return Ok(loaded.clone());
        }
        let policy = self.policy.read().unwrap_or_else(PoisonError::into_inner);
        let request = Self::select(context, area, list, &policy.clone().unwrap_or_default())?;
        let loaded = modules.load(context, request)?;
        modules.by_context.insert(context.id, loaded.clone());
        let artifact = loaded.request.artifact();
        event!(
            INFO,
            "loaded for host code",
            area = name,
            artifact = artifact.to_string()
        );
        self.record(context, name, Ok(artifact));
        Ok(loaded)
    }

    fn select(
        context: &Borrowed,
        area: &'static AreaPtx,
        list: ArchList,
        policy: &Policy,
    ) -> Result<ModuleRequest, Error> {
        let device = DeviceAttributes::query(context.ordinal)?;
        let request = ModuleRequest::select(area, &device, policy)?;
        let (artifact, device) = (request.artifact(), device.compute_capability());
        let assumed = assumed_tiers(list, device);
        if list.is_empty() || assumed.contains(artifact.tier()) {
            return Ok(request);
        }
        Err(Error::Load(ArtifactLoadError::OtherTier {
            area: area.name().to_owned(),
            artifact: Box::new(artifact),
            device,
            assumed,
        }))
    }

    fn record(&self, context: &Borrowed, area: &str, outcome: super::Outcome) {
        let mut loads = lock(&self.loads);
        let is_same = |it: &HostLoad| it.context == context.id && it.area == area;
        // A failure can be reported after another thread's success, which is final.
        if loads.iter().any(|it| is_same(it) && it.outcome.is_ok()) {
            return;
        }
        loads.retain(|it| !is_same(it));
        loads.push(HostLoad {
            area: area.to_owned(),
            ordinal: context.ordinal,
            context: context.id,
            outcome,
        });
    }
}

impl AreaModules {
    /// An area with variables is loaded as a library, since only then is a `__managed__` variable
    /// one for all contexts. Any other is a plain module, whose refusal has the compiler's log.
    fn load(
        &mut self,
        context: &Borrowed,
        request: ModuleRequest,
    ) -> Result<Loaded, ArtifactLoadError> {
        let (kind, hash) = (request.artifact().kind(), request.artifact().hash());
        let (handle, size) = match self.libraries.iter().find(|it| it.0 == hash) {
            Some((_, library, size)) => (library.module(context), *size),
            None => {
                let image = request.image()?;
                let handle = if request.area().store().variable_count() == 0 {
                    // SAFETY: a store gives only whole cubins, and PTX with a closing NUL.
                    unsafe { RawModule::load_here(kind, &image) }
                } else {
                    // SAFETY: the image is a store's here too.
                    let loaded = unsafe { SharedLibrary::load(context, &image) };
                    loaded.map(|(library, handle)| {
                        self.libraries.push((hash, library, image.len()));
                        handle
                    })
                };
                (handle, image.len())
            }
        };
        Ok(Loaded {
            handle: handle.map_err(|failure| request.refused(failure))? as usize,
            request,
            size,
        })
    }
}
