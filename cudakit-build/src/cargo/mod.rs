//! The build as a build script runs it: Cargo's variables in, `OUT_DIR` and directives out.

mod directives;
mod links;
mod out_dir;

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use out_dir::OutDir;

use cudakit_core::message::error_messages;

use crate::{
    bundle::{BuildOutput, PrebuiltError},
    cache::Cache,
    config::{self, Config, Problem, Profile},
    error::{Error, ErrorKind, Result},
    pipeline::{BuildRunner, LOG_INTERVAL},
    project::{Project, feature_variable},
    support::{env::Env, progress::Status, report::Report},
};

/// The most bytes that incremental results take in `OUT_DIR`.
const LOCAL_LIMIT: u64 = 1 << 30;

/// What a finished [`Build`](crate::Build) left in `OUT_DIR`.
///
/// ```no_run
/// let output = cudakit_build::Build::new().run()?;
/// // `cargo build -vv` shows what a build script prints.
/// println!("{}", std::fs::read_to_string(output.timings_file())?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Output {
    bundle: PathBuf,
    timings: PathBuf,
}

impl Output {
    /// The bundle's folder, which `cargo cudakit inspect` and `cudakit::Bundle::open` read.
    pub fn bundle_dir(&self) -> &Path {
        &self.bundle
    }

    /// The report of where the time went, and why each compiler ran.
    pub fn timings_file(&self) -> &Path {
        &self.timings
    }
}

#[derive(Debug)]
struct NotABuildScript(&'static str);

error_messages!(NotABuildScript {
    Self(variable) =>
        "{variable} is not set: call cudakit_build from build.rs, or use `cargo cudakit build` outside one",
});

/// Builds the package with `settings` laid over those of its file.
pub(crate) fn run(name: Option<&str>, read_file: bool, settings: Config) -> Result<Output> {
    let report = Report::new();
    let (root, out_dir) = (
        cargo_folder("CARGO_MANIFEST_DIR")?,
        cargo_folder("OUT_DIR")?,
    );
    let out = OutDir::new(&out_dir, name);
    let env = Env::default();
    let is_docs_rs = env.var("DOCS_RS").is_some();

    let cache = Cache::open(&root, &out.sibling("cache"))?;
    let project = report.phase("read the settings", || {
        let mut config = if read_file {
            config::read(&root, &env)?
        } else {
            Config::default()
        };
        config.select(profile(), &has_feature);
        config.overlay(settings);
        if is_docs_rs {
            config.toolkit.fetch = Some(false);
            config.toolkit.network_forbidden_by = Some("DOCS_RS");
        }
        let mut project = Project::resolve(&root, config, &env, &cache, &has_feature)?;
        if let Some(triple) = Env::untracked("TARGET") {
            project.triple = triple.to_string_lossy().into();
        }
        if let Some(version) = Env::untracked("CARGO_PKG_VERSION") {
            project.version = version.to_string_lossy().into();
        }
        Ok::<_, Error>(project)
    })?;
    let local =
        is_incremental(&project, &env)?.then(|| Cache::at(out.sibling("incremental"), LOCAL_LIMIT));
    let (project, env, cache, report) = (&project, &env, &cache, &report);
    let runner = BuildRunner {
        project,
        env,
        cache,
        report,
        local: local.as_ref(),
        scratch: out.sibling("scratch"),
        folder: out.stem(),
    };

    // `cargo build -vv` shows these lines as they come.
    let log = |status: &Status| _ = writeln!(io::stdout(), "cudakit: {status}");
    let obtained = runner.watched(LOG_INTERVAL, &log, || obtain(&runner, is_docs_rs));
    let written = obtained.and_then(|output| {
        // This run may have written to these folders, which Cargo would take for a change and run it
        // again.
        env.forget(&out_dir);
        env.forget(&cache.toolkits());
        env.forget(&cache.headers());
        report.phase("write the output", || out.write(&output, env))?;
        report.phase("tell Cargo", || {
            let mut inputs = env.take_inputs();
            let always_runs = links::watch(&mut inputs, &root, &out_dir);
            let warnings = [project.warnings.clone(), output.warnings, always_runs].concat();
            let libraries = output.archive.is_some().then(|| out.libraries());
            directives::print(&warnings, libraries, inputs, &root, &out)
        })
    });
    let timings = out.sibling("timings.txt");
    // A failure to write the report must not hide the build's own result.
    let _ = fs::write(&timings, report.to_string());
    written.map(|()| Output {
        bundle: out.bundle(),
        timings,
    })
}

fn obtain(runner: &BuildRunner, is_docs_rs: bool) -> Result<BuildOutput> {
    runner.prebuilt_or_build().or_else(|mut error| {
        let lacks_toolkit = matches!(error.kind(), ErrorKind::Toolkit | ErrorKind::Fetch)
            || error.downcast_mut::<PrebuiltError>().is_some();
        if is_docs_rs && lacks_toolkit {
            runner.without_kernels()
        } else {
            Err(error)
        }
    })
}

fn cargo_folder(variable: &'static str) -> Result<PathBuf> {
    let value = Env::untracked(variable).and_then(|it| std::path::absolute(it).ok());
    value.ok_or_else(|| Error::new(ErrorKind::Config, NotABuildScript(variable)))
}

/// Whether the build may be incremental. A release build never is.
fn is_incremental(project: &Project, env: &Env) -> Result<bool> {
    const VARIABLE: &str = "CUDAKIT_INCREMENTAL";

    let wanted = match env
        .var(VARIABLE)
        .map(|it| it.to_ascii_lowercase())
        .as_deref()
    {
        Some("1" | "true") => Some(true),
        Some("0" | "false") => Some(false),
        Some(other) => return Err(Problem::Switch(other.into()).at(VARIABLE).into()),
        None => project.incremental,
    };
    let by_default = Env::untracked("PROFILE").is_some();
    Ok(wanted.unwrap_or(by_default) && profile() == Profile::Dev && !project.archs.is_none)
}

fn profile() -> Profile {
    match Env::untracked("PROFILE").is_some_and(|it| it == "release") {
        true => Profile::Release,
        false => Profile::Dev,
    }
}

fn has_feature(feature: &str) -> bool {
    Env::untracked(&feature_variable(feature)).is_some()
}
