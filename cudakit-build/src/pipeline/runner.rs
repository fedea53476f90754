//! Gets a project's bundle for a build script or the command: the prebuilt one, or a fresh one.

use std::{
    fs,
    path::{Path, PathBuf},
};

use cudakit_core::bundle::{self, Folder, HostCode, Manifest};

use super::{plan::Plan, supervisor::Supervisor};
use crate::{
    bundle::{BuildOutput, Bundle, Prebuilt, PrebuiltError},
    cache::{Cache, FileHashes},
    config::Options,
    error::{Error, ErrorKind, Result},
    frontend::{CompileError, Context},
    project::{HostPart, Project},
    support::{env::Env, report::Report, temporary, words},
    toolkit::Finder,
};

/// How often a build starts over because a source changed under it.
const ATTEMPTS: usize = 3;

pub(crate) struct BuildRunner<'a> {
    pub project: &'a Project,
    pub env: &'a Env,
    pub cache: &'a Cache,
    pub report: &'a Report,
    /// The cache in `OUT_DIR` for incremental results, if the build may make any.
    pub local: Option<&'a Cache>,
    /// A folder that the compilers may use, which need not exist and is removed afterwards.
    pub scratch: PathBuf,
    /// The name of the folder that the bundle will lie in, beside its Rust.
    pub folder: &'a str,
}

impl BuildRunner<'_> {
    /// The prebuilt bundle if it matches, or else a fresh one.
    pub fn prebuilt_or_build(&self) -> Result<BuildOutput> {
        let Some(path) = &self.project.prebuilt else {
            return self.build();
        };
        let (project, fetcher) = (self.project, self.project.fetcher(self.env, self.cache));
        let examine = || Prebuilt::examine(path, project, fetcher, self.report);
        let lacks_tools = |it: &Error| matches!(it.kind(), ErrorKind::Toolkit | ErrorKind::Fetch);
        match self.report.phase("check the prebuilt bundle", examine)? {
            Prebuilt::Matches(bundle) => self.report.phase("make the Rust", || {
                self.cache.enforce_limit();
                bundle.into_output(project, self.folder, Vec::new())
            }),
            Prebuilt::Stale(differences) => {
                self.build().map_err(|error| match lacks_tools(&error) {
                    true => Error::from(PrebuiltError {
                        folder: path.clone(),
                        differences,
                        has_variants: project.has_variants,
                        toolkit: Some(error),
                    }),
                    false => error,
                })
            }
            Prebuilt::Unavailable(reason) => match self.build() {
                Ok(mut output) => {
                    output
                        .warnings
                        .push(format!("the kernels were compiled: {reason}"));
                    Ok(output)
                }
                Err(error) if lacks_tools(&error) => {
                    let message =
                        format!("{reason}\n\nThe kernels cannot be compiled here either: {error}");
                    Err(Error::new(ErrorKind::Fetch, message))
                }
                Err(error) => Err(error),
            },
        }
    }

    /// Compiles the project, as far as the cache does not have it.
    pub fn build(&self) -> Result<BuildOutput> {
        if self.project.areas.is_empty() {
            return self.without_kernels();
        }
        self.with_plans(&|supervisor, plans| super::build(supervisor, plans, self.folder))
    }

    /// Finds the toolkit, scans the project and hands the plans to `then`. It starts over if a
    /// source changes meanwhile.
    pub(super) fn with_plans<T>(
        &self,
        then: &dyn Fn(&Supervisor, &[Plan]) -> Result<T>,
    ) -> Result<T> {
        Options::check_variables(self.env)?;
        // nvcc puts its working folder into a shell command, so an odd one is avoided.
        let spelled = self.scratch.to_str();
        let is_odd = spelled.is_none_or(|it| match cfg!(windows) {
            // Its paths are in the ANSI code page, and have at most 260 characters.
            true => it.contains(['%', '^', '&']) || !it.is_ascii() || it.len() > 160,
            false => it.contains(['$', '`', '"', '\n']),
        });
        let elsewhere = is_odd.then(temporary::folder).and_then(Result::ok);
        let scratch = elsewhere.as_ref().map_or(&*self.scratch, |it| it.path());

        // What a build that was killed left there may be what fills the disk.
        let _ = fs::remove_dir_all(scratch);
        let mut result = self.attempt(scratch, then);
        for _ in 1..ATTEMPTS {
            if matches!(&result, Err(error) if error.kind() == ErrorKind::SourceChanged) {
                result = self.attempt(scratch, then);
            }
        }
        let _ = fs::remove_dir_all(scratch);
        self.report.phase("trim the cache", || {
            self.local
                .into_iter()
                .chain([self.cache])
                .for_each(Cache::enforce_limit)
        });
        result
    }

    fn attempt<T>(
        &self,
        scratch: &Path,
        then: &dyn Fn(&Supervisor, &[Plan]) -> Result<T>,
    ) -> Result<T> {
        let finder = Finder {
            root: &self.project.root,
            config: &self.project.toolkit,
            env: self.env,
            cache: self.cache,
            files: &FileHashes::new(),
        };
        let toolkit = self.report.phase("find the toolkit", || finder.find())?;
        let cross = || finder.for_triple(&toolkit, &self.project.triple);
        let host_toolkit = self.project.has_host_code().then(cross).transpose()?;
        for (name, headers) in self.project.headers() {
            self.report
                .phase("fetch headers", || finder.fetcher().headers(name, headers))?;
        }
        // A view from before the downloads would take their files for ones that are being edited.
        let files = &FileHashes::new();
        let context = Context {
            host_toolkit: host_toolkit.as_ref().unwrap_or(&toolkit),
            project: self.project,
            toolkit: &toolkit,
            env: self.env,
            cache: self.cache,
            local: self.local,
            files,
            report: self.report,
            scratch,
            snapshots: Default::default(),
        };
        super::with_plans(&context, then).map_err(|mut error| {
            if let Some(refusal) = error.downcast_mut::<CompileError>()
                && refusal.clash().is_some()
            {
                refusal.working_release = finder.successor(&toolkit);
            }
            error
        })
    }

    /// The project's areas with no artifacts, which is enough to document a crate. Their launchers
    /// are those of the prebuilt bundle, however stale, if there is one.
    pub fn without_kernels(&self) -> Result<BuildOutput> {
        let stale = self
            .project
            .prebuilt
            .as_ref()
            .and_then(|path| Folder::open(path).ok());
        let recorded = |name: &str| stale.as_ref()?.manifest().area(name);
        let interface = |name: &str| Some(recorded(name)?.interface.clone());
        let bare = self.project.areas.iter().map(|it| &it.name);
        let bare = words::list(bare.filter(|name| interface(name).is_none()));
        let warning = (!bare.is_empty()).then(|| {
            format!(
                "DOCS_RS is set and there is no toolkit, so these areas have no launchers or types: \
                 {bare}. A `prebuilt` bundle gives them theirs."
            )
        });
        let areas = self.project.areas.iter().map(|area| bundle::Area {
            name: area.name.clone(),
            origin: bundle::Origin {
                source: area.source.clone(),
                language: area.kind.language(),
                ..Default::default()
            },
            artifacts: Vec::new(),
            interface: interface(&area.name).unwrap_or_default(),
            host: (area.host != HostPart::None).then(|| HostCode {
                host_only: area.host == HostPart::Whole,
                ..recorded(&area.name)
                    .and_then(|it| it.host.clone())
                    .unwrap_or_default()
            }),
        });
        let bundle = Bundle {
            manifest: Manifest::new(areas.collect()),
            files: Default::default(),
            archive: None,
        };
        bundle.into_output(self.project, self.folder, Vec::from_iter(warning))
    }
}
