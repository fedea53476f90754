//! The paths and variables that a compiler read, and the cache of results that depend on them.
//!
//! Only a run tells what a compiler reads, so such a result is cached in two steps, as in ccache's
//! direct mode. The unit's settings lead to the [`Footprint`]s of its last run. The settings and a
//! snapshot of what those footprints hold today then lead to the result.

use std::{collections::BTreeSet, hash::Hash, sync::Arc};

use super::{NamedInputs, Unit};
use crate::{
    cache::{Digest, FileState, Key, Record, record},
    project::{is_of_project, origin},
    support::folders,
};

/// Portable paths. One that ends in `/` stands for the names of the files below it.
pub(super) type Paths = BTreeSet<String>;

/// The inputs of one run, by name.
#[derive(Debug, Clone, Hash)]
pub(crate) struct Footprint {
    /// Portable paths, as in [`Paths`]. Some are of files that were looked for and not found.
    pub paths: Vec<String>,
    pub variables: Vec<String>,
}

record!(Footprint: paths, variables);

impl From<Paths> for Footprint {
    fn from(paths: Paths) -> Self {
        Self {
            paths: paths.into_iter().collect(),
            variables: Vec::new(),
        }
    }
}

/// A footprint, with what its paths and variables hold in this build.
#[derive(Debug)]
pub(crate) struct InputSnapshot {
    pub footprint: Footprint,
    /// Covers the footprint and all that it holds.
    pub state: Digest,
    /// Covers the footprint alone.
    id: Digest,
    /// Covers the values of the variables.
    values: Digest,
}

impl InputSnapshot {
    /// Looks at each path and variable of `footprint`, and has Cargo watch it.
    pub(super) fn take(unit: &Unit, footprint: impl Into<Footprint>) -> Arc<Self> {
        let (footprint, env): (Footprint, _) = (footprint.into(), unit.context.env);
        let states = footprint.paths.iter().map(|path| {
            let is_listing = path.ends_with('/');
            let path = origin::locate(path, &unit.path_map, env);
            if is_listing && path.is_dir() {
                env.watch(&path);
                return FileState::File(Digest::of_value(folders::names_below(&path)));
            }
            let state = unit.context.files.state(&path);
            match state {
                FileState::File(_) => env.watch(&path),
                FileState::Missing => env.watch_absent(&path),
                FileState::Folder => {}
            }
            state
        });
        let values = footprint.variables.iter().map(|name| env.verbatim(name));
        let (id, values) = (
            Digest::of_value(&footprint),
            Digest::of_value(Vec::from_iter(values)),
        );
        let state = Digest::of_value((id, Vec::from_iter(states), values));
        Arc::new(Self {
            footprint,
            state,
            id,
            values,
        })
    }

    /// Takes a snapshot and stores its footprint, so that a [`ScanCache`] can refer to it.
    pub(super) fn record(unit: &Unit, footprint: impl Into<Footprint>) -> Arc<Self> {
        let snapshot = Self::take(unit, footprint);
        unit.context
            .cache
            .put(&footprint_key(snapshot.id), &snapshot.footprint);
        snapshot
    }

    fn recall(unit: &Unit, id: Digest) -> Option<Arc<Self>> {
        let take = || {
            Some(Self::take(
                unit,
                unit.context.cache.get(&footprint_key(id))?,
            ))
        };
        unit.context
            .snapshots
            .get(Digest::of_value((id, &unit.path_map)), take)
    }

    /// Adds the project's files and the variables to the `inputs` that a report names.
    pub(super) fn name_in(&self, inputs: &mut NamedInputs, unit: &Unit) {
        for path in self.footprint.paths.iter().filter(|it| is_of_project(it)) {
            if let FileState::File(digest) = unit.context.files.state(&unit.path_map.real(path)) {
                inputs.insert(path, digest);
            }
        }
        inputs.insert("a variable", self.values);
    }
}

fn footprint_key(id: Digest) -> Key<Footprint> {
    Key::new("footprint", id)
}

/// The two steps from one unit's settings to a result that depends on `N` footprints.
pub(super) struct ScanCache<'a, const N: usize> {
    unit: &'a Unit<'a>,
    settings: Digest,
}

impl<'a, const N: usize> ScanCache<'a, N> {
    /// `settings` are all that decides the result, besides the area's source and what is read.
    pub fn new(unit: &'a Unit, settings: impl Hash) -> Self {
        let source = (&unit.context.project.package, &unit.area.source);
        Self {
            unit,
            settings: Digest::of_value((source, settings)),
        }
    }

    pub fn get<T: Record>(&self) -> Option<(T, [Arc<InputSnapshot>; N])> {
        let cache = self.unit.context.cache;
        let ids = cache.get(&self.footprints_key())?.into_iter();
        let snapshots = ids.map(|id| InputSnapshot::recall(self.unit, id));
        let snapshots: [_; N] = snapshots.collect::<Option<Vec<_>>>()?.try_into().ok()?;
        Some((
            cache.get(&self.result_key(snapshots.each_ref()))?,
            snapshots,
        ))
    }

    /// The `snapshots` must come from [`InputSnapshot::record`].
    pub fn put<T: Record>(&self, result: &T, snapshots: [&Arc<InputSnapshot>; N]) {
        let cache = self.unit.context.cache;
        cache.put(&self.footprints_key(), &snapshots.map(|it| it.id).into());
        cache.put(&self.result_key(snapshots), result);
    }

    /// Makes the next [`get`](Self::get) a miss.
    pub fn forget(&self) {
        self.unit.context.cache.remove(&self.footprints_key());
    }

    fn footprints_key(&self) -> Key<Vec<Digest>> {
        Key::new("footprints", self.settings)
    }

    fn result_key<T>(&self, snapshots: [&Arc<InputSnapshot>; N]) -> Key<T> {
        Key::new("scan", (self.settings, snapshots.map(|it| it.state)))
    }
}
