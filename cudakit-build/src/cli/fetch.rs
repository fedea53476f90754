//! `cargo cudakit fetch`.

use std::{collections::HashMap, path::PathBuf, process::Command};

use serde::{Deserialize, Serialize};

use super::{Context, Shell, shell};
use crate::{
    bundle::{Prebuilt, download},
    config,
    error::{Error, ErrorKind, IoContext, Result},
    project::{Package, Project},
    support::{env::Env, report::Report, words},
};

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// Fetch the toolkit and the headers even if the prebuilt bundle matches
    #[arg(long)]
    for_compiling: bool,
    /// The target triple to fetch host code for [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
}

/// What the cache now holds for one package.
#[derive(Serialize)]
struct Fetched {
    package: String,
    /// The files of its prebuilt bundle that a build needs, if that matches.
    artifacts: Option<usize>,
    toolkit: Option<String>,
    headers: Vec<String>,
}

#[derive(Serialize)]
struct Summary {
    packages: Vec<Fetched>,
}

/// The part of `cargo metadata` that is read.
#[derive(Deserialize)]
struct Metadata {
    packages: Vec<MetadataPackage>,
    resolve: Resolve,
}

#[derive(Deserialize)]
struct MetadataPackage {
    id: String,
    manifest_path: PathBuf,
}

#[derive(Deserialize)]
struct Resolve {
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    id: String,
    features: Vec<String>,
}

impl Arguments {
    pub fn run(self, context: &Context, shell: &Shell) -> Result<()> {
        let in_graph = packages_in_graph(context)?;
        let packages = match in_graph.as_slice() {
            [] => std::slice::from_ref(context),
            found => found,
        };
        let (mut fetched, mut failed) = (Vec::new(), Vec::new());
        for context in packages {
            let package = Package::read(context.root()).name;
            shell.status("Fetching", format_args!("for {package}"));
            match self.fetch(context, package.clone(), shell) {
                Ok(it) => fetched.push(it),
                Err(error) if packages.len() == 1 => return Err(error),
                Err(error) => {
                    shell.error(&error);
                    failed.push(package);
                }
            }
        }
        shell.json(&Summary { packages: fetched })?;
        match failed.is_empty() {
            true => Ok(()),
            false => Err(Error::new(
                ErrorKind::Fetch,
                format!("cannot fetch for {}", words::list(failed)),
            )),
        }
    }

    /// Fetches what one package needs. Its sources are resolved only if it has a prebuilt bundle to
    /// compare them with, since a path such as `$OUT_DIR/x` exists only in a build script.
    fn fetch(&self, context: &Context, package: String, shell: &Shell) -> Result<Fetched> {
        let config = context.config()?;
        let has_prebuilt =
            config.prebuilt.is_some() || context.env.path("CUDAKIT_PREBUILT").is_some();
        let mut fetched = Fetched {
            package,
            artifacts: None,
            toolkit: None,
            headers: Vec::new(),
        };
        if has_prebuilt {
            let mut project = context.project_for(self.target.as_deref())?;
            project.archs.is_shard = false;
            fetched.artifacts = artifacts(context, &project, shell)?;
        }
        if fetched.artifacts.is_some() && !self.for_compiling {
            return Ok(fetched);
        }

        let scopes = config
            .areas
            .values()
            .map(|it| &it.common)
            .chain([&config.common]);
        for (name, headers) in scopes.flat_map(|it| &it.headers) {
            context.with_finder(&config.toolkit, |it| it.fetcher().headers(name, headers))?;
            shell.status("Fetched", format_args!("the headers `{name}`"));
            fetched.headers.push(name.clone());
        }
        let is_needed = has_prebuilt || config.toolkit.fetch == Some(true);
        match context.with_finder(&config.toolkit, |finder| finder.find()) {
            Ok(toolkit) => {
                shell.status("Found", format_args!("CUDA {}", toolkit.version()));
                fetched.toolkit = Some(toolkit.version().into());
            }
            Err(error) if is_needed => return Err(error.into()),
            // The package expects a toolkit from elsewhere, which may be installed later.
            Err(error) => shell.warn(error),
        }
        Ok(fetched)
    }
}

/// Downloads the files of the prebuilt bundle that a build would need. Returns how many files it needs
/// in all, or `None` if the bundle does not match.
fn artifacts(context: &Context, project: &Project, shell: &Shell) -> Result<Option<usize>> {
    let Some(path) = &project.prebuilt else {
        return Ok(None);
    };
    let report = Report::new();
    let examine = || Prebuilt::examine(path, project, context.fetcher(project), &report);
    let bundle = match context.watched(project, &report, shell, |_| examine())? {
        Prebuilt::Matches(bundle) => bundle,
        Prebuilt::Unavailable(reason) => return Err(Error::new(ErrorKind::Fetch, reason)),
        Prebuilt::Stale(differences) => {
            let first = differences.first().map_or("", String::as_str);
            shell.warn(format_args!(
                "the bundle in {} does not match, so a build will compile: {first}",
                path.display()
            ));
            return Ok(None);
        }
    };
    // A build passes over a cache that cannot be written, but a fetch has then achieved nothing.
    let cache = &context.cache;
    let mut remote = bundle.manifest.files();
    if remote.any(|it| !path.join(it.name).exists() && download::recall(it, cache).is_none()) {
        let message = format!(
            "cannot write to the cache in {}; set CUDAKIT_CACHE_DIR to a folder that can be written",
            cache.folder.display()
        );
        return Err(Error::new(ErrorKind::Io, message));
    }
    let count = bundle.files.len();
    shell.status("Fetched", shell::count(count, "artifact"));
    Ok(Some(count))
}

/// Each package with a `cudakit.toml` among those that Cargo would build, with its features. Cargo
/// is asked only if it started this command, which also runs on machines without it.
fn packages_in_graph(context: &Context) -> Result<Vec<Context>> {
    let Some(cargo) = Env::untracked("CARGO") else {
        return Ok(Vec::new());
    };
    let output = Command::new(&cargo)
        .args(["metadata", "--format-version=1"])
        .args(context.cargo_flags())
        .current_dir(context.root())
        .output()
        .cannot("start", cargo)?;
    let Metadata { packages, resolve } = serde_json::from_slice(&output.stdout).map_err(|_| {
        let said = String::from_utf8_lossy(&output.stderr);
        let message = format!("`cargo metadata` failed:\n{}", said.trim_end());
        Error::new(ErrorKind::Config, message)
    })?;
    let manifests = packages.into_iter().map(|it| (it.id, it.manifest_path));
    let manifests = HashMap::<_, _>::from_iter(manifests);
    let with_settings = resolve.nodes.into_iter().filter_map(|node| {
        let manifest = manifests.get(&node.id)?;
        let has_settings = manifest.with_file_name(config::FILE_NAME).is_file();
        has_settings.then(|| context.for_package(manifest, node.features))
    });
    with_settings.collect()
}
