//! `cargo cudakit merge`.

use std::{path::PathBuf, time::Instant};

use cudakit_core::bundle::Folder;

use super::{Context, Shell, build, shard, shell};
use crate::{
    bundle::{manifest_text, merge, replace::Destination},
    error::{Error, ErrorKind, Result},
    support::report::Report,
};

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// The shards' folders, in any order
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    /// The bundle's folder: a new or empty one, or a bundle to replace
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// For shards of `build --areas`, the target triple that they were built for
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
}

impl Arguments {
    pub fn run(self, context: &Context, shell: &Shell) -> Result<()> {
        let started = Instant::now();
        let destination = Destination::claim(&self.out)?;
        let is_of_areas = |folder: &&PathBuf| folder.join(shard::FILE).exists();
        if let Some(first) = self.shards.iter().find(is_of_areas) {
            if let Some(other) = self.shards.iter().find(|it| !is_of_areas(it)) {
                let (first, other) = (first.display(), other.display());
                let message = format!(
                    "{first} is a shard of `build --areas`, and {other} is not; merge one kind at a time"
                );
                return Err(Error::new(ErrorKind::Bundle, message));
            }
            let context = &context.carrying();
            let mut project = context.project()?;
            project.triple = self.target.unwrap_or(project.triple);
            for folder in &self.shards {
                context.cache.import(&folder.join(shard::FILE))?;
            }
            shell.status("Merging", shell::count(self.shards.len(), "shard"));
            let output =
                context.watched(&project, &Report::new(), shell, |it| it.merge_shards())?;
            build::warn_of(shell, &project, &output);
            destination.write(&output.manifest, &output.files)?;
            let areas = project.areas.len();
            return build::finish(shell, &self.out, areas, &output.files, started);
        }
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
