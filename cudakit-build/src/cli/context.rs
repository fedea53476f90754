//! The package that a command runs in, if any.

use std::path::{Path, PathBuf};

use crate::{
    bundle::BuildOutput,
    cache::{Cache, FileHashes},
    config::{self, Config, ToolkitConfig},
    error::{IoContext, Result, error_kind},
    pipeline::BuildRunner,
    project::Project,
    support::{env::Env, report::Report, temporary},
    toolkit::Finder,
};

/// The folder name that a build script's bundle has, so that the two share a cache entry.
pub(super) const FOLDER: &str = "cudakit";

#[derive(Debug, thiserror::Error)]
enum ContextError {
    #[error("could not find `Cargo.toml` in `{}` or any parent directory", .0.display())]
    NoPackage(PathBuf),
    #[error("the manifest path `{}` is not a `Cargo.toml` that exists", .0.display())]
    NoManifest(PathBuf),
}

error_kind!(ContextError => Config);

pub(super) struct Context {
    /// The package's folder, or else the working folder.
    root: PathBuf,
    is_named: bool,
    is_offline: bool,
    pub env: Env,
    pub cache: Cache,
}

impl Context {
    pub fn new(manifest_path: Option<&Path>, is_offline: bool) -> Result<Self> {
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
            env: Env::default(),
            cache,
        })
    }

    /// Whether the command was pointed at a package, or runs in one that shows signs of kernels.
    pub fn has_project(&self) -> bool {
        let has = |name| self.root.join(name).exists();
        self.is_named || (has("Cargo.toml") && (has(config::FILE_NAME) || has("kernels")))
    }

    /// The package's settings, or the defaults outside one.
    pub fn config(&self) -> Result<Config> {
        let mut config = config::read(&self.root, &self.env)?;
        config.toolkit.is_offline = self.is_offline;
        Ok(config)
    }

    /// The package with all its areas, since a bundle has to serve every choice of features.
    pub fn project(&self) -> Result<Project> {
        if !self.root.join("Cargo.toml").is_file() {
            return Err(ContextError::NoPackage(self.root.clone()).into());
        }
        let mut project = Project::resolve(&self.root, self.config()?, &self.env, &|_| true)?;
        project.archs.is_shard = true;
        project.is_shipped = true;
        Ok(project)
    }

    pub fn build(&self, project: &Project, report: &Report) -> Result<BuildOutput> {
        let scratch = temporary::folder()?;
        let runner = BuildRunner {
            project,
            env: &self.env,
            cache: &self.cache,
            report,
            scratch: scratch.path().join("runs"),
            folder: FOLDER,
        };
        runner.build()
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
