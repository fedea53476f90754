//! Runs the three compilers: the preprocessor, the front end and the assembler.
//!
//! Nothing here knows of the cache. The last two see only the text that they are given, in a
//! folder of their own, so their results depend on that text and the flags alone.

mod diagnostics;
pub(super) mod host;
mod msvc;
mod query;
mod quote;
pub(crate) mod search_list;
pub(crate) mod usage;
mod written;

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
};

use cudakit_core::{
    bundle::Usage,
    hash::ArtifactHash,
    target::{Arch, PtxTier},
};
pub(crate) use diagnostics::split as split_diagnostics;
pub(crate) use query::{Reply, query};

use crate::{
    error::{Error, IoContext, Result},
    frontend::{CompileError, Pass, Unit},
    project::HostPart,
    support::{
        env::{Env, program},
        limits::MAX_CUDA_TEXT,
        process,
        temporary::{self, TempDir},
    },
    toolkit::DryRun,
};

/// CUDA's C++ library refuses MSVC's traditional preprocessor. With `/utf-8` it reads sources as GCC does, and
/// prints their names in UTF-8.
const MSVC_FLAGS: &str = "-Xcompiler=/Zc:preprocessor,/utf-8";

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

/// Preprocesses the source, in the package's folder.
pub(crate) fn preprocess(unit: &Unit) -> Result<Preprocessed> {
    run_preprocessor(unit, &[])
}

/// The preprocessed source with each `#define` and `#undef` still in its place.
pub(crate) fn preprocess_with_definitions(unit: &Unit) -> Result<Vec<u8>> {
    let flag = if unit.toolkit().host.is_msvc() {
        "/d1PP"
    } else {
        "-dD"
    };
    Ok(run_preprocessor(unit, &["-Xcompiler", flag])?.text)
}

/// Preprocesses `text` as plain C++, with none of the unit's settings.
pub(crate) fn preprocess_alone(unit: &Unit, text: &str) -> Result<String> {
    let folder = unit.context.scratch_folder()?;
    let path = folder.path().join("unit.cpp");
    fs::write(&path, text).cannot("write", &path)?;
    let mut command = unit.toolkit().command();
    command
        .args(["-E", "-w", "unit.cpp"])
        .args(unit.toolkit().host.is_msvc().then_some(MSVC_FLAGS))
        .current_dir(&folder)
        .envs(temporary::variables(folder.path()));
    Ok(lossy(
        finish_preprocessor(unit, &mut command, "unit.cpp")?.text,
    ))
}

fn run_preprocessor(unit: &Unit, flags: &[&str]) -> Result<Preprocessed> {
    let Unit { path_map, .. } = unit;
    let folder = unit.context.scratch_folder()?;
    // nvcc's `-E` gives the device's side of CUDA C++. The host's is the first step of `-c`.
    let is_host_half = unit.pass == Pass::Host && unit.area.host == HostPart::Half;
    let mode = if is_host_half { "-c" } else { "-E" };
    let mut command = nvcc(unit, mode, &virtual_name(unit.arch), &folder);
    command
        .current_dir(path_map.root())
        .args(["-x", language(unit)])
        .args(flags);
    if let Some(list) = &unit.arch_list {
        command.args(quote::passed_on("-U__CUDA_ARCH_LIST__"));
        if !list.is_empty() {
            command.args(quote::passed_on(&format!("-D__CUDA_ARCH_LIST__={list}")));
        }
    }
    let folders = Vec::from_iter(unit.area.include.iter().map(|it| path_map.spelled(it)));
    command.args(
        unit.options
            .defines
            .iter()
            .map(|(name, value)| quote::define(name, value)),
    );
    if unit.toolkit().host.is_msvc() {
        command.args(folders.iter().map(|folder| format!("-I\"{folder}\"")));
        command.arg(MSVC_FLAGS);
    } else {
        // nvcc's own `-I` garbles a comma or an apostrophe.
        command.args(
            folders
                .iter()
                .flat_map(|folder| quote::passed_on(&format!("-I{folder}"))),
        );
        command.args(["-Xcompiler", "-Xpreprocessor,-v"]);
        // `__FILE__`, and so `assert`, must not tell where the build ran.
        for (spelled, label) in path_map.labels() {
            command.args(quote::passed_on(&format!(
                "-fmacro-prefix-map={spelled}={label}"
            )));
        }
    }
    let source = path_map.spelled(unit.source());
    let prefix = if source.starts_with('-') { "./" } else { "" };
    command.arg(format!("{prefix}{source}"));

    let mut step = is_host_half
        .then(|| host::preprocessor(unit, &command))
        .transpose()?;
    let mut output = finish_preprocessor(unit, step.as_mut().unwrap_or(&mut command), &source)?;
    unit.toolkit().check_wrapper(&command)?;
    if unit.toolkit().host.is_msvc() {
        (output.text, output.search) = msvc::as_from_gcc(unit, &output.text);
    } else if output.search.is_empty() {
        output.search = folders;
    }
    Ok(output)
}

/// Runs a `command` that preprocesses the file `input`, and separates its text from its messages.
fn finish_preprocessor(unit: &Unit, command: &mut Command, input: &str) -> Result<Preprocessed> {
    let output = process::compile(
        command,
        MAX_CUDA_TEXT,
        &unit.path_map.spelled(unit.source()),
    )?;
    let (search, messages) = search_list::split(&process::text(&output.stderr));
    let mut messages = without_echo(&messages, input);
    let (is_msvc, mut text) = (unit.toolkit().host.is_msvc(), output.stdout);
    if is_msvc {
        let said;
        (said, text) = msvc::split_messages(&text);
        messages += &said;
    }
    if !output.status.success() {
        // nvcc has put a `?` in a path, for a character that it cannot pass on.
        if is_msvc && messages.contains('?') && !unit.path_map.root().to_string_lossy().is_ascii() {
            messages += "note: nvcc needs paths that the system's ANSI code page can spell; move the package\n";
        }
        return Err(failure(unit, "the host compiler", &messages, output.status));
    }
    Ok(Preprocessed {
        text,
        search,
        warnings: unit.path_map.portable_text(&messages),
    })
}

/// Compiles preprocessed `text` to PTX, which is not yet checked by ptxas.
pub(crate) fn translate(unit: &Unit, text: &[u8]) -> Result<Translated> {
    run_front_end(unit, text, &[])
}

/// Like [`translate`], but it generates no code, so the PTX has no kernels.
pub(crate) fn lower(unit: &Unit, text: &[u8]) -> Result<Translated> {
    run_front_end(unit, text, &["--fdevice-syntax-only"])
}

fn run_front_end(unit: &Unit, text: &[u8], flags: &[&str]) -> Result<Translated> {
    let folder = folder_with(unit, text)?;
    let path = |name| folder.path().join(name);

    let mut command = front_end(unit, &folder);
    command.args(flags);
    let warnings = run(unit, command, "cicc")?;

    let read = |name| written::text(&path(name), text).map(lossy);
    // A toolkit that does not write these leaves launchers with what the PTX tells.
    let read_if_any = |name| match path(name).exists() {
        true => read(name).cannot("read", path(name)),
        false => Ok(String::new()),
    };
    let mut ptx = read("unit.ptx").cannot("read", path("unit.ptx"))?;
    // Line information names each file from the folder that the compiler ran in.
    if let Some(start) = ptx.rfind("\t.file\t1 ") {
        let name = folder
            .path()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let files = ptx.split_off(start);
        for line in files.split_inclusive('\n') {
            match line.split_once('"').zip(line.split_once(&*name)) {
                Some(((start, _), (_, rest))) => {
                    ptx.extend([start, "\"", rest.trim_start_matches(['/', '\\'])])
                }
                None => ptx.push_str(line),
            }
        }
    }
    Ok(Translated {
        ptx,
        stub: read_if_any("unit.stub.c")?,
        lowered: read_if_any("unit.gpu")?,
        warnings,
    })
}

/// A new folder with the preprocessed `text` as `unit.cup`.
fn folder_with(unit: &Unit, text: &[u8]) -> Result<TempDir> {
    let folder = unit.context.scratch_folder()?;
    let path = folder.path().join("unit.cup");
    // The names of kernels in anonymous namespaces hold that of the file's first external definition.
    // Host code needs the same names in every tier, so this definition comes first in all.
    let first = match unit.area.host {
        HostPart::None => String::new(),
        _ => format!(
            "void __cudakit_{:.16x}() {{}}\n",
            ArtifactHash::of(unit.area.name.as_bytes())
        ),
    };
    fs::write(&path, [first.as_bytes(), text].concat()).cannot("write", &path)?;
    Ok(folder)
}

/// The command that compiles `unit.cup` in `folder` to `unit.ptx`.
fn front_end(unit: &Unit, folder: &TempDir) -> Command {
    let mut command = nvcc(unit, "-ptx", &virtual_name(unit.arch), folder);
    // `-ptx` by itself leaves neither of the files that hold the signatures.
    let kept =
        "--stub_file_name,unit.stub.c,--gen_device_file_name,unit.gpu,--gen_c_file_name,unit.c";
    // The names of `static` and anonymous symbols hash the source's path, and a random
    // number too if the file defines nothing else.
    let name = quote::symbol(&unit.area.name);
    let stable = format!("--orig_src_file_name,{name},--orig_src_path_name,{name}");
    command.args(["--keep", "-Xcicc", kept, "-Xcicc", &stable]);
    command.args(
        unit.toolkit()
            .takes_random_seed()
            .then_some("--frandom-seed=1"),
    );
    // nvcc would have ptxas parse the result, which the assembler is about to do anyway.
    command.args(["-Xptxas", "--version", "unit.cup", "-o", "unit.ptx"]);
    command
}

/// Assembles `ptx` for the unit's architecture.
pub(crate) fn assemble(unit: &Unit, ptx: &str) -> Result<Assembled> {
    run_assembler(unit, ptx, "-v")
}

/// Assembles `ptx` into an object for [`link`]. It gets the code that a whole module would: `-ewp`
/// is "extensible whole program", where `-c` would change every kernel.
pub(crate) fn assemble_part(unit: &Unit, ptx: &str) -> Result<Assembled> {
    run_assembler(unit, ptx, "-v,-ewp")
}

/// Links `objects` into an ordinary cubin. Returns `None` if nvlink prints a warning.
pub(crate) fn link(unit: &Unit, objects: &[Vec<u8>]) -> Result<Option<Vec<u8>>> {
    let folder = unit.context.scratch_folder()?;
    let mut command = Command::new(program(unit.toolkit().bin(), "nvlink"));
    command.args([&format!("--arch={}", unit.arch), "-o", "unit.cubin"]);
    for (at, object) in objects.iter().enumerate() {
        // nvlink passes over a file of any other extension in silence.
        let name = format!("{at}.cubin");
        fs::write(folder.path().join(&name), object).cannot("write in", &folder)?;
        command.arg(name);
    }
    let messages = finish(unit, command.current_dir(&folder), "nvlink")?;
    let output = folder.path().join("unit.cubin");
    let cubin = written::cubin(&output).cannot("read", &output)?;
    Ok(messages.is_empty().then_some(cubin))
}

fn run_assembler(unit: &Unit, ptx: &str, options: &str) -> Result<Assembled> {
    let folder = unit.context.scratch_folder()?;
    let (input, output) = (
        folder.path().join("unit.ptx"),
        folder.path().join("unit.cubin"),
    );
    fs::write(&input, ptx).cannot("write", &input)?;
    let mut command = nvcc(unit, "-cubin", &unit.arch.to_string(), &folder);
    command.args(["-Xptxas", options, "unit.ptx", "-o", "unit.cubin"]);
    let (usage, warnings) = usage::split(&run(unit, command, "ptxas")?);
    let warnings = diagnostics::with_ptx_file(&warnings, unit.source());
    Ok(Assembled {
        cubin: written::cubin(&output).cannot("read", &output)?,
        usage,
        warnings,
    })
}

fn nvcc(unit: &Unit, mode: &str, code: &str, folder: &TempDir) -> Command {
    let mut command = unit.toolkit().command();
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
            .map(|flag| unit.path_map.spelled(flag)),
    );
    // Before CUDA 13, the host stubs of templates are weak, and the linker may take another file's.
    let mut given = unit
        .options
        .flags
        .iter()
        .map(String::as_str)
        .chain(unit.toolkit().implied_flags());
    let has_stubs = unit.area.host == HostPart::Half
        && !given.any(|it| it.contains("static-global-template-stub"));
    command.args(has_stubs.then_some("--static-global-template-stub=true"));
    command
        .current_dir(folder)
        .envs(temporary::variables(folder.path()));
    command
}

/// Runs nvcc, whose work is done by the program `worker`, and returns its messages. Fails if a script
/// around nvcc ran another toolkit than the one that the build identified.
fn run(unit: &Unit, mut command: Command, worker: &'static str) -> Result<String> {
    let messages = run_with_launcher(unit, &mut command, worker)?;
    unit.toolkit().check_wrapper(&command)?;
    Ok(messages)
}

/// Runs `nvcc`, or with `CUDAKIT_WRAPPER` just its `worker` under that wrapper.
///
/// The wrapper cannot go around nvcc itself: sccache then refuses preprocessed input, and keys any
/// other by its absolute path, so no two checkouts would share a result.
fn run_with_launcher(unit: &Unit, nvcc: &mut Command, worker: &'static str) -> Result<String> {
    let Some(wrapper) = launcher(unit) else {
        return finish(unit, nvcc, worker);
    };
    let dry_run = dry_run(unit, nvcc)?;
    let Some((program, arguments)) = dry_run.locate(worker).zip(dry_run.arguments(worker)) else {
        return finish(unit, nvcc, worker);
    };
    let mut command = Command::new(wrapper);
    command.arg(program).args(without_overridden(arguments));
    command
        .envs(dry_run.variables.iter().cloned())
        .env("LC_ALL", "C");
    finish(
        unit,
        command.current_dir(nvcc.get_current_dir().unwrap_or(unit.context.scratch)),
        worker,
    )
}

/// The commands that `nvcc` would run. Unlike [`DryRun::of`], this fails if nvcc does.
fn dry_run(unit: &Unit, nvcc: &Command) -> Result<DryRun> {
    let listing = finish(unit, &mut DryRun::command_for(nvcc), "nvcc")?;
    Ok(DryRun::parse(&listing))
}

/// The compiler launcher, such as sccache. It changes where a result comes from, never what it is.
fn launcher(unit: &Unit) -> Option<PathBuf> {
    let name = Env::untracked("CUDAKIT_WRAPPER").filter(|_| !unit.is_partial)?;
    Some(match Path::new(&name).components().count() {
        1 => name.into(),
        _ => unit.context.project.root.join(name),
    })
}

/// Runs `command`, whose work is done by the program `worker`, to its end. Returns its messages.
fn finish(unit: &Unit, command: &mut Command, worker: &'static str) -> Result<String> {
    let output = process::compile(command, MAX_CUDA_TEXT, unit.source())?;
    // These compilers repeat the bytes of their input, which is UTF-8 on any system.
    let messages = match cfg!(windows) {
        true => without_version(&lossy(output.stdout)) + &lossy(output.stderr),
        false => lossy(output.stderr),
    };
    let messages = without_echo(&without_echo(&messages, "unit.cup"), "unit.ptx");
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
    let messages = unit.path_map.spelled(&messages);
    Err(failure(unit, program, &messages, output.status))
}

/// The error for a `program` of the toolkit that printed `output`, with each message once.
fn failure(unit: &Unit, program: &'static str, output: &str, status: ExitStatus) -> Error {
    let source = unit.path_map.spelled(unit.source());
    let text = diagnostics::with_ptx_file(&usage::split(output).1, &source);
    let (mut messages, mut seen) = (diagnostics::split(&text, &source), HashSet::new());
    messages.retain(|message| seen.insert(message.clone()));
    let mut error = CompileError::new(unit, program, messages, status);
    error.blames_ptx = diagnostics::blames_ptx(output);
    error.into()
}

/// Drops nvcc's own `--orig_src_path_name`, which ours overrides, but a wrapper would still hash.
fn without_overridden(arguments: &[String]) -> Vec<&String> {
    let is_it = |it: &String| it == "--orig_src_path_name";
    let mut kept = Vec::from_iter(arguments);
    if let Some(first) = arguments.iter().position(is_it)
        && arguments.iter().rposition(is_it) > Some(first)
    {
        kept.drain(first..first + 2);
    }
    kept
}

/// The source's language, for `-x`.
fn language(unit: &Unit) -> &'static str {
    if unit.area.host == HostPart::Whole {
        "c++"
    } else {
        "cu"
    }
}

fn virtual_name(arch: Arch) -> String {
    PtxTier::new(arch).to_string()
}

/// On Windows, nvcc and MSVC print the name of the `input` that they work on.
fn without_echo(messages: &str, input: &str) -> String {
    let name = input.rsplit('/').next().unwrap_or(input);
    messages
        .split_inclusive('\n')
        .filter(|line| line.trim_end() != name)
        .collect()
}

/// `output` without the banner of `ptxas --version`, which ends that of [`front_end`].
fn without_version(output: &str) -> String {
    output
        .split("ptxas: NVIDIA (R)")
        .next()
        .unwrap_or(output)
        .into()
}

/// What a compiler wrote, with lines that end as they do on Linux.
fn lossy(bytes: Vec<u8>) -> String {
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    match cfg!(windows) {
        true => text.replace("\r\n", "\n"),
        false => text,
    }
}
