//! What front ends and stages are given to work with.

use std::{fs, path::Path, sync::Arc};

use cudakit_core::target::Arch;

use super::InputSnapshot;
use crate::{
    cache::{Cache, Digest, FileHashes},
    config::{Options, Outputs},
    error::{IoContext, Result},
    project::{Area, HostPart, PathMap, Project, Targets},
    support::{
        env::Env,
        report::Report,
        sync::Memo,
        temporary::{self, TempDir},
    },
    toolkit::Toolkit,
};

/// One attempt to build a project with one toolkit.
pub(crate) struct Context<'a> {
    pub project: &'a Project,
    pub toolkit: &'a Toolkit,
    /// The toolkit with the host compiler for the project's target triple.
    pub host_toolkit: &'a Toolkit,
    pub env: &'a Env,
    pub cache: &'a Cache,
    /// The cache in `OUT_DIR` for incremental results, if the build may make any.
    pub local: Option<&'a Cache>,
    pub files: &'a FileHashes,
    pub report: &'a Report,
    /// Where compilers may write.
    pub scratch: &'a Path,
    /// The snapshots recalled so far. Most units share one snapshot of the system's headers.
    pub snapshots: Memo<Digest, Option<Arc<InputSnapshot>>>,
}

/// Which side of a source is compiled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Pass {
    Device,
    Host,
}

/// One area, for one architecture. Host code is compiled with the settings of one too.
#[derive(Clone)]
pub(crate) struct Unit<'a> {
    pub context: &'a Context<'a>,
    pub area: &'a Area,
    pub arch: Arch,
    pub pass: Pass,
    /// For an area with host code, the value of `__CUDA_ARCH_LIST__` in every pass, such as `800,900`.
    /// CUB and Thrust put the list into their kernels' names, so all passes must agree on it.
    pub arch_list: Option<String>,
    /// The area's path map, with a label for the toolkit's folder too.
    pub path_map: PathMap,
    /// The defines and flags for `arch`.
    pub options: Options,
    /// Whether this is an incremental compile of some kernels. Such results bypass `CUDAKIT_WRAPPER`, so
    /// that they never reach a shared store.
    pub is_partial: bool,
}

impl<'a> Context<'a> {
    pub fn unit(&'a self, area: &'a Area, arch: Arch) -> Unit<'a> {
        let arch_list = (area.host != HostPart::None).then(|| {
            let planned = self.targets(area).planned;
            let capabilities = planned.archs().map(Arch::capability);
            let mut numbers =
                Vec::from_iter(capabilities.map(|it| format!("{}{}0", it.major(), it.minor())));
            numbers.dedup();
            numbers.join(",")
        });
        Unit {
            pass: Pass::Device,
            arch_list,
            context: self,
            area,
            arch,
            path_map: self.path_map(area),
            options: area.options(arch),
            is_partial: false,
        }
    }

    /// The architectures of `area`. The planned ones are limited to those that the toolkit supports.
    pub fn targets(&self, area: &Area) -> Targets {
        let supported = self.toolkit.archs();
        let Targets { mut planned, built } =
            self.project
                .targets(area, &area.default_archs(supported), supported);
        if planned.is_empty() {
            planned.extend(
                area.lowest_arch(supported)
                    .map(|arch| (arch, Outputs::BOTH)),
            );
        }
        Targets {
            planned: planned.filtered(|arch| supported.contains(&arch)),
            built,
        }
    }

    /// The path map of `area`, with a label for the toolkit's folder too.
    pub fn path_map(&self, area: &Area) -> PathMap {
        area.path_map.with_toolkit(&self.toolkit.spelled_root())
    }

    /// A new folder for one run of a compiler.
    pub fn scratch_folder(&self) -> Result<TempDir> {
        fs::create_dir_all(self.scratch)
            .and_then(|()| temporary::folder_in(self.scratch))
            .cannot("create a folder in", self.scratch)
    }
}

impl Unit<'_> {
    pub fn partial(self) -> Self {
        Self {
            is_partial: true,
            ..self
        }
    }

    pub fn toolkit(&self) -> &Toolkit {
        match self.pass {
            Pass::Device => self.context.toolkit,
            Pass::Host => self.context.host_toolkit,
        }
    }

    /// What the unit is compiled for, for messages: an architecture, or a target triple.
    pub fn target(&self) -> String {
        match self.pass {
            Pass::Device => self.arch.to_string(),
            Pass::Host => self.context.project.triple.clone(),
        }
    }

    /// The portable path of the file to blame for the unit's code.
    pub fn source(&self) -> &str {
        self.area.source_for(self.arch)
    }
}
