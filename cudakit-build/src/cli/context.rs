//! The package that a command runs in, if any.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use cudakit_core::message::error_messages;

use super::{Selection, Shell};
use crate::{
    cache::{Cache, FileHashes},
    config::{self, Config, ToolkitConfig},
    error::{IoContext, Result, error_kind},
    fetch::Fetcher,
    pipeline::{BuildRunner, LOG_INTERVAL},
    project::{Package, Project},
    support::{env::Env, progress::Status, report::Report, temporary},
    toolkit::Finder,
};

/// The folder name that a build script's bundle has, so that the two share a cache entry.
pub(super) const FOLDER: &str = "cudakit";

#[derive(Debug)]
enum ContextError {
    NoPackage(PathBuf),
    NoManifest(PathBuf),
}

error_messages!(ContextError {
    Self::NoPackage(folder) => (
        "could not find `Cargo.toml` in `{}` or any parent directory",
        folder.display()
    ),
    Self::NoManifest(path) => ("the manifest path `{}` is not a `Cargo.toml` that exists", path.display()),
});

error_kind!(ContextError => Config);

pub(super) struct Context {
    /// The package's folder, or else the working folder.
    root: PathBuf,
    /// Whether `--manifest-path` named the package.
    is_named: bool,
    is_offline: bool,
    selection: Selection,
    pub env: Env,
    pub cache: Cache,
}

impl Context {
    pub fn new(
        manifest_path: Option<&Path>,
        is_offline: bool,
        selection: Selection,
    ) -> Result<Self> {
        let here = std::env::current_dir().cannot("find", "the working folder")?;
        let root = match manifest_path {
            Some(path) if path.ends_with("Cargo.toml") && path.is_file() => {
                here.join(path).with_file_name("")
            }
            Some(path) => {
                return Err(ContextError::NoManifest(path.into()).into());
            }
            None => here
                .ancestors()
                .find(|it| it.join("Cargo.toml").is_file())
                .unwrap_or(&here)
                .into(),
        };
        let root: PathBuf = root.components().collect();
        let cache = Cache::open(&root, &root.join("target"))?;
        Ok(Self {
            root,
            is_named: manifest_path.is_some(),
            is_offline,
            selection,
            env: Env::default(),
            cache,
        })
    }

    /// The context of another package, which Cargo builds with `features`.
    pub fn for_package(&self, manifest: &Path, features: Vec<String>) -> Result<Self> {
        let selection = self.selection.with_features(features);
        Self::new(Some(manifest), self.is_offline, selection)
    }

    /// This context, with a cache whose entries can be exported and imported: see [`Cache::carrying`].
    pub fn carrying(&self) -> Self {
        Self {
            root: self.root.clone(),
            selection: self.selection.clone(),
            env: Env::default(),
            cache: self.cache.carrying(),
            ..*self
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The options of this command that Cargo takes too.
    pub fn cargo_flags(&self) -> impl Iterator<Item = String> {
        let offline = self.is_offline.then(|| "--offline".into());
        self.selection.cargo_flags().chain(offline)
    }

    /// Whether the command was pointed at a package, or runs in one that shows signs of kernels.
    pub fn has_project(&self) -> bool {
        let has = |name| self.root.join(name).exists();
        self.is_named || (has("Cargo.toml") && (has(config::FILE_NAME) || has("kernels")))
    }

    /// The package's settings, or the defaults outside one.
    pub fn config(&self) -> Result<Config> {
        let mut config = config::read(&self.root, &self.env)?;
        self.selection
            .apply(&mut config, &Package::read(&self.root))?;
        config.toolkit.network_forbidden_by = self.is_offline.then_some("`--offline`");
        Ok(config)
    }

    /// The package with all its areas, since a bundle has to serve every choice of features.
    pub fn project(&self) -> Result<Project> {
        if !self.root.join("Cargo.toml").is_file() {
            return Err(ContextError::NoPackage(self.root.clone()).into());
        }
        let mut project =
            Project::resolve(&self.root, self.config()?, &self.env, &self.cache, &|_| {
                true
            })?;
        project.archs.is_shard = true;
        project.is_shipped = true;
        // `CUDAKIT_ARCHS=none` is meant for an editor's builds, but may be set in its terminal too.
        project.archs.is_none = false;
        Ok(project)
    }

    /// The [`project`](Self::project), with its host code compiled for the triple of a `--target`.
    pub fn project_for(&self, target: Option<&str>) -> Result<Project> {
        let mut project = self.project()?;
        project.triple = target.map_or(project.triple, Into::into);
        Ok(project)
    }

    pub fn fetcher<'a>(&'a self, project: &'a Project) -> Fetcher<'a> {
        project.fetcher(&self.env, &self.cache)
    }

    /// Hands `work` a runner for `project`, with a temporary folder for the compilers.
    pub fn run<T>(
        &self,
        project: &Project,
        report: &Report,
        work: impl FnOnce(&BuildRunner) -> Result<T>,
    ) -> Result<T> {
        let scratch = temporary::folder()?;
        let runner = BuildRunner {
            project,
            env: &self.env,
            cache: &self.cache,
            report,
            local: None,
            scratch: scratch.path().join("runs"),
            folder: FOLDER,
        };
        work(&runner)
    }

    /// Like [`run`](Self::run), with a progress bar, or off a terminal with a line now and then.
    pub fn watched<T>(
        &self,
        project: &Project,
        report: &Report,
        shell: &Shell,
        work: impl FnOnce(&BuildRunner) -> Result<T>,
    ) -> Result<T> {
        let bar = shell.progress_bar();
        let show = |status: &Status| match bar.is_hidden() {
            true => shell.status("Working", status),
            false => {
                bar.set_length(status.total.max(1) as u64);
                bar.set_position(status.done as u64);
                bar.set_message(status.to_string());
            }
        };
        let interval = if bar.is_hidden() {
            LOG_INTERVAL
        } else {
            Duration::ZERO
        };
        let result = self.run(project, report, |it| {
            it.watched(interval, &show, || work(it))
        });
        bar.finish_and_clear();
        result
    }

    pub fn with_finder<T>(&self, config: &ToolkitConfig, work: impl FnOnce(&Finder) -> T) -> T {
        work(&Finder {
            root: &self.root,
            config,
            env: &self.env,
            cache: &self.cache,
            files: &FileHashes::new(),
        })
    }
}
