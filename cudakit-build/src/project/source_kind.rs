//! What kind of source an area has, and the settings that only that kind takes.

use std::{collections::BTreeMap, path::Path};

use cudakit_core::{bundle::Language, message::error_messages, target::Arch};

use super::{PathMap, ProjectError, base, locate, read_ptx, sources::Glob};
use crate::{
    config::{AreaConfig, Location, RustConfig, Source, is_ptx},
    error::{Error, ErrorKind, IoContext, Result},
    support::{
        env::Env,
        limits::{MAX_CUDA_TEXT, MAX_INPUT},
    },
};

/// Where an area's PTX comes from. Its paths are portable.
#[derive(Debug)]
pub(crate) enum SourceKind {
    /// One file of CUDA C++.
    Cuda,
    /// Files of PTX, by their targets.
    Ptx(BTreeMap<Arch, String>),
    Crate(Crate),
    Command(PtxCommand),
}

/// How much of a C++ source is compiled for the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum HostPart {
    None,
    /// The host half of CUDA C++.
    Half,
    /// All of a plain C++ file.
    Whole,
}

/// Whether `path` is a plain C++ file, where host code is compiled. Elsewhere it counts as CUDA C++.
pub(super) fn is_plain_cpp(path: impl AsRef<Path>) -> bool {
    let extension = path.as_ref().extension();
    extension.is_some_and(|it| ["cpp", "cc", "cxx"].iter().any(|known| it == *known))
}

/// A library of Rust kernels.
#[derive(Debug, Hash)]
pub(crate) struct Crate {
    pub features: Vec<String>,
    pub rustflags: Vec<String>,
    /// Files that it reads without Cargo's knowing.
    pub inputs: Vec<String>,
    /// Whether `cargo package` left it out, as it does every package inside another.
    pub is_left_out: bool,
}

/// A command that makes PTX.
#[derive(Debug)]
pub(crate) struct PtxCommand {
    /// The program, then its arguments.
    pub arguments: Vec<String>,
    pub directory: String,
    pub inputs: Vec<String>,
    pub output: Option<String>,
}

#[derive(Debug)]
enum SourceError {
    Inapplicable {
        key: &'static str,
        needs: &'static str,
    },
    Sources,
    SameTarget(Arch, String, String),
    Incomplete,
    NoInput(String),
    Unstable,
}

error_messages!(SourceError {
    Self::Inapplicable { key, needs } => "has `{key}`, which applies only beside {needs}",
    Self::Sources => "needs one `source`, or several `.ptx` files; `#include` other C++ files from the first",
    Self::SameTarget(arch, first, second) =>
        "has two files for {arch}, {first} and {second}; make one an area of its own",
    Self::Incomplete => "needs a program in `command`, and in `inputs` the files that it reads",
    Self::NoInput(glob) => "has the input `{glob}`, which matches no file",
    Self::Unstable =>
        "is a Rust crate, and compiling Rust for the GPU needs unstable features of rustc. \
         Choose one of these in cudakit.toml:\n    \
         [rust]\n    \
         toolchain = \"nightly\"  # a nightly that rustup has; a dated one is best\n    \
         bootstrap = true       # or the build's own rustc, with RUSTC_BOOTSTRAP for the kernels alone",
});

impl SourceKind {
    /// Also returns the file that stands for the area.
    pub(super) fn resolve(
        name: &str,
        area: &AreaConfig,
        rust: &RustConfig,
        path_map: &mut PathMap,
        env: &Env,
    ) -> Result<(Self, String)> {
        let fail = |error: SourceError| {
            Error::new(ErrorKind::Config, format!("the area `{name}` {error}"))
        };
        let source = area
            .source
            .as_ref()
            .expect("`find_areas` gives each area a source");
        check_keys(area, source).map_err(fail)?;
        let output = area
            .output
            .as_ref()
            .map(|it| locate(it, path_map, env))
            .transpose()?;
        let mut inputs = Vec::new();
        for pattern in &area.inputs {
            let files = matching(pattern, path_map, env)?;
            if files.is_empty() {
                return Err(fail(SourceError::NoInput(
                    pattern.path.display().to_string(),
                )));
            }
            inputs.extend(
                files
                    .into_iter()
                    .filter(|it| !is_output(it, output.as_deref())),
            );
        }
        for path in inputs.iter().map(|it| path_map.real(it)) {
            let size = path.metadata().map_or(0, |it| it.len());
            MAX_INPUT.check(size).cannot("read", &path)?;
        }
        let existing = |file: String, path_map: &PathMap| -> Result<String> {
            let (name, path) = (name.into(), path_map.real(&file));
            match env.is_file(&path) {
                true => Ok(file),
                false => Err(ProjectError::MissingSource { name, path }.into()),
            }
        };

        match source {
            Source::Files(locations) => {
                let mut tiers = BTreeMap::new();
                for location in locations {
                    let file = existing(locate(location, path_map, env)?, path_map)?;
                    match (is_ptx(&file), locations.len()) {
                        (false, 1) => {
                            let path = path_map.real(&file);
                            MAX_CUDA_TEXT.check_file(&path).cannot("read", &path)?;
                            return Ok((Self::Cuda, file));
                        }
                        (false, _) => return Err(fail(SourceError::Sources)),
                        (true, _) => {}
                    }
                    let (_, target, _) = read_ptx(&path_map.real(&file), &file)?;
                    if let Some(first) = tiers.insert(target, file.clone()).filter(|it| *it != file)
                    {
                        return Err(fail(SourceError::SameTarget(target, first, file)));
                    }
                }
                let lowest = tiers.values().next().cloned();
                Ok((
                    Self::Ptx(tiers),
                    lowest.ok_or_else(|| fail(SourceError::Sources))?,
                ))
            }
            Source::Crate(folder) => {
                if rust.toolchain.is_none() && rust.bootstrap != Some(true) {
                    return Err(fail(SourceError::Unstable));
                }
                let mut manifest = folder.clone();
                if !manifest.path.ends_with("Cargo.toml") {
                    manifest.path.push("Cargo.toml");
                }
                let manifest = locate(&manifest, path_map, env)?;
                let is_left_out = !env.is_file(&path_map.real(&manifest))
                    && path_map.root().join("Cargo.toml.orig").is_file();
                let settings = Crate {
                    features: area.features.clone(),
                    rustflags: area.rustflags.clone(),
                    inputs,
                    is_left_out,
                };
                let manifest = if is_left_out {
                    manifest
                } else {
                    existing(manifest, path_map)?
                };
                Ok((Self::Crate(settings), manifest))
            }
            Source::Command(arguments) => {
                let first = inputs.first().filter(|_| !arguments.is_empty()).cloned();
                let first = first.ok_or_else(|| fail(SourceError::Incomplete))?;
                let directory = area.directory.clone().unwrap_or(Location::literal("."));
                let directory = locate(&directory, path_map, env)?;
                // A script of the project's is an input like any other.
                let program = Path::new(&arguments[0]);
                if program.is_relative() && arguments[0].contains(std::path::is_separator) {
                    inputs.push(path_map.adopt(&path_map.real(&directory).join(program)));
                }
                let command = PtxCommand {
                    arguments: arguments.clone(),
                    directory,
                    inputs,
                    output,
                };
                Ok((Self::Command(command), first))
            }
        }
    }

    pub fn language(&self) -> Language {
        match self {
            Self::Cuda => Language::Cuda,
            Self::Crate(_) => Language::Rust,
            Self::Ptx(_) | Self::Command(_) => Language::Ptx,
        }
    }

    /// The settings of this kind of source that shape the artifacts, by their keys.
    pub(super) fn settings(&self, source: &str) -> Vec<(&'static str, Vec<String>)> {
        match self {
            Self::Cuda => Vec::new(),
            Self::Ptx(files) => vec![("source", files.values().cloned().collect())],
            Self::Crate(it) => vec![
                ("crate", vec![source.into()]),
                ("features", it.features.clone()),
                ("rustflags", it.rustflags.clone()),
                ("inputs", it.inputs.clone()),
            ],
            Self::Command(it) => vec![
                ("command", it.arguments.clone()),
                ("directory", vec![it.directory.clone()]),
                ("inputs", it.inputs.clone()),
                ("output", it.output.iter().cloned().collect()),
            ],
        }
    }
}

impl PtxCommand {
    /// Whether an argument has `placeholder` in it.
    pub fn mentions(&self, placeholder: &str) -> bool {
        self.arguments[1..]
            .iter()
            .any(|it| it.contains(placeholder))
    }

    /// Whether the result can depend on the architecture.
    pub fn is_per_arch(&self) -> bool {
        let mut texts = self.arguments[1..].iter().chain(&self.output);
        texts.any(|it| it.contains("{arch}") || it.contains("{sm}"))
    }

    /// `text` with `sm_90a` for `{arch}`, and `90a` for `{sm}`.
    pub fn expand(text: &str, arch: Arch) -> String {
        let arch = arch.to_string();
        text.replace("{arch}", &arch)
            .replace("{sm}", arch.trim_start_matches("sm_"))
    }
}

fn check_keys(area: &AreaConfig, source: &Source) -> std::result::Result<(), SourceError> {
    const CRATE: &str = "`crate`";
    const COMMAND: &str = "`command`";
    const EITHER: &str = "`command` or `crate`";
    const CPP: &str = "a C++ `source`";

    let is_crate = matches!(source, Source::Crate(_));
    let is_command = matches!(source, Source::Command(_));
    let is_cuda =
        matches!(source, Source::Files(files) if !files.iter().all(|it| is_ptx(&it.path)));
    let common = &area.common;
    let has_inputs = is_crate || is_command;
    let keys = [
        ("features", area.features.is_empty() || is_crate, CRATE),
        ("rustflags", area.rustflags.is_empty() || is_crate, CRATE),
        ("inputs", area.inputs.is_empty() || has_inputs, EITHER),
        ("output", area.output.is_none() || is_command, COMMAND),
        ("directory", area.directory.is_none() || is_command, COMMAND),
        ("defines", common.options.defines.is_empty() || is_cuda, CPP),
        ("host-code", common.host_code != Some(true) || is_cuda, CPP),
        ("include", common.include.is_empty() || is_cuda, CPP),
        ("headers", common.headers.is_empty() || is_cuda, CPP),
        (
            "contracts",
            area.annotations.contracts.is_empty() || is_cuda,
            CPP,
        ),
        (
            "export",
            area.annotations.exports.is_empty() || is_cuda,
            CPP,
        ),
    ];
    match keys.into_iter().find(|(_, is_fine, _)| !is_fine) {
        Some((key, _, needs)) => Err(SourceError::Inapplicable { key, needs }),
        None => Ok(()),
    }
}

/// The files that a pattern matches, or that lie below the folder that it names.
fn matching(pattern: &Location, path_map: &mut PathMap, env: &Env) -> Result<Vec<String>> {
    let base = base(path_map.root(), pattern, env)?;
    let path = match base.join(&pattern.path).is_dir() {
        true => pattern.path.join("**/*"),
        false => pattern.path.clone(),
    };
    let files = Glob::new(&base, &path)?.find(env)?.into_iter();
    let portable = |(_, path)| {
        let variable = pattern.variable.clone();
        locate(&Location { variable, path }, path_map, env)
    };
    files.map(portable).collect()
}

/// Whether `file` is the command's `output`, for any architecture.
fn is_output(file: &str, output: Option<&str>) -> bool {
    let Some(output) = output else {
        return false;
    };
    // An architecture starts where the first placeholder does, and is as long as `sm_100f` at most.
    let start = output.find('{').unwrap_or_default();
    let mut archs = (2..=7).filter_map(|len| file.get(start..start + len)?.parse().ok());
    file == output || archs.any(|arch| PtxCommand::expand(output, arch) == file)
}

#[cfg(test)]
mod tests {
    use super::is_output;

    #[test]
    fn an_input_beside_a_commands_output_is_not_taken_for_it() {
        for output in ["ptx/{sm}.ptx", "ptx/{arch}.ptx"] {
            let own = output.replace("{sm}", "100f").replace("{arch}", "sm_100f");
            assert!(is_output(&own, Some(output)));
            assert!(!is_output("ptx/source.ptx", Some(output)));
        }
    }
}
