//! The flags with which clang reads a source as nvcc does.
//!
//! nvcc is asked what it would pass to the host's preprocessor. That covers each way to give it a folder
//! or a define: its long and short options, `-Xcompiler`, its variables, and its own `nvcc.profile`.

use std::{fs, path::Path, process::Command};

use cudakit_core::target::{Arch, ArchVariant, PtxTier};

use crate::{
    cache::Cache,
    error::{Error, ErrorKind, IoContext, Result},
    project::{Area, HostPart},
    toolkit::{DryRun, Toolkit},
};

/// The preprocessor's options that clang shares, and whose value may be the next word.
const WITH_VALUE: [&str; 8] = [
    "-I",
    "-D",
    "-U",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-include",
    "-imacros",
];

/// Other options that change what a source means, and that clang shares.
const SWITCHES: [&str; 6] = [
    "-fno-exceptions",
    "-fno-rtti",
    "-fsigned-char",
    "-funsigned-char",
    "-fshort-enums",
    "-fms-extensions",
];

/// What clang provides itself, and the macros that would have headers use builtins that only nvcc has.
const LEFT_OUT: [&str; 8] = [
    "cuda_runtime.h",
    "CUDA_DOUBLE_MATH_FUNCTIONS",
    "__CUDACC__",
    "__CUDA_ARCH__",
    "__CUDA_ARCH_LIST__",
    "__CUDACC_DEVICE_ATOMIC_BUILTINS__",
    "__NVCC__",
    "__NVCC_DIAG_PRAGMA_SUPPORT__",
];

/// The flags for the source of `area`. Relative paths start in the package's folder.
pub(super) fn flags(area: &Area, arch: Arch, toolkit: &Toolkit) -> Result<Vec<String>> {
    let options = area.options(arch);
    let dry_run = ask_nvcc(area, arch, &options.flags, toolkit)?;
    let mut flags = match area.host {
        HostPart::Whole => vec!["-xc++".into()],
        _ => cuda_mode(arch, &dry_run, toolkit),
    };
    let folders = area.include.iter().map(|it| area.path_map.spelled(it));
    flags.extend(folders.map(|folder| format!("-I{folder}")));
    let mut steps = dry_run.steps().iter();
    let preprocessor = steps.find(|words| words.iter().any(|it| it == "-E"));
    flags.extend(shared_with_clang(preprocessor.map_or(&[], Vec::as_slice)));
    let defines = options.defines.iter();
    flags.extend(defines.map(|(name, value)| format!("-D{name}={value}")));
    Ok(flags)
}

/// The flag for a last include folder, with an empty header in place of one of cuRAND's. clang includes that
/// header before every CUDA source, and where a toolkit lacks it, stops instantiating templates. The folder is
/// in the cache, since `cargo clean` must not break the editor.
pub(super) fn curand_stand_in(cache: &Cache) -> Result<String> {
    let folder = cache.headers().join("clangd");
    let header = folder.join("curand_mtgp32_kernel.h");
    if !header.is_file() {
        let written = fs::create_dir_all(&folder).and_then(|()| fs::write(&header, ""));
        written.cannot("write", &header)?;
    }
    Ok(format!("-idirafter{}", folder.display()))
}

/// The flag that has clang use the C++ library of nvcc's host compiler. By itself, clang takes that of the
/// newest GCC on the machine, whose headers may be missing or too new for the toolkit.
pub(super) fn standard_library(toolkit: &Toolkit) -> Option<String> {
    let gcc = toolkit.host.is_gcc.then_some(&toolkit.host.path)?;
    let output = Command::new(gcc).arg("-print-libgcc-file-name").output();
    let library = String::from_utf8(output.ok()?.stdout).ok()?;
    let folder = Path::new(library.trim())
        .parent()
        .filter(|it| it.is_absolute())?;
    Some(format!("--gcc-install-dir={}", folder.display()))
}

fn ask_nvcc(area: &Area, arch: Arch, flags: &[String], toolkit: &Toolkit) -> Result<DryRun> {
    let (tier, is_cuda) = (PtxTier::new(arch), area.host != HostPart::Whole);
    let mut nvcc = toolkit.command();
    nvcc.current_dir(area.path_map.root())
        .args(["-E", "-gencode", &format!("arch={tier},code={tier}")])
        .args(flags.iter().map(|it| area.path_map.spelled(it)))
        // A dry run does not open its source.
        .args(["-x", if is_cuda { "cu" } else { "c++" }, "source"]);
    let output = DryRun::command_for(&nvcc).output();
    let output = output.cannot("start", &toolkit.nvcc)?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() {
        return Ok(DryRun::parse(&said));
    }
    let complaint = Vec::from_iter(said.lines().filter(|it| !it.starts_with("#$ ")));
    let message = format!(
        "nvcc refuses the settings of the area `{}`; see its `flags` in cudakit.toml:\n{}",
        area.name,
        complaint.join("\n")
    );
    Err(Error::new(ErrorKind::Config, message))
}

/// The flags that have clang read the device's side of a source, in which host code is checked too.
fn cuda_mode(arch: Arch, dry_run: &DryRun, toolkit: &Toolkit) -> Vec<String> {
    // clang has no `f` targets. nvcc's macros for the family are among the other flags.
    let arch = match arch.variant() {
        ArchVariant::Family => arch.with_variant(ArchVariant::Base),
        _ => arch,
    };
    let mut flags = vec![
        "-xcuda".into(),
        "--cuda-device-only".into(),
        format!("--cuda-gpu-arch={arch}"),
        // Nothing is compiled, so it does not matter whether clang knows this release of CUDA.
        "-nocudalib".into(),
        "--no-cuda-version-check".into(),
        "-Wno-unknown-cuda-version".into(),
        // Unless it is told a release that it knows, clang takes `<<<>>>` for a call from before CUDA 9.2.
        "-Xclang".into(),
        "-target-sdk-version=12.0".into(),
    ];
    // clang wants `bin` beside `include`. In conda's layout, only nvcc's `TOP` has both.
    let root = toolkit.spelled_root();
    let roots = [Some(root.as_str()), dry_run.variable("TOP")];
    let has_headers = |it: &&str| Path::new(it).join("include/cuda.h").is_file();
    let root = roots.into_iter().flatten().find(has_headers);
    flags.extend(root.map(|it| format!("--cuda-path={it}")));
    flags
}

/// Those of the preprocessor's `words` that clang should get, with each option joined to its value.
fn shared_with_clang(words: &[String]) -> Vec<String> {
    let (mut words, mut flags) = (words.iter(), Vec::new());
    while let Some(word) = words.next() {
        if let Some(option) = WITH_VALUE.iter().find(|it| word.starts_with(*it)) {
            let value = match &word[option.len()..] {
                "" => words.next().map_or("", String::as_str),
                joined => joined,
            };
            let name = value.split('=').next().unwrap_or_default();
            if !name.is_empty() && !LEFT_OUT.contains(&name) {
                flags.push(format!("{option}{value}"));
            }
        } else if word.starts_with("-std=") || SWITCHES.contains(&word.as_str()) {
            flags.push(word.clone());
        }
    }
    flags
}

#[cfg(test)]
mod tests {
    #[test]
    fn clang_gets_folders_and_defines_but_not_nvccs_identity() {
        let words = "gcc -std=c++20 -D__CUDA_ARCH__=900 -E -x c++ -D__NVCC__ -Wall -fno-rtti -I/a \
                     -isystem /b -D A=-I -D__CUDACC_VER_MAJOR__=13 -include cuda_runtime.h \
                     -include x.h -m64 source -I";
        let words = Vec::from_iter(words.split(' ').map(String::from));
        assert_eq!(
            super::shared_with_clang(&words).join(" "),
            "-std=c++20 -fno-rtti -I/a -isystem/b -DA=-I -D__CUDACC_VER_MAJOR__=13 -includex.h"
        );
    }
}
