//! The front ends, which each turn one kind of source into PTX. All after them is shared.
//!
//! A front end does three things. It *scans* a unit, which tells what the code is and which paths
//! decide that. It *recalls* a scan without starting a process, while those paths are unchanged.
//! And it *translates* the scanned code into PTX and signatures.

mod command;
pub(crate) mod cuda;
mod flag_files;
mod observed;
mod produced;
mod ready;
mod rust;

use std::sync::Arc;

use cudakit_core::{
    interface::Interface,
    ptx,
    target::{Arch, PtxIsa},
};
use observed::Observed;

use super::{Session, Subject};
use crate::{
    Error, ErrorKind,
    cache::Digest,
    error::Result,
    limits::MAX_ARGUMENTS,
    project::{Front, unreadable},
    signature::{self, Kept},
    sync::Memo,
};

/// What later stages need to know of one area's code for one architecture.
#[derive(Debug, Clone)]
pub(super) struct Scan {
    /// Equal for architectures that can share a tier.
    pub shape: Digest,
    /// All that the translation depends on.
    pub code: Digest,
    /// That, and all that its warnings depend on.
    pub exact: Digest,
    /// The tier, where the source dictates it.
    pub target: Option<Arch>,
    /// Grows with the time that translating takes.
    pub weight: usize,
    pub warnings: String,
    /// The paths that decide the code, less those of the toolkit and the system.
    pub project: Arc<Observed>,
    /// The names of the variables that the code itself reads.
    pub variables: Vec<String>,
    /// The PTX, where scanning has already made it.
    ptx: Arc<str>,
}

/// One tier's PTX, which ptxas has not yet seen.
pub(super) struct Translation {
    pub ptx: String,
    pub module: ptx::Module,
    /// The highest `.version` that it may be given.
    pub newest_isa: PtxIsa,
    pub interface: Interface,
    pub warnings: String,
}

/// What the units of one build share.
#[derive(Default)]
pub(super) struct Scratchpad {
    observed: Memo<Digest, Option<Arc<Observed>>>,
    cuda: cuda::Scratchpad,
    rust: rust::Scratchpad,
}

#[derive(Debug, thiserror::Error)]
enum SourceError {
    #[error("{0} or a header of it keeps changing during the build; build again once it is saved")]
    Changed(String),
    #[error("{0} is saved as UTF-16, which the compiler does not read; save it as UTF-8")]
    Utf16(String),
    #[error(
        "the preprocessor did not say which headers {0} includes, so a change to one would go unseen; \
         remove `-P`, or whatever else turns its line markers off, from `flags`, from nvcc's \
         variables and from any script around the host compiler"
    )]
    NoMarkers(String),
    #[error(
        "the defines, flags and include folders of the area `{0}` are over the limit of \
         {MAX_ARGUMENTS} for nvcc's command line; put the defines in a header"
    )]
    LongArguments(String),
}

impl From<SourceError> for Error {
    fn from(error: SourceError) -> Self {
        let kind = match error {
            SourceError::Changed(_) => ErrorKind::SourceChanged,
            _ => ErrorKind::Config,
        };
        Self::new(kind, error)
    }
}

impl Session<'_> {
    /// The fast path: the unit's scan, if nothing that decides it has changed.
    pub(super) fn recall_scan(&self, subject: &Subject, arch: Arch) -> Option<Scan> {
        let scan = match &subject.area.front {
            Front::Cuda => self.recall_cuda(subject, arch),
            Front::Ready(_) => self.scan_ready(subject, arch).ok(),
            Front::Crate(settings) => self.recall_crate(subject, settings, arch),
            Front::Command(recipe) => self.recall_command(subject, recipe, arch),
        };
        Some(self.with_flag_files(subject, arch, scan?))
    }

    /// Scans the unit, and records it for the fast path.
    pub(super) fn scan(&self, subject: &Subject, arch: Arch) -> Result<Scan> {
        let scan = match &subject.area.front {
            Front::Cuda => self.scan_cuda(subject, arch),
            Front::Ready(_) => self.scan_ready(subject, arch),
            Front::Crate(settings) => self.scan_crate(subject, settings, arch),
            Front::Command(recipe) => self.scan_command(subject, recipe, arch),
        };
        Ok(self.with_flag_files(subject, arch, scan?))
    }

    /// Translates the very code that `scan` describes. `inputs` are for the report.
    pub(super) fn translate(
        &self,
        subject: &Subject,
        arch: Arch,
        scan: &Scan,
        inputs: &[(String, Digest)],
    ) -> Result<Translation> {
        let file = subject.area.source_for(arch);
        match &subject.area.front {
            Front::Cuda => self.translate_cuda(subject, arch, scan, inputs),
            Front::Crate(_) => rust::translate(file, &scan.ptx),
            Front::Ready(_) => Translation::new(file, scan.ptx.to_string(), Kept::NOTHING),
            Front::Command(_) => command::translate(file, &scan.ptx),
        }
    }
}

impl Translation {
    /// The PTX that was made of `file`, with the signatures that nvcc's `kept` files add, if any.
    fn new(file: &str, ptx: String, kept: Kept<'_>) -> Result<Self> {
        let module = ptx::Module::parse(&ptx).map_err(|it| unreadable(file, &it))?;
        let interface = signature::extract(file, &module, kept)?;
        Ok(Self {
            ptx,
            newest_isa: module.isa(),
            module,
            interface,
            warnings: String::new(),
        })
    }
}

fn changed(file: &str) -> Error {
    SourceError::Changed(file.into()).into()
}
