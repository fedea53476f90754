//! `cargo cudakit build`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Instant,
};

use cudakit_core::bundle::Manifest;
use serde::Serialize;

use super::{Context, Shell, shard, shell};
use crate::{
    bundle::{BuildOutput, replace::Destination},
    config::is_no_archs,
    error::{Error, ErrorKind, Result},
    pipeline::BuildRunner,
    project::{Project, origin::ON_CPATH},
    support::{report::Report, words},
};

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// The bundle's folder: a new or empty one, or a bundle to replace
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The target triple to compile host code for [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Compile only these areas, into a shard for `merge`. `matrix --shards` prints such lists
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    areas: Option<Vec<String>>,
    /// Show where the time and the memory went, and why each compiler ran
    #[arg(long)]
    timings: bool,
}

/// What `build` and `merge` report.
#[derive(Serialize)]
struct Written {
    bundle: String,
    areas: usize,
    files: usize,
    bytes: u64,
}

impl Arguments {
    pub fn run(self, context: &Context, shell: &Shell) -> Result<()> {
        let started = Instant::now();
        if context
            .env
            .var("CUDAKIT_ARCHS")
            .is_some_and(|it| is_no_archs(&it))
        {
            let message =
                "with CUDAKIT_ARCHS=none a bundle would be empty; unset it, or name architectures";
            return Err(Error::new(ErrorKind::Config, message));
        }
        let mut project = context.project_for(self.target.as_deref())?;
        if let Some(names) = &self.areas {
            shard::keep_areas(&mut project, names)?;
            shard::claim(&self.out)?;
            let bytes =
                self.compile(&context.carrying(), &project, shell, |it| it.build_shard())?;
            shard::write(&self.out, &bytes)?;
            let files = [(shard::FILE.into(), bytes)].into();
            return finish(shell, &self.out, project.areas.len(), &files, started);
        }
        let destination = Destination::claim(&self.out)?;
        let output = self.compile(context, &project, shell, |it| it.build())?;
        warn_of(shell, &project, &output);
        destination.write(&output.manifest, &output.files)?;
        finish(
            shell,
            &self.out,
            project.areas.len(),
            &output.files,
            started,
        )
    }

    fn compile<T>(
        &self,
        context: &Context,
        project: &Project,
        shell: &Shell,
        work: impl FnOnce(&BuildRunner) -> Result<T>,
    ) -> Result<T> {
        project.warnings.iter().for_each(|it| shell.warn(it));
        let areas = project.areas.len();
        shell.status(
            "Compiling",
            format_args!(
                "{} of {} ({})",
                shell::count(areas, "area"),
                project.package,
                project.root.display()
            ),
        );
        let report = Report::new();
        let result = context.watched(project, &report, shell, work);
        if self.timings {
            shell.say(&report);
        }
        result
    }
}

/// Shows the compilers' warnings, and those about the bundle that a build gave.
pub(super) fn warn_of(shell: &Shell, project: &Project, output: &BuildOutput) {
    output.warnings.iter().for_each(|it| shell.warn(it));
    if let Ok(manifest) = Manifest::parse(&output.manifest) {
        warn_of_outsiders(shell, &manifest);
    }
    if let (Some(requested), None) = (&project.archs.requested, &project.archs.written) {
        shell.warn(format_args!(
            "a variable limits this bundle to {}, and with no `archs` in cudakit.toml, \
             a build takes it as complete",
            words::list(requested.names())
        ));
    }
}

/// Warns of each area with inputs that another machine cannot compare.
pub(super) fn warn_of_outsiders(shell: &Shell, manifest: &Manifest) {
    for area in &manifest.areas {
        let on_cpath = area
            .origin
            .inputs
            .keys()
            .filter(|it| it.starts_with(ON_CPATH));
        let headers = words::list(area.origin.unrecorded.iter().chain(on_cpath).take(5));
        if !headers.is_empty() {
            shell.warn(format_args!(
                "the area `{}` uses files from outside the project, and a build that cannot \
                 compare them takes the bundle for stale: {}. Copy them into a folder of `include`",
                area.name,
                shell::plain(&headers)
            ));
        }
    }
}

/// Reports the `files` that were written to `out`.
pub(super) fn finish(
    shell: &Shell,
    out: &Path,
    areas: usize,
    files: &BTreeMap<String, Vec<u8>>,
    started: Instant,
) -> Result<()> {
    let bytes = files.values().map(|it| it.len() as u64).sum();
    let written = Written {
        bundle: out.display().to_string(),
        areas,
        files: files.len(),
        bytes,
    };
    let (files, size, seconds) = (
        shell::count(written.files, "artifact"),
        shell::size(bytes),
        started.elapsed().as_secs_f64(),
    );
    shell.status(
        "Finished",
        format_args!("{} ({files}, {size}) in {seconds:.2}s", written.bundle),
    );
    shell.json(&written)
}
