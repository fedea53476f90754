//! A compiler's refusal, with what we know of its cause.

use std::{fmt, process::ExitStatus};

use cudakit_core::target::{Arch, PtxIsa};

use super::{Pass, Unit};
use crate::{
    config::Component,
    error::{Error, ErrorKind},
    toolkit::Clash,
};

/// Words in a compiler's errors, and the advice that they call for.
type Signs = (&'static [&'static str], &'static str);

/// Causes outside the user's code.
const CAUSES: [Signs; 2] = [
    (
        &["/Zc:preprocessor"],
        "this toolkit needs MSVC's conforming preprocessor; use Visual Studio 2019 16.5 or later",
    ),
    (
        &["No space left on device", "Internal error: writing file"],
        "the disk is full; free some space, and the build goes on from where it stopped",
    ),
];

/// How cicc, ptxas, GCC and rustc say that they could not allocate.
const NO_MEMORY: [&str; 5] = [
    "out of memory",
    "Memory allocation failure",
    "virtual memory exhausted",
    "std::bad_alloc",
    "memory allocation of ",
];
const NO_MEMORY_ADVICE: &str = "it most likely ran out of memory, even with no other compiler of this build \
                                beside it; give the machine more, or split the source";
const SIGKILL: i32 = 9;

/// Code that no architecture and no flag would make work. The first that matches counts.
const MISTAKES: [Signs; 5] = [
    (
        &["unit.stub.c", "unit.cudafe1.stub.c"],
        "the device code has a kernel or a variable that the host code does not see, as under \
         `#if __CUDA_ARCH__ >= 800`. Put the condition inside the kernel's body, or add \
         `|| !defined(__CUDA_ARCH__)` to it",
    ),
    (
        &[
            "kernel launch from __device__ or __global__ functions",
            "Unresolved extern function '__cudaCDP",
            "Unresolved extern function 'cudaLaunchDevice",
            "Unresolved extern function 'cudaGetParameterBuffer",
        ],
        "launching a kernel or calling the CUDA runtime from device code (dynamic parallelism) needs \
         linking, and an area is never linked. Launch both kernels from Rust, or make the inner one a \
         `__device__` function",
    ),
    (
        &["Unresolved extern"],
        "each source is compiled on its own and never linked, so it must define all that it uses. \
         Move the definition into a header, or `#include` the file that has it and list that file \
         under `exclude` in cudakit.toml",
    ),
    (
        &["separate compilation mode"],
        "each source is compiled on its own and never linked, so that mode (`-rdc`) is not available",
    ),
    (
        &["uses too much shared data"],
        "a kernel can take more shared memory if it is dynamic: declare it `extern __shared__`, and \
         give its size to `Launch::shared_memory`",
    ),
];

#[derive(Debug)]
pub(crate) struct CompileError {
    pub area: String,
    /// An architecture, or the target triple of host code.
    target: String,
    pub pass: Pass,
    /// The lowest architecture for which the area does compile, where one is known.
    pub compiles_from: Option<Arch>,
    /// Whether ptxas found fault with the PTX, as opposed to failing in some other way.
    pub blames_ptx: bool,
    /// A release of CUDA that takes this host, where the toolkit's [does not](Self::clash).
    pub working_release: Option<&'static str>,
    /// What was at work, for a failure that leaves no message.
    program: &'static str,
    source: String,
    /// The project's `toolkit.components`.
    components: Vec<&'static Component>,
    messages: Vec<String>,
    status: ExitStatus,
}

#[doc(hidden)]
impl From<CompileError> for Error {
    fn from(error: CompileError) -> Self {
        Self::new(ErrorKind::Compile, error).into_diagnostic()
    }
}

impl CompileError {
    /// The failure of `program`, with each of its `messages`.
    pub(super) fn new(
        unit: &Unit,
        program: &'static str,
        messages: Vec<String>,
        status: ExitStatus,
    ) -> Self {
        Self {
            area: unit.area.name.clone(),
            target: unit.target(),
            pass: unit.pass,
            compiles_from: None,
            blames_ptx: false,
            working_release: None,
            program,
            source: unit.path_map.spelled(unit.source()),
            components: unit.context.project.toolkit.components.clone(),
            messages,
            status,
        }
    }

    /// The failure of another compiler than nvcc, whose `output` is shown as it is.
    pub(super) fn verbatim(unit: &Unit, output: &str, status: ExitStatus) -> Self {
        let output = Some(output.trim_end().to_owned()).filter(|it| !it.is_empty());
        Self::new(unit, "the compiler", output.into_iter().collect(), status)
    }

    /// The highest ISA version that ptxas asked for.
    pub fn required_isa(&self) -> Option<PtxIsa> {
        let demands = self
            .messages
            .iter()
            .filter_map(|it| it.split_once("requires PTX ISA .version "));
        demands
            .filter_map(|(_, rest)| rest.split_whitespace().next()?.parse().ok())
            .max()
    }

    /// The part of the host that is too new for the toolkit, if that is the cause.
    pub fn clash(&self) -> Option<Clash> {
        self.headlines().find_map(Clash::shown_by)
    }

    /// The cause and its cure, where the cause lies outside the user's code.
    pub fn outside_cause(&self) -> Option<String> {
        if let Some(signal) = self.signal() {
            return Some(death(self.program, signal));
        }
        if self.ran_out_of_memory() {
            return Some(format!("{} failed: {NO_MEMORY_ADVICE}", self.program));
        }
        let Some(clash) = self.clash() else {
            return (self.advice(&CAUSES).map(Into::into)).or_else(|| self.fetchable_header());
        };
        let (part, other) = match clash {
            Clash::Compiler => ("the host compiler", "an older compiler"),
            Clash::CLibrary => (
                "the system's C library (glibc)",
                "a compiler with its own older C library, such as conda's gxx,",
            ),
        };
        let newer = match self.working_release {
            Some(release) => format!(
                "use CUDA {release}. Unless CUDAKIT_TOOLKIT names a toolkit, this in cudakit.toml \
                 gets it:\n    [toolkit]\n    version = \"{release}\"\n    fetch = true"
            ),
            None => "use a newer toolkit".into(),
        };
        Some(format!(
            "{part} is too new for this toolkit; name {other} as `host-compiler` under `[toolkit]` \
             in cudakit.toml, or in NVCC_CCBIN, or {newer}"
        ))
    }

    /// Whether the program was killed, as the system does when memory runs out, or failed to allocate.
    pub fn ran_out_of_memory(&self) -> bool {
        // A message about the user's code may quote anything.
        let is_its_own = |line: &&str| !line.contains("): ") && !line.contains(": error: ");
        let mut own = self.headlines().filter(is_its_own);
        self.signal() == Some(SIGKILL)
            || own.any(|line| NO_MEMORY.iter().any(|it| line.contains(it)))
    }

    /// How to get a header that was not found, if the build can fetch it.
    fn fetchable_header(&self) -> Option<String> {
        let header = self.headlines().find_map(missing_header)?;
        if header.starts_with("cutlass/") || header.starts_with("cute/") {
            return Some(format!(
                "{header} is CUTLASS's. To fetch a version that has it, put this in cudakit.toml:\n    \
                 [headers]\n    cutlass = \"4.2.0\""
            ));
        }
        let component @ Component { name, .. } = Component::supplying(header)?;
        let first = match self.components.contains(&component) {
            true => "`components` adds only to a toolkit that was fetched into this cache.".into(),
            false => format!(
                "if it was fetched, this in cudakit.toml adds it:\n    [toolkit]\n    components = [\"{name}\"]"
            ),
        };
        Some(format!(
            "this toolkit lacks {header}; {first}\nFor any other toolkit, install NVIDIA's development \
             package of {name}, or set CUDAKIT_TOOLKIT to what `cargo cudakit toolkit install` prints"
        ))
    }

    /// The signal that ended the program. nvcc and shells pass one on as the status 128 + its number.
    fn signal(&self) -> Option<i32> {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&self.status) {
            return Some(signal);
        }
        let told = self.headlines().find_map(|line| {
            let (_, rest) = line.strip_prefix("nvcc")?.split_once("due to signal ")?;
            rest.split_whitespace().next()?.parse().ok()
        });
        let is_killed = self
            .headlines()
            .any(|it| it.ends_with("Killed") || it.contains("Killed signal"));
        let passed_on = self.status.code().filter(|it| (129..160).contains(it));
        told.or(passed_on.map(|code| code - 128))
            .or(is_killed.then_some(SIGKILL))
    }

    fn headlines(&self) -> impl Iterator<Item = &str> {
        self.messages.iter().filter_map(|it| it.lines().next())
    }

    fn advice(&self, table: &[Signs]) -> Option<&'static str> {
        let is_error = |it: &&String| {
            let line = it.lines().next().unwrap_or_default();
            line.contains("error") || line.contains("fatal")
        };
        let errors = || self.messages.iter().filter(is_error);
        let is_shown = |sign: &&str| errors().any(|it| it.contains(sign));
        let found = table.iter().find(|(signs, _)| signs.iter().any(is_shown));
        found.map(|(_, advice)| *advice)
    }
}

/// The header that a message of GCC, Clang or MSVC says was not found.
fn missing_header(line: &str) -> Option<&str> {
    let forms = [
        ("fatal error: ", ": No such file"),
        ("fatal error: '", "' file not found"),
        ("Cannot open include file: '", "'"),
    ];
    forms
        .iter()
        .find_map(|(before, after)| Some(line.split_once(before)?.1.split_once(after)?.0))
}

/// Says that `program` died of `signal`, and what to do. The numbers are Linux's.
fn death(program: &str, signal: i32) -> String {
    const CRASH: &str =
        "it crashed; try another release of it, or less optimisation of this source";
    let (name, advice) = match signal {
        4 => (" (SIGILL)", CRASH),
        6 => (" (SIGABRT)", CRASH),
        7 => (" (SIGBUS)", CRASH),
        8 => (" (SIGFPE)", CRASH),
        11 => (" (SIGSEGV)", CRASH),
        SIGKILL => (" (SIGKILL)", NO_MEMORY_ADVICE),
        24 => (" (SIGXCPU)", "raise the limit on CPU time (`ulimit -t`)"),
        25 => (" (SIGXFSZ)", "raise the limit on file sizes (`ulimit -f`)"),
        _ => ("", "something stopped it; build again"),
    };
    format!("{program} died of signal {signal}{name}: {advice}")
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.messages
            .iter()
            .try_for_each(|message| writeln!(f, "{message}"))?;
        write!(
            f,
            "error: could not compile {} for {}",
            self.source, self.target
        )?;
        if self.messages.is_empty() {
            write!(f, " ({})", self.status)?;
        }
        match (self.outside_cause(), self.compiles_from) {
            (Some(cure), _) => write!(f, "\nhelp: {cure}"),
            (None, Some(arch)) => {
                let (area, quote) = (&self.area, if self.area.is_ascii() { "" } else { "\"" });
                write!(
                    f,
                    "\nhelp: it compiles for {arch}. To leave older GPUs out, put this in cudakit.toml:\n    \
                 [area.{quote}{area}{quote}]\n    min-arch = \"{arch}\""
                )
            }
            (None, None) => match self.advice(&MISTAKES) {
                Some(advice) => write!(f, "\nhelp: {advice}"),
                None => Ok(()),
            },
        }
    }
}

impl std::error::Error for CompileError {}
