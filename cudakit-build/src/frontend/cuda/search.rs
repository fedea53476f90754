//! The paths that decide what the preprocessor makes of a source.
//!
//! These are the files that it read, and the paths where it would have read another had one been
//! there. While each of them holds what it held, the text is the same.

use std::{collections::BTreeSet, fs, path::PathBuf, sync::Arc};

use super::directives::{Directives, Header};
use crate::{
    cache::{FileHashes, FileState},
    frontend::snapshot::Paths,
    project::{PathMap, is_of_project, origin},
    support::sync::Memo,
};

pub(super) struct IncludeSearch<'a> {
    pub path_map: &'a PathMap,
    pub files: &'a FileHashes,
    /// The portable folders of the include search, in order.
    pub search: &'a [String],
    /// The headers outside the project that are neither the toolkit's nor the host compiler's.
    pub foreign: &'a Paths,
    /// Whether a quoted name is also looked for beside each file on the way to its includer, as by MSVC.
    pub looks_beside_all: bool,
    pub directives: &'a Memo<(PathBuf, bool), Arc<Directives>>,
}

impl IncludeSearch<'_> {
    /// The footprint of the project's files among those `read`, as far as it can be followed.
    pub fn of_project(&self, read: &Paths) -> Paths {
        let mut paths = read.clone();
        // A `-include` flag looks in the working folder first, and a computed `#include` may look
        // beside its file.
        let mut first = BTreeSet::from(["."]);
        for file in read {
            let directives = self.directives_of(file);
            paths.extend(self.paths_tried(file, &directives));
            first.extend(
                (directives.computes_include || self.looks_beside_all).then(|| folder_of(file)),
            );
        }
        if self.looks_beside_all {
            let all = read.iter().map(|file| self.directives_of(file));
            for directives in all {
                let quoted = directives
                    .includes
                    .iter()
                    .chain(&directives.probes)
                    .filter(|it| it.is_quoted);
                paths.extend(
                    quoted.flat_map(|header| first.iter().map(|folder| join(folder, &header.name))),
                );
            }
        }
        for file in read {
            paths.extend(self.rivals(file, &Vec::from_iter(first.iter().copied())));
        }
        paths
    }

    /// What a hidden probe may find: every file in the project's folders where a header is looked
    /// for, and whatever the names in `directives` lead to from there.
    pub fn all_in_reach(&self, read: &Paths, directives: &[Arc<Directives>]) -> Paths {
        let beside = BTreeSet::from_iter(read.iter().map(|file| folder_of(file)));
        let mut paths = Paths::new();
        for header in directives.iter().flat_map(|it| &it.mentions) {
            paths.extend(beside.iter().flat_map(|it| self.lookups(it, header)));
        }
        let folders: BTreeSet<_> = beside
            .into_iter()
            .chain(self.search.iter().map(String::as_str))
            // This very build is writing to `OUT_DIR`.
            .filter(|it| is_of_project(it) && *it != "$OUT_DIR")
            .collect();
        for folder in folders {
            let names = origin::headers_below(&self.path_map.real(folder));
            paths.extend(names.iter().map(|name| join(folder, name)));
            paths.insert(format!("{folder}/"));
        }
        paths
    }

    /// The footprint of the headers outside the project. Most sources share it.
    pub fn of_system(&self, read: &Paths) -> Paths {
        // nvcc includes this one by a flag.
        let mut rivals = Paths::from(["cuda_runtime.h".into()]);
        for file in read {
            rivals.extend(self.rivals(file, &[]));
            rivals.extend(self.paths_tried(file, &self.directives_of(file)));
        }
        rivals
            .iter()
            .map(|path| self.first_missing(path).into())
            .chain(read.iter().cloned())
            .collect()
    }

    pub fn directives_of(&self, file: &str) -> Arc<Directives> {
        let path = self.path_map.real(file);
        let is_users = is_of_project(file) || self.foreign.contains(file);
        self.directives.get((path.clone(), is_users), || {
            let bytes = fs::read(path).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            Arc::new(match is_users {
                true => Directives::all_in(&text),
                false => Directives::probes_in(&text),
            })
        })
    }

    /// The paths that the searches for the includes and the probes of `file` try.
    pub fn paths_tried(&self, file: &str, directives: &Directives) -> Vec<String> {
        let headers = directives.includes.iter().chain(&directives.probes);
        Vec::from_iter(headers.flat_map(|header| self.lookups(folder_of(file), header)))
    }

    /// The paths at which a new header would shadow `file`: its name in the `first` folders, and in each folder
    /// that comes earlier in the search.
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

    /// The paths that the search for `header` may try, when a file in the folder `beside` asks.
    fn lookups(&self, beside: &str, header: &Header) -> Vec<String> {
        let mut tried = Vec::new();
        let beside = header.is_quoted.then_some(beside).into_iter();
        for folder in beside.chain(self.search.iter().map(String::as_str)) {
            let path = join(folder, &header.name);
            let is_last = header.takes_first && self.is_file(&path);
            tried.push(path);
            if is_last {
                break;
            }
        }
        tried
    }

    /// The highest missing folder above `path`, which stands for all the paths below it.
    fn first_missing<'p>(&self, mut path: &'p str) -> &'p str {
        while let Some((parent, _)) = path.rsplit_once('/')
            && !parent.is_empty()
            && self.state(parent) == FileState::Missing
        {
            path = parent;
        }
        path
    }

    pub fn is_file(&self, path: &str) -> bool {
        matches!(self.state(path), FileState::File(_))
    }

    fn state(&self, path: &str) -> FileState {
        self.files.state(&self.path_map.real(path))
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
