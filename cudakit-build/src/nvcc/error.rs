//! A compiler's refusal, with what we know of its cause.

use std::{collections::HashSet, fmt, process::ExitStatus};

use cudakit::{Arch, PtxIsa};

use super::{Unit, diagnostics};

/// Words in a compiler's output that show a cause outside the user's code, and its cure.
const CAUSES: [(&[&str], &str); 4] = [
    (
        &[
            "unsupported GNU version",
            "unsupported clang version",
            "unsupported Microsoft Visual Studio version",
        ],
        "the host compiler is too new for this toolkit; use a newer toolkit, or name an older \
         compiler in NVCC_CCBIN, or as `host-compiler` under `[toolkit]` in cudakit.toml",
    ),
    (
        &[
            "bits/mathcalls.h(",
            "bits/floatn.h(",
            "bits/floatn-common.h(",
            "bits/math-vector.h(",
        ],
        "the system's C library (glibc) is too new for this toolkit; use a newer toolkit, or a \
         host compiler with its own older C library, such as conda's gxx",
    ),
    (
        &["/Zc:preprocessor"],
        "this toolkit needs MSVC's conforming preprocessor; use Visual Studio 2019 16.5 or later",
    ),
    (
        &["No space left on device", "Internal error: writing file"],
        "the disk is full; free some space, and the build goes on from where it stopped",
    ),
];

const KILLED: &str = "the compiler was killed, most likely for running out of memory; \
                      run fewer jobs at once, as with `cargo build -j 2`";

#[derive(Debug)]
pub(crate) struct CompileError {
    pub area: String,
    pub arch: Arch,
    /// The lowest architecture for which the area does compile, where one is known.
    pub compiles_from: Option<Arch>,
    /// Whether ptxas found fault with the PTX, as opposed to failing in some other way.
    pub blames_ptx: bool,
    source: String,
    messages: Vec<String>,
    status: ExitStatus,
}

impl CompileError {
    pub(super) fn new(unit: Unit, output: &str, status: ExitStatus) -> Self {
        let source = unit.places.spelled(unit.source);
        let mut messages = diagnostics::split(
            &diagnostics::with_ptx_file(&super::usage::split(output).1, &source),
            &source,
        );
        let mut seen = HashSet::new();
        messages.retain(|message| seen.insert(message.clone()));
        Self {
            area: unit.name.into(),
            arch: unit.arch,
            compiles_from: None,
            blames_ptx: diagnostics::blames_ptx(output),
            source,
            messages,
            status,
        }
    }

    /// The refusal of another compiler than nvcc, whose `output` is shown as it is.
    pub fn verbatim(unit: Unit, output: &str, status: ExitStatus) -> Self {
        let output = Some(output.trim_end().to_owned()).filter(|it| !it.is_empty());
        Self {
            messages: output.into_iter().collect(),
            ..Self::new(unit, "", status)
        }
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

    /// The cause, where it lies outside the user's code.
    pub fn outside_cause(&self) -> Option<&'static str> {
        let is_death = |message: &String| {
            let line = message.lines().next().unwrap_or_default();
            line.ends_with("Killed") || (line.starts_with("nvcc") && line.contains("signal 9"))
        };
        // A shell reports its child's death by signal 9 as status 137.
        if self.status.code().is_none_or(|code| code == 137) || self.messages.iter().any(is_death) {
            return Some(KILLED);
        }
        let is_error = |it: &&String| it.lines().next().is_some_and(|line| line.contains("error"));
        let blames = |words: &&str| {
            self.messages
                .iter()
                .filter(is_error)
                .any(|it| it.contains(words))
        };
        CAUSES
            .iter()
            .find(|(signs, _)| signs.iter().any(blames))
            .map(|(_, cure)| *cure)
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.messages
            .iter()
            .try_for_each(|message| writeln!(f, "{message}"))?;
        write!(
            f,
            "error: could not compile {} for {}",
            self.source, self.arch
        )?;
        if self.messages.is_empty() {
            write!(f, " ({})", self.status)?;
        }
        match (self.outside_cause(), self.compiles_from) {
            (Some(cure), _) => write!(f, "\nhelp: {cure}"),
            (None, Some(arch)) => write!(
                f,
                "\nhelp: it compiles for {arch}. To leave older GPUs out, put this in cudakit.toml:\n    \
                 [area.{}]\n    min-arch = \"{arch}\"",
                if self.area.is_ascii() {
                    self.area.clone()
                } else {
                    format!("\"{}\"", self.area)
                }
            ),
            (None, None) => Ok(()),
        }
    }
}

impl std::error::Error for CompileError {}
