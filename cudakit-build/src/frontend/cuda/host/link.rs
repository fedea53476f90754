//! Joins the objects of one build and the Runtime API layer into an archive that shares nothing.
//!
//! Another library in the same program may have cudart, or the same inline functions compiled against
//! it. If the linker took its copy of a launcher, the launch would go to a runtime that does not know
//! our kernels. So `ld -r` binds all references between our objects first, and objcopy then makes every
//! definition local, except the `extern "C"` functions.
//!
//! Each of those gets two names. `kernels::ffi` and the other objects use one with the archive's
//! prefix. The plain name is a weak alias for a crate's own `extern "C"` block.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::Path,
    process::Command,
};

use cudakit_core::bundle::{function_symbol, runtime_symbol};

use super::{
    HostObject,
    binutils::{output, program, symbols},
    layer,
};
use crate::{
    cache::{Bytes, Digest, Key},
    error::{Error, ErrorKind, IoContext, Result},
    frontend::{Context, cuda::nvcc::host::object_flags},
    support::{demangle, words},
};

/// The layer's name for the symbol through which it reaches Rust.
const RUNTIME: &str = "cudakit_runtime";

impl HostObject {
    /// Covers all that [`link`] uses of the object.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.object.0)
    }

    /// Whether `symbol` is the host function that launches one of the object's kernels.
    fn is_kernel_stub(&self, symbol: &str) -> bool {
        symbol.contains("__device_stub_") || self.kernels.iter().any(|it| it == symbol)
    }
}

/// The archive of the `objects`, each given with its source, whose exported symbols start with `prefix`.
///
/// If several objects define one inline function, the first object's copy is kept, and launches the
/// kernels of that object's area.
pub(crate) fn link(
    context: &Context,
    objects: &[(&str, &HostObject)],
    prefix: &str,
) -> Result<Vec<u8>> {
    let (toolkit, scratch) = (context.host_toolkit, context.scratch_folder()?);
    let folder = scratch.path();
    let run = |name, arguments: Vec<String>| {
        // There may be more arguments than a command line holds. None has a space or a quote.
        write(folder, "arguments", arguments.join("\n").as_bytes())?;
        output(
            program(toolkit, name)?
                .arg("@arguments")
                .current_dir(folder),
        )
    };
    check_compiler(context)?;
    write(folder, "layer.o", &compile_layer(context, folder)?)?;

    let mut join = Vec::from(
        [
            "-r",
            "--force-group-allocation",
            "-o",
            "joined.o",
            "layer.o",
        ]
        .map(String::from),
    );
    let runtime = runtime_symbol(prefix);
    let mut hide = vec![
        format!("--redefine-sym={RUNTIME}={runtime}"),
        format!("--keep-global-symbol={runtime}"),
    ];
    let mut exported = HashSet::<&str>::new();
    for (index, (object, private)) in objects
        .iter()
        .map(|it| it.1)
        .zip(shared_device_code(objects)?)
        .enumerate()
    {
        let file = format!("{index}.o");
        write(folder, &file, &object.object.0)?;
        if !private.is_empty() {
            let options = private.iter().map(|it| format!("--localize-symbol={it}"));
            run("objcopy", options.chain([file.clone()]).collect())?;
        }
        join.push(file);
        for name in object.description.functions.iter().map(|it| &it.name) {
            // objcopy swaps the two, so that the references between objects get the strong name.
            let own = function_symbol(prefix, name);
            if exported.insert(name) {
                join.push(format!("--defsym={own}=\\\"{name}\\\""));
                hide.extend([
                    format!("--redefine-sym={name}={own}"),
                    format!("--redefine-sym={own}={name}"),
                ]);
                hide.extend([&own, name].map(|it| format!("--keep-global-symbol={it}")));
                hide.push(format!("--weaken-symbol={name}"));
            }
        }
    }
    run("ld", join)?;
    check_runtime_calls(context, objects, &folder.join("joined.o"))?;
    hide.extend(["joined.o", "host.o"].map(String::from));
    run("objcopy", hide)?;
    run("ar", ["rcsD", "host.a", "host.o"].map(String::from).into())?;
    let path = folder.join("host.a");
    fs::read(&path).cannot("read", &path)
}

/// For each object, the symbols that it must keep local. Those are the host stubs of the kernels and
/// `__device__` functions that another source defines too. Any other symbol with two definitions is an error.
fn shared_device_code<'a>(objects: &[(&str, &'a HostObject)]) -> Result<Vec<Vec<&'a str>>> {
    // For each symbol, the indices of all objects that define it, and of those where it is real host code.
    let mut definers = HashMap::<&str, Vec<usize>>::new();
    let mut on_host = definers.clone();
    let mut wanted = HashSet::<&str>::new();
    for (index, (_, object)) in objects.iter().enumerate() {
        for symbol in &object.symbols {
            if symbol.is_undefined() {
                wanted.insert(&symbol.name);
            } else if symbol.is_strong() {
                definers.entry(&symbol.name).or_default().push(index);
                if !symbol.is_stand_in && !object.is_kernel_stub(&symbol.name) {
                    on_host.entry(&symbol.name).or_default().push(index);
                }
            }
        }
    }
    let mut private = vec![Vec::new(); objects.len()];
    for (index, (_, object)) in objects.iter().enumerate() {
        for symbol in object.symbols.iter().filter(|it| it.is_strong()) {
            let name = symbol.name.as_str();
            let (all, hosts) = (&definers[name], on_host.get(name).map_or(&[][..], |it| it));
            if all.len() == 1 {
                continue;
            }
            // If a third source uses the symbol, exactly one definition must stay global.
            if hosts.len() > 1 || (hosts.is_empty() && wanted.contains(name)) {
                let message = format!(
                    "the host code of {} defines `{}`, and one program can have it only once; make it `static`, \
                     or set `host-code = false` for all but one of those areas",
                    words::list(all.iter().map(|&it| objects[it].0)),
                    demangle::readable(name)
                );
                return Err(Error::new(ErrorKind::Compile, message));
            }
            if !hosts.contains(&index) {
                private[index].push(name);
            }
        }
    }
    Ok(private)
}

/// Fails if an object calls a function of the Runtime API that the layer lacks. Left to the final
/// link, such a call could reach another library's cudart.
fn check_runtime_calls(
    context: &Context,
    objects: &[(&str, &HostObject)],
    joined: &Path,
) -> Result<()> {
    let mut lines = Vec::new();
    for missing in symbols(context.host_toolkit, joined)?
        .iter()
        .filter(|it| it.is_undefined())
    {
        let rest = missing.name.trim_start_matches('_').strip_prefix("cuda");
        if rest.is_some_and(|it| it.starts_with(|it: char| it.is_ascii_uppercase())) {
            let calls =
                |it: &&(_, &HostObject)| it.1.symbols.iter().any(|it| it.name == missing.name);
            let name = ["_ptsz", "_ptds"]
                .iter()
                .fold(&*missing.name, |name, it| name.trim_end_matches(it));
            lines.extend(
                objects
                    .iter()
                    .filter(calls)
                    .map(|it| format!("  {} calls `{name}`\n", it.0)),
            );
        }
    }
    if lines.is_empty() {
        return Ok(());
    }
    let message = format!(
        "host code calls functions of the CUDA Runtime API that cudakit does not provide:\n{}\
         Make those calls from Rust, through cudakit or cudarc. docs/host-code.md lists the functions \
         that it does provide.",
        lines.concat()
    );
    Err(Error::new(ErrorKind::Compile, message))
}

/// Fails if the host compiler makes code for another processor than the target's.
fn check_compiler(context: &Context) -> Result<()> {
    let (compiler, triple) = (&context.host_toolkit.host.path, &context.project.triple);
    let machine = output(Command::new(compiler).arg("-dumpmachine"))?;
    if machine.split('-').next() == triple.split('-').next() {
        return Ok(());
    }
    let message = format!(
        "{} makes code for {}, and host code is wanted for {triple}",
        compiler.display(),
        machine.trim()
    );
    Err(Error::new(ErrorKind::Toolkit, message))
}

/// The layer's object, cached by its preprocessed text.
fn compile_layer(context: &Context, folder: &Path) -> Result<Vec<u8>> {
    for (name, text) in layer::FILES {
        write(folder, name, text.as_bytes())?;
    }
    let nvcc = |arguments: &[&str]| {
        let mut command = context.host_toolkit.command();
        command.args(["-x", "c++", "-std=c++17", "-O2", "layer.cpp"]);
        command.args(object_flags(context.host_toolkit));
        output(
            command
                .args(arguments)
                .current_dir(folder)
                .env("TMPDIR", folder),
        )
    };
    let key = Key::new(
        "layer",
        (
            context.host_toolkit.identity,
            nvcc(&["-E", "-Xcompiler", "-P"])?,
        ),
    );
    if let Some(Bytes(object)) = context.cache.get(&key) {
        return Ok(object);
    }
    nvcc(&["-c", "-o", "layer.o"])?;
    let path = folder.join("layer.o");
    let object = Bytes(fs::read(&path).cannot("read", &path)?);
    context.cache.put(&key, &object);
    Ok(object.0)
}

fn write(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    fs::write(folder.join(name), bytes).cannot("write", folder.join(name))
}
