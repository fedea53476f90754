//! `cargo cudakit merge`.

use std::{path::PathBuf, time::Instant};

use cudakit_core::bundle::Folder;

use super::{Shell, build, shell};
use crate::{
    bundle::{manifest_text, merge, replace::Destination},
    error::Result,
};

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// The shards' folders, in any order
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    /// The bundle's folder: a new or empty one, or a bundle to replace
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Arguments {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let started = Instant::now();
        let destination = Destination::claim(&self.out)?;
        let shards = self
            .shards
            .iter()
            .map(|path| Folder::open(path))
            .collect::<Result<Vec<_>, _>>()?;
        shell.status("Merging", shell::count(shards.len(), "shard"));
        let bundle = merge::merge(&shards)?;
        if !merge::share_one_plan(&shards) {
            shell.warn(
                "the shards were not built from one list of `archs` in cudakit.toml, \
                 so the bundle works but may hold more PTX than one build would",
            );
        }
        destination.write(&manifest_text(&bundle.manifest)?, &bundle.files)?;
        build::finish(
            shell,
            &self.out,
            bundle.manifest.areas.len(),
            &bundle.files,
            started,
        )
    }
}
