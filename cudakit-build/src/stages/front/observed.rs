//! Footprints: lists of portable paths, and what those hold in this build.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    bundle::origin,
    cache::{Digest, Key, State},
    project::is_of_project,
    rustc,
    stages::{Session, Subject},
};

/// Portable paths. One that ends in `/` stands for the names of the files below it.
pub(super) type Paths = BTreeSet<String>;

/// A footprint, with the hash of what its paths hold in this build.
#[derive(Debug)]
pub(in crate::stages) struct Observed {
    pub paths: Vec<String>,
    pub state: Digest,
    pub(super) id: Digest,
}

impl Session<'_> {
    pub(super) fn record_footprint(&self, subject: &Subject, paths: Paths) -> Arc<Observed> {
        let list = Vec::from_iter(paths).join("\0");
        let id = footprint_id(&list);
        self.cache.put(id, &[&list]);
        self.observe(subject, id, &list)
    }

    pub(super) fn recall_footprint(&self, subject: &Subject, id: Digest) -> Option<Arc<Observed>> {
        self.scratchpad.observed.get(
            Key::new("observed").with(id).with(subject.layout).finish(),
            || {
                self.cache
                    .get(id)
                    .map(|[list]| self.observe(subject, id, &list))
            },
        )
    }

    /// Looks at each path between the NULs of `list`, and has Cargo watch it.
    pub(super) fn observe(&self, subject: &Subject, id: Digest, list: &str) -> Arc<Observed> {
        let paths: Vec<String> = list.split('\0').map(Into::into).collect();
        let states = paths.iter().map(|path| {
            let is_listing = path.ends_with('/');
            let path = origin::locate(path, &subject.places, self.env);
            if is_listing && path.is_dir() {
                self.env.watch(&path);
                let names = rustc::names_below(&path);
                return State::File(Key::new("listing").with_all(names).finish());
            }
            let state = self.files.state(&path);
            match state {
                State::File(_) => self.env.watch(&path),
                State::Missing => self.env.watch_absent(&path),
                State::Folder => {}
            }
            state
        });
        let state = Key::new("states").with(id).with_all(states).finish();
        Arc::new(Observed { paths, state, id })
    }

    /// The project's files in a footprint with their hashes, for the report.
    pub(super) fn named_files(&self, subject: &Subject, of: &Observed) -> Vec<(String, Digest)> {
        let named = |path: &String| match self.files.state(&subject.places.real(path)) {
            State::File(digest) if is_of_project(path) => Some((path.clone(), digest)),
            _ => None,
        };
        of.paths.iter().filter_map(named).collect()
    }
}

pub(super) fn footprint_id(list: &str) -> Digest {
    Key::new("footprint").with(list).finish()
}
