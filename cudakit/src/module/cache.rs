//! Modules by identity, each loaded once, and the report of what is loaded.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use cudakit_core::hash::ArtifactHash;

use super::{
    Module, ModuleRequest,
    eviction::{Clock, Priority},
};
use crate::{
    driver::callback,
    telemetry::{Counters, event},
    types::LoadedArtifact,
    util::lock,
};

/// What a module was made from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    /// The hash of the artifact or, for code that is compiled at run time, of its inputs.
    pub(crate) hash: ArtifactHash,
    /// Two areas can have the same bytes, and each has its own names and variables.
    pub(crate) area: u64,
}

impl Key {
    #[inline]
    pub(crate) fn artifact(request: &ModuleRequest) -> Self {
        Self {
            hash: request.artifact().hash(),
            area: request.area().id(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Cache {
    state: Mutex<State>,
    /// Signals that a load has ended.
    load_ended: Condvar,
    budget: usize,
    counters: Arc<Counters>,
}

#[derive(Debug, Default)]
struct State {
    modules: HashMap<Key, (Module, Priority)>,
    loading: HashSet<Key>,
    clock: Clock,
}

impl Cache {
    pub(crate) fn new(budget: Option<usize>, counters: &Arc<Counters>) -> Self {
        Self {
            state: Mutex::default(),
            load_ended: Condvar::new(),
            budget: budget.unwrap_or(usize::MAX),
            counters: Arc::clone(counters),
        }
    }

    /// The module of `key`. Only one thread at a time calls `load` for a key, with no lock held.
    pub(crate) fn get_or_load<E>(
        &self,
        key: Key,
        load: impl FnOnce() -> Result<Module, E>,
    ) -> Result<Module, E> {
        let claim = match self.get_or_claim(key) {
            Ok(module) => return Ok(module),
            Err(claim) => claim,
        };
        let start = Instant::now();
        let module = load()?;
        let mut state = lock(&self.state);
        let priority = state.clock.admit(module.size(), start.elapsed());
        state.modules.insert(key, (module.clone(), priority));
        drop((state, claim));
        self.counters.module_misses.add(1);
        self.evict_to(self.budget);
        Ok(module)
    }

    /// A callback neither claims nor waits. The load would be waiting for it, and its own is
    /// refused.
    fn get_or_claim(&self, key: Key) -> Result<Module, Option<Claim<'_>>> {
        let mut guard: MutexGuard<State> = lock(&self.state);
        loop {
            let state = &mut *guard;
            if let Some((module, priority)) = state.modules.get_mut(&key) {
                state.clock.touch(priority);
                self.counters.module_hits.add(1);
                return Ok(module.clone());
            }
            if callback::is_running() {
                return Err(None);
            }
            if state.loading.insert(key) {
                return Err(Some(Claim { cache: self, key }));
            }
            guard = (self.load_ended.wait(guard)).unwrap_or_else(PoisonError::into_inner);
        }
    }

    pub(crate) fn evict_to(&self, bytes: usize) {
        let mut state = lock(&self.state);
        let total: usize = state.modules.values().map(|(_, it)| it.bytes).sum();
        if total <= bytes {
            return;
        }
        // Only this cache can hand out a module that it alone holds, and it is locked.
        let idle = state.modules.iter().filter(|(_, (it, _))| !it.is_in_use());
        let idle = idle.map(|(&key, &(_, priority))| (key, priority)).collect();
        let victims = state.clock.victims(idle, total - bytes);
        let victims = Vec::from_iter(victims.iter().flat_map(|key| state.modules.remove(key)));
        // Unloading waits for the kernels in flight, which other threads need not do.
        drop(state);
        for (module, priority) in victims {
            self.counters.module_evictions.add(1);
            let area = module.area().name();
            event!(DEBUG, "evicted", area = area, bytes = priority.bytes);
        }
    }

    pub(crate) fn report(&self) -> LoadedKernels {
        let state = lock(&self.state);
        LoadedKernels::new(state.modules.values().map(|(it, _)| LoadedArea::new(it)))
    }
}

/// The right to load one key. Dropping it, after a failure or a panic too, wakes those who wait.
struct Claim<'a> {
    cache: &'a Cache,
    key: Key,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        lock(&self.cache.state).loading.remove(&self.key);
        self.cache.load_ended.notify_all();
    }
}

/// What a [`Runtime`](crate::Runtime) had in its cache at one moment. It keeps nothing loaded.
///
/// It prints a line for each module, such as `math: cubin sm_90 sha256:3f9a…, 4096 bytes`.
#[doc(alias = "ModuleCacheReport")]
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoadedKernels(Vec<LoadedArea>);

impl LoadedKernels {
    pub(super) fn new(areas: impl Iterator<Item = LoadedArea>) -> Self {
        let mut areas = Vec::from_iter(areas);
        areas.sort_by(|a, b| (&a.name, a.artifact.hash()).cmp(&(&b.name, b.artifact.hash())));
        Self(areas)
    }

    /// Each module, in the order of the areas' names.
    pub fn areas(&self) -> &[LoadedArea] {
        &self.0
    }

    /// The first module of the area called `name`.
    pub fn area(&self, name: &str) -> Option<&LoadedArea> {
        self.0.iter().find(|area| area.name == name)
    }

    /// The size of them all, as the budget counts it.
    pub fn bytes(&self) -> usize {
        self.0.iter().map(LoadedArea::bytes).sum()
    }
}

impl fmt::Display for LoadedKernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut areas = self.0.iter();
        areas.try_for_each(|it| writeln!(f, "{}: {}, {} bytes", it.name, it.artifact, it.bytes))
    }
}

/// One module of [`LoadedKernels`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoadedArea {
    name: String,
    artifact: LoadedArtifact,
    bytes: usize,
    in_use: bool,
}

impl LoadedArea {
    pub(super) fn new(module: &Module) -> Self {
        Self {
            name: module.area().name().to_owned(),
            artifact: *module.artifact(),
            bytes: module.size(),
            in_use: module.is_in_use(),
        }
    }

    /// The area's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Which artifact was loaded.
    pub fn artifact(&self) -> &LoadedArtifact {
        &self.artifact
    }

    /// The artifact's size, uncompressed.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether it could not be evicted: a module, launcher, kernel or graph held it, or the host
    /// had looked up one of its variables, whose values a reload would reset.
    pub fn is_in_use(&self) -> bool {
        self.in_use
    }
}
