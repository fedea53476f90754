//! Finds a CUDA toolkit and its host compiler, and tells when either changes.

mod components;
mod cross;
mod dry_run;
mod fetch;
mod fit;
mod host;
mod host_choice;
mod identify;
mod probe;
mod search;
#[cfg(feature = "cli")]
mod survey;
mod wrapper;

use std::{
    collections::BTreeSet,
    fmt, fs,
    path::{Path, PathBuf},
    process::Command,
};

use cudakit_core::{
    message::error_messages,
    target::{Arch, ComputeCapability, CudaVersion},
};
pub(crate) use dry_run::DryRun;
use fetch::RELEASES;
pub(crate) use fit::Clash;
use host::Host;
use host_choice::HostChoice;
use probe::{Probe, Unusable};
#[cfg(any(test, cudakit_fuzz))]
pub(crate) use wrapper::{paths_in, variables_in};

use crate::{
    cache::{Cache, Digest, FileHashes},
    config::{Pin, ToolkitConfig},
    error::error_kind,
    fetch::FetchError,
    support::{
        env::{Env, program},
        temporary::NoTempDir,
        words,
    },
};

const HOW_TO_GET_ONE: &str = "To get one, do either of these:
  - Let the build fetch NVIDIA's compiler through pip or uv. Put this in cudakit.toml:
        [toolkit]
        fetch = true
  - Install a toolkit (NVIDIA's installer, or conda's cuda-nvcc), and set CUDAKIT_TOOLKIT to its root.";

#[derive(Debug)]
pub(crate) enum ToolkitError {
    NotFound {
        tried: Tried,
    },
    TurnedOff,
    Named {
        origin: &'static str,
        path: PathBuf,
        reason: Unusable,
    },
    NoHostCompiler(PathBuf),
    Switched {
        wrapper: PathBuf,
        found: String,
        ran: String,
    },
    HostCodeTarget(String),
    NoCrossCompiler {
        triple: String,
        name: PathBuf,
        variable: String,
    },
    NoTempDir(NoTempDir),
    Fetch(FetchError),
    NoWheels(Pin),
    FetchedUnusable {
        folder: PathBuf,
        reason: Unusable,
    },
    LacksArch {
        version: String,
        arch: Arch,
        advice: &'static str,
        known: String,
    },
}

error_messages!(ToolkitError {
    Self::NotFound { tried } => "no usable CUDA toolkit was found. Tried:\n{tried}{HOW_TO_GET_ONE}",
    Self::TurnedOff =>
        "building the kernels needs a CUDA toolkit, and CUDAKIT_TOOLKIT=none rules one out; \
         unset it. Only a build from a matching prebuilt bundle needs no toolkit",
    Self::Named { origin, path, reason } => (
        "{origin} names {}, which cannot be used: {reason}\n\
         Name the folder that holds bin/nvcc, or leave it unset to search.",
        path.display()
    ),
    Self::NoHostCompiler(name) => (
        "nvcc needs a C++ compiler to preprocess with, and `{}` was not found; install one (g++ \
         on Linux, Visual Studio's C++ tools on Windows), or name one in NVCC_CCBIN",
        name.display()
    ),
    Self::Switched { wrapper, found, ran } => (
        "{} led to the toolkit in {found} when the build began, and to {ran} for a compile. \
         If it was switched meanwhile, build again; or else set CUDAKIT_TOOLKIT to a toolkit's root",
        wrapper.display()
    ),
    Self::HostCodeTarget(triple) =>
        "`host-code` works on Linux and for Linux, and this build is for {triple}. MSVC has no way to keep \
         the C++ symbols of two packages apart; launch the kernels from Rust there",
    Self::NoCrossCompiler { triple, name, variable } => (
        "host code for {triple} needs a C++ compiler for that target, and `{}` was not found; install \
         it, or name one program in {variable}",
        name.display()
    ),
    Self::NoTempDir(error) => "{error}",
    Self::Fetch(error) => "{error}",
    Self::NoWheels(pin) => (
        "CUDA {pin} was not found and cannot be fetched: NVIDIA's wheels give nvcc for {releases}. \
         Pin one of those, or install {pin} (conda's cuda-nvcc has CUDA 12) and set CUDAKIT_TOOLKIT",
        releases = words::list(RELEASES.map(|it| it.name))
    ),
    Self::FetchedUnusable { folder, reason } => (
        "the toolkit fetched into {} cannot be used: {reason}",
        folder.display()
    ),
    Self::LacksArch { version, arch, advice, known } =>
        "CUDA {version} cannot build for {arch}; {advice}. It has: {known}",
});

impl From<NoTempDir> for ToolkitError {
    fn from(error: NoTempDir) -> Self {
        Self::NoTempDir(error)
    }
}

impl From<FetchError> for ToolkitError {
    fn from(error: FetchError) -> Self {
        Self::Fetch(error)
    }
}

error_kind!(ToolkitError => Toolkit);

/// Each place that was searched, and why it would not do.
#[derive(Debug, Default)]
pub(crate) struct Tried {
    outcomes: Vec<(&'static str, String)>,
    /// The first toolkit whose only fault is that the host is too new for it.
    unfit: Option<Box<Toolkit>>,
}

impl fmt::Display for Tried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.outcomes
            .iter()
            .try_for_each(|(origin, outcome)| writeln!(f, "  {origin}: {outcome}"))
    }
}

/// A toolkit that is known to work.
#[derive(Debug, Clone)]
pub(crate) struct Toolkit {
    pub nvcc: PathBuf,
    pub host: Host,
    /// The variables that are set, of those that change what the compilers do.
    pub variables: Vec<(&'static str, String)>,
    /// Covers the content of every tool, and `variables`, but not where the tools are.
    pub identity: Digest,
    /// What a wrapper in front of nvcc adds to the arguments of the compilers behind nvcc.
    wrapper_flags: Vec<String>,
    /// What nvcc needs in order to compile host code for another kind of machine.
    cross_flag: Option<String>,
    probe: Probe,
    host_choice: HostChoice,
    /// Where `nvcc` led, with all links resolved, if it could lead elsewhere next time.
    wrapped_bin: Option<PathBuf>,
}

/// What the search works with.
pub(crate) struct Finder<'a> {
    /// Where relative paths start.
    pub root: &'a Path,
    pub config: &'a ToolkitConfig,
    pub env: &'a Env,
    pub cache: &'a Cache,
    pub files: &'a FileHashes,
}

impl Finder<'_> {
    /// The first usable toolkit, fetched if need be and if the settings allow, with its components.
    pub fn find(&self) -> Result<Toolkit, ToolkitError> {
        let toolkit = match self.find_installed() {
            Err(ToolkitError::NotFound { tried }) if self.may_fetch() => {
                match (self.fetch(), tried.unfit) {
                    (Err(ToolkitError::Fetch(FetchError::Offline { .. })), Some(unfit)) => {
                        Ok(*unfit)
                    }
                    (fetched, _) => fetched,
                }
            }
            found => found,
        }?;
        self.add_components(&toolkit)?;
        Ok(toolkit)
    }

    fn may_fetch(&self) -> bool {
        self.config.fetch == Some(true)
    }

    /// The toolkit that a build would use, unless it would fetch one.
    pub fn find_installed(&self) -> Result<Toolkit, ToolkitError> {
        let named = match &self.config.root {
            Some(root) => Some(("`Build::toolkit`", root.clone())),
            None => self
                .env
                .path("CUDAKIT_TOOLKIT")
                .map(|it| ("CUDAKIT_TOOLKIT", it)),
        };
        if let Some((origin, path)) = named {
            if path.as_os_str().eq_ignore_ascii_case("none") {
                return Err(ToolkitError::TurnedOff);
            }
            let path = self.root.join(path);
            return self.examine(&path)?.map_err(|reason| ToolkitError::Named {
                origin,
                path,
                reason,
            });
        }

        let mut tried = Tried::default();
        for (origin, paths) in self.places() {
            // Where the choice is ours, it falls on a toolkit that works on this host.
            let must_fit = (self.may_fetch() || origin == search::CACHE) && self.has_choice();
            let paths = paths(self);
            let mut empty = Vec::new();
            for path in &paths {
                match self.examine(path)? {
                    Ok(toolkit) if must_fit && !self.fits(&toolkit)? => {
                        tried.unfit.get_or_insert(toolkit.into());
                    }
                    Ok(toolkit) => return Ok(toolkit),
                    Err(Unusable::NoNvcc) => empty.push(path.display()),
                    Err(reason) => tried
                        .outcomes
                        .push((origin, format!("{}: {reason}", path.display()))),
                }
            }
            if paths.is_empty() {
                tried.outcomes.push((origin, "nothing there".into()));
            } else if !empty.is_empty() {
                tried
                    .outcomes
                    .push((origin, format!("no nvcc in {}", words::list(empty))));
            }
        }
        // The project's flags may make it work, and if not, the compiler says best what is wrong.
        match tried.unfit.take_if(|_| !self.may_fetch()) {
            Some(unfit) => Ok(*unfit),
            None => Err(ToolkitError::NotFound { tried }),
        }
    }

    /// Whether the toolkit at `path` will do. The outer error is one that no other would cure.
    fn examine(&self, path: &Path) -> Result<Result<Toolkit, Unusable>, ToolkitError> {
        let Some(nvcc) = self.nvcc_at(path) else {
            return Ok(Err(Unusable::NoNvcc));
        };
        let pin = self.config.version.as_ref();
        Ok(self.identify(nvcc)?.and_then(|toolkit| {
            match pin.filter(|pin| !pin.admits(toolkit.version())) {
                Some(pin) => Err(Unusable::NotPinned {
                    found: toolkit.probe.version,
                    pin: pin.clone(),
                }),
                None => Ok(toolkit),
            }
        }))
    }
}

impl Toolkit {
    /// Such as `13.0.88`.
    pub fn version(&self) -> &str {
        &self.probe.version
    }

    /// The oldest driver that loads this toolkit's cubins: the first of its major release.
    pub fn cubin_driver(&self) -> CudaVersion {
        let major = self
            .version()
            .split('.')
            .next()
            .and_then(|it| it.parse().ok());
        CudaVersion::new(major.unwrap_or_default(), 0)
    }

    /// The toolkit's root, as nvcc spells it in the paths of its headers.
    pub fn spelled_root(&self) -> String {
        format!("{}/..", self.probe.bin)
    }

    /// The folder of the toolkit's programs.
    pub fn bin(&self) -> &Path {
        Path::new(&self.probe.bin)
    }

    /// The bitcode of NVIDIA's mathematical functions.
    pub fn libdevice(&self) -> PathBuf {
        let found = self
            .probe
            .tools
            .iter()
            .find(|it| it.extension().is_some_and(|it| it == "bc"));
        found.cloned().unwrap_or_else(|| "libdevice.10.bc".into())
    }

    /// Whether nvcc takes `--frandom-seed`.
    pub fn takes_random_seed(&self) -> bool {
        self.probe.takes_random_seed
    }

    pub fn archs(&self) -> &BTreeSet<Arch> {
        &self.probe.archs
    }

    /// The flags that every compile gets without our passing them: from variables and wrappers.
    pub fn implied_flags(&self) -> impl Iterator<Item = &str> {
        let words = self.variables.iter().flat_map(|it| it.1.split_whitespace());
        words.chain(self.wrapper_flags.iter().map(String::as_str))
    }

    /// nvcc, with its host compiler chosen.
    pub fn command(&self) -> Command {
        let mut command = match &self.wrapped_bin {
            Some(bin) if wrapper::is_sccache(&self.nvcc) => {
                self.host_choice.nvcc_command(&program(bin, "nvcc"))
            }
            _ => self.host_choice.nvcc_command(&self.nvcc),
        };
        command.args(&self.cross_flag);
        command
    }

    /// Fails if a wrapper leads `command`, which has just run, to another toolkit than this one.
    /// It may choose by the folder or the arguments, or have been switched during the build.
    pub fn check_wrapper(&self, command: &Command) -> Result<(), ToolkitError> {
        let Some(found) = &self.wrapped_bin else {
            return Ok(());
        };
        let dry_run = DryRun::of(command);
        match dry_run.bin().and_then(|it| fs::canonicalize(it).ok()) {
            Some(ran) if ran == *found => Ok(()),
            ran => Err(ToolkitError::Switched {
                wrapper: self.nvcc.clone(),
                found: found.display().to_string(),
                ran: ran.map_or("none".into(), |it| it.display().to_string()),
            }),
        }
    }

    /// Fails, with advice, unless the toolkit can build for `arch`.
    pub fn require(&self, arch: Arch) -> Result<(), ToolkitError> {
        if self.archs().contains(&arch) {
            return Ok(());
        }
        let has = |major, minor| self.archs().contains(&Arch::new(major, minor));
        let capability = arch.capability();
        let advice = if capability == ComputeCapability::new(10, 1) && has(11, 0) {
            "CUDA 13 calls that GPU sm_110"
        } else if capability == ComputeCapability::new(11, 0) && has(10, 1) {
            "CUDA 12 calls that GPU sm_101"
        } else if self.archs().first().is_some_and(|lowest| arch < *lowest) {
            "use CUDA 12.9 or older for it, or leave it out"
        } else {
            "use a newer toolkit for it, or leave it out"
        };
        let (version, known) = (self.version().into(), words::list(self.archs()));
        Err(ToolkitError::LacksArch {
            version,
            arch,
            advice,
            known,
        })
    }
}
