//! What front ends and stages are given to work with.

use std::{fs, path::Path, sync::Arc};

use cudakit_core::target::Arch;

use super::InputSnapshot;
use crate::{
    cache::{Cache, Digest, FileHashes},
    config::Options,
    error::{IoContext, Result},
    project::{Area, PathMap, Project},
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
    pub env: &'a Env,
    pub cache: &'a Cache,
    pub files: &'a FileHashes,
    pub report: &'a Report,
    /// Where compilers may write.
    pub scratch: &'a Path,
    /// The snapshots recalled so far. Most units share one snapshot of the system's headers.
    pub snapshots: Memo<Digest, Option<Arc<InputSnapshot>>>,
}

/// One area, for one architecture.
#[derive(Clone)]
pub(crate) struct Unit<'a> {
    pub context: &'a Context<'a>,
    pub area: &'a Area,
    pub arch: Arch,
    /// The area's path map, with a label for the toolkit.
    pub path_map: PathMap,
    /// The defines and flags for `arch`.
    pub options: Options,
}

impl<'a> Context<'a> {
    pub fn unit(&'a self, area: &'a Area, arch: Arch) -> Unit<'a> {
        Unit {
            context: self,
            area,
            arch,
            path_map: self.path_map(area),
            options: area.options(arch),
        }
    }

    /// The labels of `area`, and one for the toolkit.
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
    /// The portable path of the file to blame for the unit's code.
    pub fn source(&self) -> &str {
        self.area.source_for(self.arch)
    }
}
