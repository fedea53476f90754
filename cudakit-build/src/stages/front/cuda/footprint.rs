//! The paths that decide what the preprocessor makes of a source.
//!
//! These are the files that it read, and the paths where it would have read another had one been
//! there. While each of them holds what it held, the text is the same.

use std::{collections::BTreeSet, fs, sync::Arc};

use super::{Paths, directives::Directives};
use crate::{
    bundle::origin,
    cache::{Files, State},
    project::{Places, is_of_project},
    sync::Memo,
};

pub(super) struct Tracer<'a> {
    pub places: &'a Places,
    pub files: &'a Files,
    /// The portable folders of the include search, in order.
    pub search: &'a [String],
    pub directives: &'a Memo<std::path::PathBuf, Arc<Directives>>,
}

impl Tracer<'_> {
    /// The footprint of the project's files among those `read`. Also says whether it is complete.
    pub fn of_project(&self, read: &Paths) -> (Paths, bool) {
        let mut paths = read.clone();
        let mut is_complete = true;
        // A `-include` flag looks in the working folder first, and a computed `#include` may look
        // beside its file.
        let mut first = BTreeSet::from(["."]);
        for file in read {
            let directives = self.directives_of(file, Directives::all_in);
            paths.extend(self.lookups(file, &directives));
            first.extend(directives.computes_include.then(|| folder_of(file)));
            is_complete &= !directives.computes_test;
        }
        for file in read {
            paths.extend(self.rivals(file, &Vec::from_iter(first.iter().copied())));
        }
        if !is_complete {
            paths.extend(self.all_in_reach(read));
        }
        (paths, is_complete)
    }

    /// The project's folders where a header of any name may be looked for, and their files.
    fn all_in_reach(&self, read: &Paths) -> Paths {
        let beside = read.iter().map(|file| folder_of(file));
        let folders: BTreeSet<_> = beside
            .chain(self.search.iter().map(String::as_str))
            // This very build is writing to `OUT_DIR`.
            .filter(|it| is_of_project(it) && *it != "$OUT_DIR")
            .collect();
        let mut paths = Paths::new();
        for folder in folders {
            let names = origin::headers_below(&self.places.real(folder));
            paths.extend(names.iter().map(|name| join(folder, name)));
            paths.insert(format!("{folder}/"));
        }
        paths
    }

    /// The footprint of the toolkit's and the host compiler's headers. Most sources share it.
    pub fn of_system(&self, read: &Paths) -> Paths {
        // nvcc includes this one by a flag.
        let mut rivals = Paths::from(["cuda_runtime.h".into()]);
        for file in read {
            rivals.extend(self.rivals(file, &[]));
            rivals.extend(self.lookups(file, &self.directives_of(file, Directives::tests_in)));
        }
        rivals
            .iter()
            .map(|path| self.first_missing(path).into())
            .chain(read.iter().cloned())
            .collect()
    }

    fn directives_of(&self, file: &str, find: fn(&str) -> Directives) -> Arc<Directives> {
        let path = self.places.real(file);
        self.directives.get(path.clone(), || {
            Arc::new(find(&String::from_utf8_lossy(
                &fs::read(path).unwrap_or_default(),
            )))
        })
    }

    /// The paths that would win the search for the name under which `file` was found.
    fn rivals(&self, file: &str, first: &[&str]) -> Vec<String> {
        let mut rivals = Vec::new();
        for (at, folder) in self.search.iter().enumerate() {
            let name = match folder.as_str() {
                "." => Some(file).filter(|it| !it.starts_with(['/', '$'])),
                _ => file
                    .strip_prefix(folder)
                    .and_then(|it| it.strip_prefix('/')),
            };
            if let Some(name) = name {
                let earlier = self.search[..at].iter().map(String::as_str);
                rivals.extend(
                    first
                        .iter()
                        .copied()
                        .chain(earlier)
                        .map(|folder| join(folder, name)),
                );
            }
        }
        rivals
    }

    /// The paths that the search for each header of `file` tries, up to the one that it finds.
    fn lookups(&self, file: &str, directives: &Directives) -> Vec<String> {
        let mut tried = Vec::new();
        for header in &directives.headers {
            let beside = header.is_quoted.then(|| folder_of(file));
            for folder in beside
                .into_iter()
                .chain(self.search.iter().map(String::as_str))
            {
                let path = join(folder, &header.name);
                let is_found = matches!(self.state(&path), State::File(_));
                tried.push(path);
                if is_found {
                    break;
                }
            }
        }
        tried
    }

    /// The highest missing folder above `path`, which stands for all the paths below it.
    fn first_missing<'p>(&self, mut path: &'p str) -> &'p str {
        while let Some((parent, _)) = path.rsplit_once('/')
            && !parent.is_empty()
            && self.state(parent) == State::Missing
        {
            path = parent;
        }
        path
    }

    fn state(&self, path: &str) -> State {
        self.files.state(&self.places.real(path))
    }
}

fn folder_of(file: &str) -> &str {
    file.rsplit_once('/').map_or(".", |(folder, _)| folder)
}

fn join(folder: &str, name: &str) -> String {
    match folder == "." || name.starts_with('/') {
        true => name.trim_start_matches("./").into(),
        false => format!("{folder}/{name}"),
    }
}
