//! The one architecture that `show` and `editor` work with.

use cudakit_core::target::Arch;

use crate::{
    project::{Area, Project},
    toolkit::Toolkit,
};

/// The newest architecture that a build compiles `area` for. If a variable leaves the area out of the
/// build, it is the newest that the area could be built for.
pub(super) fn newest(project: &Project, area: &Area, toolkit: &Toolkit) -> Option<Arch> {
    let supported = toolkit.archs();
    let defaults = area.default_archs(supported);
    let targets = project.targets(area, &defaults, supported);
    let mut lists = [targets.built, targets.planned].into_iter();
    lists
        .find_map(|list| list.archs().rfind(|it| supported.contains(it)))
        .or_else(|| area.lowest_arch(supported))
        .or_else(|| defaults.archs().next_back())
}
