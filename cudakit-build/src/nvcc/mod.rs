//! Runs the three compilers: the preprocessor, the front end and the assembler.
//!
//! Nothing here knows of the cache. The last two see only the text that they are given, in a
//! folder of their own, so their results depend on that text and the flags alone.

mod diagnostics;
mod error;
mod query;
mod quote;
pub(crate) mod search_list;
pub(crate) mod usage;
mod written;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use cudakit_core::{bundle::Usage, target::Arch};
pub(crate) use diagnostics::split as split_diagnostics;
pub(crate) use error::CompileError;
pub(crate) use query::Reply;

use crate::{
    config::Options,
    error::{IoContext, Result},
    limits::{self, MAX_CUDA_TEXT},
    project::Places,
    temporary::TempDir,
    toolkit::{Listing, Toolkit},
};

pub(crate) struct Nvcc<'a> {
    pub toolkit: &'a Toolkit,
    /// A compiler launcher such as sccache.
    pub wrapper: Option<PathBuf>,
    /// The folder in which each run gets one of its own.
    pub scratch: &'a Path,
}

/// One source for one architecture. Its paths are portable.
#[derive(Clone, Copy)]
pub(crate) struct Unit<'a> {
    pub name: &'a str,
    pub source: &'a str,
    pub include: &'a [String],
    pub places: &'a Places,
    pub options: &'a Options,
    pub arch: Arch,
}

pub(crate) struct Preprocessed {
    pub text: Vec<u8>,
    /// The spelled folders of the include search, in order.
    pub search: Vec<String>,
    pub warnings: String,
}

pub(crate) struct Translated {
    pub ptx: String,
    /// The front end's host stubs and its lowered source, which hold the kernels' signatures.
    pub stub: String,
    pub lowered: String,
    pub warnings: String,
}

pub(crate) struct Assembled {
    pub cubin: Vec<u8>,
    pub usage: BTreeMap<String, Usage>,
    pub warnings: String,
}

impl Nvcc<'_> {
    pub fn preprocess(&self, unit: Unit) -> Result<Preprocessed> {
        let Unit { places, .. } = unit;
        let folder = self.folder()?;
        let mut command = self.command(unit, "-E", &virtual_name(unit.arch), &folder);
        command.current_dir(places.root()).args(["-x", "cu"]);
        let folders = unit.include.iter().map(|folder| places.spelled(folder));
        command.args(
            unit.options
                .defines
                .iter()
                .map(|(name, value)| quote::define(name, value)),
        );
        if self.toolkit.host.is_msvc() {
            command.args(folders.map(|folder| format!("-I{folder}")));
            // CUDA's C++ library refuses MSVC's traditional preprocessor.
            command.args(["-Xcompiler", "/Zc:preprocessor"]);
        } else {
            // nvcc's own `-I` garbles a comma or an apostrophe.
            command.args(folders.flat_map(|folder| quote::passed_on(&format!("-I{folder}"))));
            command.args(["-Xcompiler", "-Xpreprocessor,-v"]);
            // `__FILE__`, and so `assert`, must not tell where the build ran.
            for (spelled, label) in places.labels() {
                command.args(quote::passed_on(&format!(
                    "-fmacro-prefix-map={spelled}={label}"
                )));
            }
        }
        let source = places.spelled(unit.source);
        let prefix = if source.starts_with('-') { "./" } else { "" };
        command.arg(format!("{prefix}{source}"));

        let output = limits::output(&mut command, MAX_CUDA_TEXT, &source)?;
        let (mut search, messages) = search_list::split(&String::from_utf8_lossy(&output.stderr));
        if !output.status.success() {
            return Err(
                CompileError::new(unit, "the host compiler", &messages, output.status).into(),
            );
        }
        self.toolkit.confirm(&command)?;
        if search.is_empty() {
            search = unit
                .include
                .iter()
                .map(|folder| places.spelled(folder))
                .collect();
        }
        Ok(Preprocessed {
            text: output.stdout,
            search,
            warnings: places.portable_text(&messages),
        })
    }

    /// Compiles preprocessed `text` to PTX, which is not yet checked by ptxas.
    pub fn translate(&self, unit: Unit, text: &[u8]) -> Result<Translated> {
        let folder = self.folder()?;
        let path = |name| folder.path().join(name);
        fs::write(path("unit.cup"), text).cannot("write", path("unit.cup"))?;

        let warnings = self.run(unit, self.front_end(unit, &folder), "cicc")?;

        let read = |name| written::text(&path(name), text).map(lossy);
        // A toolkit that does not write these leaves launchers with what the PTX tells.
        let read_if_any = |name| match path(name).exists() {
            true => read(name).cannot("read", path(name)),
            false => Ok(String::new()),
        };
        let mut ptx = read("unit.ptx").cannot("read", path("unit.ptx"))?;
        // Line information names each file from the folder that the compiler ran in.
        if let Some(start) = ptx.rfind("\t.file\t1 ") {
            let real = fs::canonicalize(&folder).unwrap_or_else(|_| folder.path().into());
            let files = ptx
                .split_off(start)
                .replace(&format!("\"{}/", real.display()), "\"");
            ptx.push_str(&files);
        }
        Ok(Translated {
            ptx: if cfg!(windows) {
                ptx.replace("\r\n", "\n")
            } else {
                ptx
            },
            stub: read_if_any("unit.stub.c")?,
            lowered: read_if_any("unit.gpu")?,
            warnings,
        })
    }

    /// The command that compiles `unit.cup` in `folder` to `unit.ptx`.
    fn front_end(&self, unit: Unit, folder: &TempDir) -> Command {
        let mut command = self.command(unit, "-ptx", &virtual_name(unit.arch), folder);
        // `-ptx` by itself leaves neither of the files that hold the signatures.
        let kept =
            "--stub_file_name,unit.stub.c,--gen_device_file_name,unit.gpu,--gen_c_file_name,unit.c";
        // The names of `static` and anonymous symbols hash the source's path, and a random
        // number too if the file defines nothing else.
        let name = quote::symbol(unit.name);
        let stable = format!("--orig_src_file_name,{name},--orig_src_path_name,{name}");
        command.args(["--keep", "-Xcicc", kept, "-Xcicc", &stable]);
        command.args(
            self.toolkit
                .takes_random_seed()
                .then_some("--frandom-seed=1"),
        );
        // nvcc would have ptxas parse the result, which the assembler is about to do anyway.
        command.args(["-Xptxas", "--version", "unit.cup", "-o", "unit.ptx"]);
        command
    }

    /// Assembles `ptx` for the unit's architecture.
    pub fn assemble(&self, unit: Unit, ptx: &str) -> Result<Assembled> {
        let folder = self.folder()?;
        let (input, output) = (
            folder.path().join("unit.ptx"),
            folder.path().join("unit.cubin"),
        );
        fs::write(&input, ptx).cannot("write", &input)?;
        let mut command = self.command(unit, "-cubin", &unit.arch.to_string(), &folder);
        command.args(["-Xptxas", "-v", "unit.ptx", "-o", "unit.cubin"]);
        let (usage, warnings) = usage::split(&self.run(unit, command, "ptxas")?);
        let warnings = diagnostics::with_ptx_file(&warnings, unit.source);
        Ok(Assembled {
            cubin: written::cubin(&output).cannot("read", &output)?,
            usage,
            warnings,
        })
    }

    /// A new folder for one run.
    pub fn folder(&self) -> Result<TempDir> {
        fs::create_dir_all(self.scratch)
            .and_then(|()| TempDir::new_in(self.scratch))
            .cannot("create a folder in", self.scratch)
    }

    fn command(&self, unit: Unit, mode: &str, code: &str, folder: &TempDir) -> Command {
        let mut command = self.toolkit.command();
        // `-arch` would build an `a` target's plain twin too, or in its place.
        command.args([
            mode,
            "-gencode",
            &format!("arch={},code={code}", virtual_name(unit.arch)),
        ]);
        command.args(
            unit.options
                .flags
                .iter()
                .map(|flag| unit.places.spelled(flag)),
        );
        command
            .current_dir(folder)
            .env("TMPDIR", folder.path())
            .stdin(Stdio::null());
        command
    }

    /// Runs nvcc, whose work is done by the program `worker`, and returns its messages.
    ///
    /// A wrapper is put around that program alone. Given nvcc, sccache refuses preprocessed input
    /// and keys any other by its absolute path, so no two checkouts would share a result.
    fn run(&self, unit: Unit, mut nvcc: Command, worker: &'static str) -> Result<String> {
        let messages = self.run_unconfirmed(unit, &mut nvcc, worker)?;
        self.toolkit.confirm(&nvcc)?;
        Ok(messages)
    }

    fn run_unconfirmed(
        &self,
        unit: Unit,
        nvcc: &mut Command,
        worker: &'static str,
    ) -> Result<String> {
        let Some(wrapper) = &self.wrapper else {
            return finish(unit, nvcc, worker);
        };
        let listing = Listing::parse(&finish(unit, &mut Listing::command_for(nvcc), "nvcc")?);
        let Some((program, arguments)) = listing.locate(worker).zip(listing.arguments(worker))
        else {
            return finish(unit, nvcc, worker);
        };
        let mut command = Command::new(wrapper);
        command.arg(program).args(without_overridden(arguments));
        command
            .envs(listing.variables.iter().cloned())
            .env("LC_ALL", "C")
            .stdin(Stdio::null());
        finish(
            unit,
            command.current_dir(nvcc.get_current_dir().unwrap_or(self.scratch)),
            worker,
        )
    }
}

/// Runs `command`, whose work is done by the program `worker`, to its end. Returns its messages.
fn finish(unit: Unit, command: &mut Command, worker: &'static str) -> Result<String> {
    let output = command.output().cannot("start", command.get_program())?;
    let messages = lossy(output.stderr);
    if output.status.success() {
        return Ok(messages);
    }
    // nvcc does not say which program died. It starts ptxas once cicc has written the PTX.
    let has_ptx = command
        .get_current_dir()
        .is_some_and(|it| it.join("unit.ptx").exists());
    let program = if worker == "cicc" && has_ptx {
        "ptxas"
    } else {
        worker
    };
    let messages = unit.places.spelled(&messages);
    Err(CompileError::new(unit, program, &messages, output.status).into())
}

/// Drops nvcc's own `--orig_src_path_name`, which ours overrides, but a wrapper would still hash.
fn without_overridden(arguments: &[String]) -> Vec<&String> {
    let is_it = |it: &String| it == "--orig_src_path_name";
    let first = arguments
        .iter()
        .position(is_it)
        .filter(|&at| arguments.iter().rposition(is_it) > Some(at));
    let keep = |at: usize| first.is_none_or(|first| !(first..first + 2).contains(&at));
    arguments
        .iter()
        .enumerate()
        .filter(|(at, _)| keep(*at))
        .map(|(_, it)| it)
        .collect()
}

fn virtual_name(arch: Arch) -> String {
    cudakit_core::target::PtxTier::new(arch).to_string()
}

fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
