//! The package's C++ files, and the area whose settings each is read with.
//!
//! Headers are found by their place and not by preprocessing, so that sources need not compile yet.
//!
//! A header gets a command if it lies beside or below a source, or in a folder of `include`. `a.cuh` takes the
//! settings of `a.cu`, and any other header those of the first area with its folder.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use crate::{
    project::{Area, HostPart, Project},
    support::folders,
};

const HEADER_EXTENSIONS: [&str; 6] = ["cuh", "h", "hh", "hpp", "hxx", "inl"];

/// Each source with its area. A header goes with the source of the same name beside it, or else with the
/// first area that has the nearest folder above the header as its source's folder or in `include`.
pub(super) fn with_areas(project: &Project) -> BTreeMap<PathBuf, &Area> {
    // A header is more likely to be right as CUDA than as plain C++.
    let mut areas = Vec::from_iter(&project.areas);
    areas.sort_by_key(|area| area.host == HostPart::Whole);

    let (mut files, mut searched, mut seen) = (BTreeMap::new(), Vec::new(), BTreeSet::new());
    for area in areas {
        let source = area.path_map.real(&area.source);
        let twins = HEADER_EXTENSIONS.map(|it| source.with_extension(it));
        for file in twins.iter().chain([&source]).filter(|it| it.is_file()) {
            files.entry(file.clone()).or_insert(area);
        }
        // A path that starts with `$` is outside the package, as a library of `[headers]` is.
        let include = area.include.iter().filter(|it| !it.starts_with('$'));
        let include = include.map(|it| area.path_map.real(it));
        let own = include.chain([source.with_file_name("")]);
        searched.extend(
            own.filter(|it| seen.insert(it.clone()))
                .map(|it| (it, area)),
        );
    }
    searched.sort_by_key(|(folder, _)| Reverse(folder.components().count()));
    for (folder, area) in searched {
        folders::walk(&folder, &mut |file| {
            let extension = file.extension().unwrap_or_default();
            if HEADER_EXTENSIONS.iter().any(|it| extension == *it) {
                files.entry(file).or_insert(area);
            }
        });
    }
    files
}
