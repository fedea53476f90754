//! `cargo cudakit merge`.

use std::{collections::BTreeMap, path::PathBuf, time::Instant};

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
    /// For shards of `build --areas`, the target triple that they were built for [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
}

/// A bundle that is ready to be written.
struct Merged {
    manifest: String,
    files: BTreeMap<String, Vec<u8>>,
    areas: usize,
}

impl Arguments {
    pub fn run(self, context: &Context, shell: &Shell) -> Result<()> {
        let started = Instant::now();
        let destination = Destination::claim(&self.out)?;
        let is_of_areas = |folder: &&PathBuf| folder.join(shard::FILE).exists();
        let of_areas = self.shards.iter().find(is_of_areas);
        let of_archs = self.shards.iter().find(|it| !is_of_areas(it));
        let merged = match (of_areas, of_archs) {
            (None, _) => self.merge_archs(shell)?,
            (_, None) => self.merge_areas(context, shell)?,
            (Some(first), Some(other)) => {
                let (first, other) = (first.display(), other.display());
                let message = format!(
                    "{first} is a shard of `build --areas`, and {other} is not; merge one kind at a time"
                );
                return Err(Error::new(ErrorKind::Bundle, message));
            }
        };
        destination.write(&merged.manifest, &merged.files)?;
        build::finish(shell, &self.out, merged.areas, &merged.files, started)
    }

    /// Joins bundles that each have some of the architectures. This needs no sources and no toolkit.
    fn merge_archs(&self, shell: &Shell) -> Result<Merged> {
        let shards = self.shards.iter().map(|path| Folder::open(path));
        let shards = shards.collect::<Result<Vec<_>, _>>()?;
        shell.status("Merging", shell::count(shards.len(), "shard"));
        let bundle = merge::merge(&shards)?;
        if !merge::share_one_plan(&shards) {
            shell.warn(
                "the shards were not built from one list of `archs` in cudakit.toml, \
                 so the bundle works but may hold more PTX than one build would",
            );
        }
        Ok(Merged {
            manifest: manifest_text(&bundle.manifest)?,
            areas: bundle.manifest.areas.len(),
            files: bundle.files,
        })
    }

    /// Builds the package from the cache entries that the shards of `build --areas` hold.
    fn merge_areas(&self, context: &Context, shell: &Shell) -> Result<Merged> {
        let context = &context.carrying();
        let project = context.project_for(self.target.as_deref())?;
        for folder in &self.shards {
            context.cache.import(&folder.join(shard::FILE))?;
        }
        shell.status("Merging", shell::count(self.shards.len(), "shard"));
        let output = context.watched(&project, &Report::new(), shell, |it| it.merge_shards())?;
        build::warn_of(shell, &project, &output);
        Ok(Merged {
            manifest: output.manifest,
            files: output.files,
            areas: project.areas.len(),
        })
    }
}
