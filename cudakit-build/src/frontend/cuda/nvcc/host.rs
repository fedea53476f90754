//! Runs the steps of `nvcc -c` that make host code, and none of those that make device code.
//!
//! nvcc has no mode for that, so it is asked for its commands with `--dryrun`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::{finish, language, nvcc, quote, virtual_name};
use crate::{
    error::{Error, ErrorKind, IoContext, Result},
    frontend::Unit,
    project::HostPart,
    support::temporary::TempDir,
    toolkit::{DryRun, Toolkit},
};

/// How cudafe++ starts the body that it gives a `__device__` function on the host, which only exits.
const STAND_IN_BODY: &[u8] = b"{int volatile ___ = 1;";

/// Starts the name of a label that is put into each such body, so that the object tells them apart.
pub(in crate::frontend::cuda) const STAND_IN_LABEL: &str = "__cudakit_stand_in_";

/// The arguments of nvcc that make an object fit for any Rust binary, whose linker then drops the
/// functions that are not used.
pub(in crate::frontend::cuda) fn object_flags(toolkit: &Toolkit) -> [String; 2] {
    // GCC marks the statics of inline functions as unique, and objcopy cannot make those local.
    let unique = if toolkit.host.is_gcc {
        ",-fno-gnu-unique"
    } else {
        ""
    };
    [
        "-Xcompiler".into(),
        format!("-fPIC,-fno-lto,-ffunction-sections,-fdata-sections{unique}"),
    ]
}

/// The host's preprocessor, as `nvcc` would run it first, but writing to standard output.
pub(super) fn preprocessor(unit: &Unit, nvcc: &Command) -> Result<Command> {
    let dry_run = dry_run(unit, nvcc)?;
    let mut command = match dry_run.steps().first().map(Vec::as_slice) {
        Some([words @ .., option, _]) if option == "-o" && words.iter().any(|it| it == "-E") => {
            dry_run.command(words)
        }
        _ => return Err(unknown_steps()),
    };
    command.current_dir(unit.path_map.root());
    Ok(command)
}

/// One source's host code, in a folder of its own, as C++ that the host compiler takes.
pub(in crate::frontend::cuda) struct HostSource<'a> {
    unit: &'a Unit<'a>,
    folder: TempDir,
    dry_run: DryRun,
    /// The file that the host compiler is given, and its content.
    main: (PathBuf, Vec<u8>),
    /// What cudafe++ said.
    pub warnings: String,
}

impl<'a> HostSource<'a> {
    /// Has cudafe++ take the device code out of the preprocessed `text`, if that is CUDA C++.
    pub fn new(unit: &'a Unit, text: &[u8]) -> Result<Self> {
        let folder = unit.context.scratch_folder()?;
        let path = |name| folder.path().join(name);
        let is_cuda = unit.area.host == HostPart::Half;
        let (input, main) = if is_cuda {
            ("unit.cu", "unit.cudafe1.cpp")
        } else {
            ("unit.cpp", "unit.cpp")
        };
        let mut command = nvcc(unit, "-c", &virtual_name(unit.arch), &folder);
        command.args(["--keep", "-x", language(unit)]);
        command.args(object_flags(unit.toolkit()));
        command.args(quote::passed_on(&format!(
            "-fdebug-prefix-map={}=.",
            folder.path().display()
        )));
        command.args(
            unit.toolkit()
                .takes_random_seed()
                .then_some("--frandom-seed=1"),
        );
        let dry_run = dry_run(unit, command.args([input, "-o", "unit.o"]))?;

        let (mut text, mut warnings) = (text.to_vec(), String::new());
        if is_cuda {
            write(&path("unit.cpp4.ii"), &text)?;
            // The stub passes this to `__cudaRegisterFatBinary`, in place of the device code.
            let name = String::from_iter(unit.area.name.bytes().map(|it| format!("\\{it:03o}")));
            write(
                &path("unit.fatbin.c"),
                format!("static const char __fatDeviceText[] = \"{name}\";\n").as_bytes(),
            )?;

            let step = dry_run
                .steps()
                .iter()
                .find(|it| it[0].ends_with("cudafe++"));
            let (input, words) = step
                .and_then(|it| it.split_last())
                .ok_or_else(unknown_steps)?;
            let mut cudafe = dry_run.command(words);
            let name = quote::symbol(&unit.area.name);
            cudafe.args(["--orig_src_file_name", &name, "--orig_src_path_name", &name]);
            warnings = finish(unit, cudafe.arg(input).current_dir(&folder), "cudafe++")?;
            text = label_stand_ins(&fs::read(path(main)).cannot("read", path(main))?);
        }
        Ok(Self {
            unit,
            main: (path(main), text),
            folder,
            dry_run,
            warnings,
        })
    }

    /// Compiles the source with `stub`, followed by `appendix`. Returns the object and the warnings.
    pub fn compile(&self, stub: &str, appendix: &str, flags: &[&str]) -> Result<(PathBuf, String)> {
        write(
            &self.folder.path().join("unit.cudafe1.stub.c"),
            stub.as_bytes(),
        )?;
        write(&self.main.0, &[&self.main.1, appendix.as_bytes()].concat())?;
        let mut command = self
            .dry_run
            .command(self.dry_run.steps().last().ok_or_else(unknown_steps)?);
        command
            .args(flags)
            .current_dir(&self.folder)
            .env("TMPDIR", self.folder.path());
        let warnings = finish(self.unit, &mut command, "the host compiler")?;
        Ok((self.folder.path().join("unit.o"), warnings))
    }
}

fn label_stand_ins(text: &[u8]) -> Vec<u8> {
    let label = format!("__asm__ volatile(\"{STAND_IN_LABEL}%=:\" :::);");
    let mut labelled = Vec::with_capacity(text.len());
    for statement in text.split_inclusive(|&byte| byte == b';') {
        labelled.extend_from_slice(statement);
        if statement.ends_with(STAND_IN_BODY) {
            labelled.extend_from_slice(label.as_bytes());
        }
    }
    labelled
}

/// The commands that `nvcc` would run, once it is known to be of the toolkit that the build identified.
fn dry_run(unit: &Unit, nvcc: &Command) -> Result<DryRun> {
    unit.toolkit().check_wrapper(nvcc)?;
    super::dry_run(unit, nvcc)
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::write(path, bytes).cannot("write", path)
}

fn unknown_steps() -> Error {
    let message = "`nvcc --dryrun -c` does not list the steps that `host-code` needs; use CUDA 12.9 or 13, \
                   and no flag that changes what nvcc makes";
    Error::new(ErrorKind::Toolkit, message)
}
