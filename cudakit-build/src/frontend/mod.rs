//! The front ends, which each turn one kind of source into PTX. All that follows them is shared.
//!
//! Each implements [`FrontEnd`] in a module of its own. `docs/contributing.md` says how to add one.

mod command;
mod context;
pub(crate) mod contracts;
pub(crate) mod cuda;
mod error;
mod explain;
mod flag_files;
mod program;
pub(crate) mod ptx;
pub(crate) mod rust;
mod snapshot;

use std::{sync::Arc, time::Duration};

pub(crate) use context::{Context, Pass, Unit};
use cudakit_core::{
    interface::Interface,
    ptx::Module,
    target::{Arch, PtxIsa},
};
pub(crate) use error::CompileError;
pub(crate) use explain::NamedInputs;
pub(crate) use flag_files::{add_flag_files, flag_files};
use program::ProgramCache;
use snapshot::InputSnapshot;

use crate::{
    cache::Digest,
    error::{Error, ErrorKind, Result},
    project::{Area, SourceKind, unreadable},
};

/// Turns the source of one area into PTX, for one architecture at a time.
pub(crate) trait FrontEnd: Sync {
    /// Finds out what the unit's code is and which inputs decide it, and caches that for
    /// [`recall`](Self::recall). For C++ this runs the preprocessor.
    fn scan(&self, unit: &Unit) -> Result<Scan>;

    /// The fast path: the cached scan, if none of its inputs has changed. It starts no process.
    fn recall(&self, unit: &Unit) -> Option<Scan>;

    /// Compiles the very code that `scan` describes, or fails with [`ErrorKind::SourceChanged`].
    fn translate(&self, unit: &Unit, scan: &Scan) -> Result<Translation>;

    /// Gives the `warnings` of a translation, which is cached by [`Scan::code`], the files and
    /// lines that they have in the code of `scan`.
    fn locate_warnings(&self, _unit: &Unit, _scan: &Scan, warnings: &str) -> Result<String> {
        Ok(warnings.into())
    }

    /// Adds to the `interface` of a translation what is not cached with it, since it may change while
    /// [`Scan::code`] does not: comments, and contracts that come from settings.
    fn annotate(&self, _unit: &Unit, _scan: &Scan, _interface: &mut Interface) -> Result<()> {
        Ok(())
    }

    /// Whether the area's architectures can be scanned at the same time.
    fn scans_in_parallel(&self) -> bool {
        false
    }

    /// The name and the version of a compiler that is not the toolkit's, for the manifest.
    fn compiler(&self, _context: &Context) -> Option<(&'static str, String)> {
        None
    }
}

/// The state that each front end keeps across the areas of one build.
#[derive(Default)]
pub(crate) struct FrontEnds {
    cuda: cuda::CudaCaches,
    rust: rust::RustTools,
}

impl FrontEnds {
    /// The front end for C++, which also compiles host code.
    pub fn cuda(&self) -> cuda::Cuda<'_> {
        cuda::Cuda { caches: &self.cuda }
    }

    /// The front end for `area`.
    pub fn of<'a>(&'a self, area: &'a Area) -> Box<dyn FrontEnd + 'a> {
        let runs = ProgramCache::default();
        match &area.kind {
            SourceKind::Cuda => Box::new(self.cuda()),
            SourceKind::Ptx(files) => Box::new(ptx::ReadyPtx { files }),
            SourceKind::Crate(settings) => Box::new(rust::Rust {
                settings,
                tools: &self.rust,
                runs,
            }),
            SourceKind::Command(settings) => Box::new(command::UserCommand { settings, runs }),
        }
    }
}

/// What later stages need to know of one area's code for one architecture.
#[derive(Debug, Clone)]
pub(crate) struct Scan {
    pub tier: TierRule,
    /// Covers all that the PTX depends on. Moving a line of C++ does not change it.
    pub code: Digest,
    /// Covers that and the position of each line, which warnings depend on.
    pub exact: Digest,
    /// Grows with the time that translating takes.
    pub weight: usize,
    pub warnings: String,
    /// What decides the code, except the toolkit's and the system's headers.
    pub inputs: Arc<InputSnapshot>,
}

/// How an architecture gets its PTX tier.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TierRule {
    /// The source is PTX with this `.target`.
    Fixed(Arch),
    /// Architectures with the same digest and flags can share the lowest one's PTX.
    SharedBy(Digest),
}

/// One tier's PTX, which ptxas has not yet seen.
pub(crate) struct Translation {
    pub ptx: String,
    pub module: Module,
    /// The highest `.version` that it may be given.
    pub newest_isa: PtxIsa,
    pub interface: Interface,
    pub warnings: String,
    /// For an area with host code, the stub that registers and launches the tier's kernels.
    pub host_stub: String,
    /// What an incremental build can start from.
    pub lowering: Option<cuda::Lowering>,
    /// How long a compiler ran for it, unless the scan had already made the PTX.
    pub took: Option<Duration>,
}

impl Translation {
    /// The PTX that was made of `file`, with as much of an interface as PTX tells.
    fn of_ptx(file: &str, text: String) -> Result<Self> {
        let module = Module::parse(&text).map_err(|it| unreadable(file, &it))?;
        Ok(Self {
            ptx: text,
            newest_isa: module.isa(),
            interface: ptx::interface(file, &module)?,
            module,
            warnings: String::new(),
            host_stub: String::new(),
            lowering: None,
            took: None,
        })
    }
}

/// The error for a `file` that no longer has the code that was scanned. The build then starts over.
fn changed(file: &str) -> Error {
    let message = format!(
        "{file} or a header of it keeps changing during the build; build again once it is saved"
    );
    Error::new(ErrorKind::SourceChanged, message)
}
