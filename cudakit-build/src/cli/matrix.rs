//! `cargo cudakit matrix`.

use std::{fs, num::NonZero};

use cudakit_core::{bundle::Folder, message::error_messages};

use super::{Context, Shell};
use crate::{
    error::{Error, ErrorKind, Result},
    pipeline::Cost,
    project::{Area, Project},
    support::{jobs, report::Stage},
};

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// Split by source file instead, into this many shards of even cost for `build --areas`
    #[arg(long, value_name = "N")]
    shards: Option<NonZero<usize>>,
}

#[derive(Debug)]
struct NoArchs;

error_messages!(NoArchs {
    Self =>
        "cudakit.toml has no `archs`, and shards add up to one build only over a written list; \
         add one, such as: archs = [\"sm_80\", \"sm_89\", \"sm_90\"]",
});

impl Arguments {
    /// Prints one line, as `$GITHUB_OUTPUT` needs.
    pub fn run(self, context: &Context, shell: &Shell) -> Result<()> {
        let project = context.project()?;
        let matrix = match self.shards {
            Some(count) => {
                let names = |shard: Vec<usize>| {
                    Vec::from_iter(shard.iter().map(|&at| &*project.areas[at].name)).join(",")
                };
                let shards = jobs::split(&costs(context, &project), count.get());
                serde_json::json!({ "areas": Vec::from_iter(shards.into_iter().map(names)) })
            }
            None => {
                let written = project.archs.written;
                let mut archs = written.ok_or_else(|| Error::new(ErrorKind::Config, NoArchs))?;
                archs.extend(project.archs.of_areas_only.iter());
                serde_json::json!({ "arch": archs.names() })
            }
        };
        shell.print(format_args!("{matrix}\n"))
    }
}

type Measure<'a> = &'a dyn Fn(&Area) -> Option<u64>;

/// The cost of each area, by the first of these measures that is known for at least half of the areas:
/// the time of its last compile on this machine, its size in the prebuilt bundle, or the size of its
/// source. An area without that measure gets the mean.
fn costs(context: &Context, project: &Project) -> Vec<u64> {
    let time = |area: &Area| {
        let stages = [Stage::Ptx, Stage::Cubin, Stage::Host].into_iter();
        let costs = stages.flat_map(|it| {
            Cost::recall(&context.cache, &project.package, &area.name, it).into_values()
        });
        costs
            .map(|it| it.time.as_millis() as u64)
            .reduce(|a, b| a + b)
    };
    let bundle = project
        .prebuilt
        .as_ref()
        .and_then(|it| Folder::open(it).ok());
    let compiled = |area: &Area| {
        let artifacts = &bundle.as_ref()?.manifest().area(&area.name)?.artifacts;
        Some(artifacts.iter().map(|it| it.size).sum())
    };
    let written = |area: &Area| Some(fs::metadata(area.path_map.real(&area.source)).ok()?.len());

    let measures: [Measure; 3] = [&time, &compiled, &written];
    let by = |measure: Measure| {
        let costs = Vec::from_iter(project.areas.iter().map(measure));
        let known = costs.iter().flatten().count();
        let mean = costs
            .iter()
            .flatten()
            .sum::<u64>()
            .checked_div(known as u64)?;
        (2 * known >= costs.len()).then(|| costs.iter().map(|it| it.unwrap_or(mean)).collect())
    };
    let found = measures.into_iter().find_map(by);
    found.unwrap_or_else(|| vec![1; project.areas.len()])
}
