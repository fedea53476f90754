//! Modules by identity, each loaded once.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use cudakit_core::hash::ArtifactHash;

use super::{
    LoadedArea, LoadedKernels, Module, ModuleRequest,
    eviction::{Clock, Standing},
};
use crate::{
    driver::callback,
    sync::lock,
    telemetry::{Counters, event},
};

/// What a module was made from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    hash: ArtifactHash,
    /// Two areas can have the same bytes, and each has its own names and variables.
    area: u64,
}

impl Key {
    #[inline]
    pub(crate) fn artifact(request: &ModuleRequest) -> Self {
        Self {
            hash: request.artifact().hash(),
            area: request.area().id(),
        }
    }

    /// For a module that is compiled at run time, from inputs with this hash.
    #[cfg(feature = "jit")]
    pub(crate) fn source(hash: ArtifactHash) -> Self {
        Self { hash, area: 0 }
    }
}

#[derive(Debug)]
pub(crate) struct Cache {
    state: Mutex<State>,
    /// Signals that a load has ended.
    settled: Condvar,
    budget: usize,
    counters: Arc<Counters>,
}

#[derive(Debug, Default)]
struct State {
    modules: HashMap<Key, (Module, Standing)>,
    loading: HashSet<Key>,
    clock: Clock,
}

impl Cache {
    pub(crate) fn new(budget: Option<usize>, counters: &Arc<Counters>) -> Self {
        Self {
            state: Mutex::default(),
            settled: Condvar::new(),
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
        let standing = state.clock.admit(module.size(), start.elapsed());
        state.modules.insert(key, (module.clone(), standing));
        drop((state, claim));
        self.counters.module_misses.add(1);
        self.evict_to(self.budget);
        Ok(module)
    }

    /// A callback neither claims nor waits. The load would be waiting for it, and its own is refused.
    fn get_or_claim(&self, key: Key) -> Result<Module, Option<Claim<'_>>> {
        let mut guard: MutexGuard<State> = lock(&self.state);
        loop {
            let state = &mut *guard;
            if let Some((module, standing)) = state.modules.get_mut(&key) {
                state.clock.touch(standing);
                self.counters.module_hits.add(1);
                return Ok(module.clone());
            }
            if callback::is_running() {
                return Err(None);
            }
            if state.loading.insert(key) {
                return Err(Some(Claim { cache: self, key }));
            }
            guard = (self.settled.wait(guard)).unwrap_or_else(PoisonError::into_inner);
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
        let idle = idle.map(|(&key, &(_, standing))| (key, standing)).collect();
        let victims = state.clock.victims(idle, total - bytes);
        let victims = Vec::from_iter(victims.iter().flat_map(|key| state.modules.remove(key)));
        // Unloading waits for the kernels in flight, which other threads need not do.
        drop(state);
        for (module, standing) in victims {
            self.counters.module_evictions.add(1);
            let area = module.area().name();
            event!(DEBUG, "evicted", area = area, bytes = standing.bytes);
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
        self.cache.settled.notify_all();
    }
}
