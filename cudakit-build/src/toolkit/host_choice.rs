//! How to start one nvcc, and which host compiler to give it.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{Finder, ToolkitError};
use crate::support::env::Env;

const PREPENDED: &str = "NVCC_PREPEND_FLAGS";
const APPENDED: &str = "NVCC_APPEND_FLAGS";

/// The host compiler that nvcc runs unless told otherwise.
pub(super) const DEFAULT_HOST: &str = if cfg!(windows) { "cl" } else { "gcc" };

/// The host compiler that the settings and nvcc's variables lead to.
#[derive(Debug, Clone)]
pub(super) struct HostChoice {
    /// `None` if nothing names one and the default is not on `PATH`. A wrapper may still know one.
    pub host: Option<PathBuf>,
    /// Whether nvcc has to be given `-ccbin`. Otherwise it is nvcc's own choice, which we only retrace.
    is_ours: bool,
    /// What to set for nvcc and for the host compiler.
    variables: Vec<(OsString, OsString)>,
}

impl HostChoice {
    /// `bin` is nvcc's folder, which nvcc searches before `PATH`.
    ///
    /// `toolkit.host-compiler` ranks as `-ccbin` on nvcc's command line does: above
    /// `NVCC_PREPEND_FLAGS` and below `NVCC_APPEND_FLAGS`.
    pub fn new(finder: &Finder, bin: Option<&Path>) -> Result<Self, ToolkitError> {
        let env = finder.env;
        let [(prepended, other_flags), (appended, _)] =
            [PREPENDED, APPENDED].map(|name| take_compiler(&env.var(name).unwrap_or_default()));
        let setting = &finder.config.host_compiler;
        let overrules_prepended = prepended.is_some() && setting.is_some();
        let in_flags = appended.or(prepended.filter(|_| !overrules_prepended));
        // nvcc's own flags are left to it. A relative path is resolved here, since nvcc does not
        // always run in the package's folder.
        let named = env.path("NVCC_CCBIN").or(setting.clone());
        let is_ours = in_flags.is_none() && named.is_some();
        let name = in_flags.or(named);

        let mut host_choice = Self {
            host: locate(finder, name.as_deref(), bin),
            is_ours,
            // nvcc would warn of a second `-ccbin` in every run.
            variables: Vec::from_iter(
                overrules_prepended.then(|| (PREPENDED.into(), other_flags.into())),
            ),
        };
        let wants_msvc = name.as_deref().unwrap_or(DEFAULT_HOST.as_ref()) == Path::new("cl");
        if host_choice.host.is_none()
            && wants_msvc
            && let Some(tool) = installed_msvc()
        {
            // MSVC needs these in order to run outside a developer prompt.
            let variables = tool.get_envs().map(|it| (it.0.into(), it.1.into()));
            host_choice.variables.extend(variables);
            (host_choice.host, host_choice.is_ours) = (Some(tool.path().into()), true);
        }
        match (&host_choice.host, name) {
            (None, Some(name)) => Err(ToolkitError::NoHostCompiler(name)),
            _ => Ok(host_choice),
        }
    }

    /// The compiler called `name`, whatever nvcc's variables say. `None` if there is none.
    pub fn forced(finder: &Finder, name: &Path) -> Option<Self> {
        let others = |variable: &'static str| {
            let flags = take_compiler(&finder.env.var(variable)?).1;
            Some((variable.into(), flags.into()))
        };
        Some(Self {
            host: Some(locate(finder, Some(name), None)?),
            is_ours: true,
            variables: [PREPENDED, APPENDED]
                .into_iter()
                .filter_map(others)
                .collect(),
        })
    }

    /// `nvcc`, with its host compiler chosen.
    pub fn nvcc_command(&self, nvcc: &Path) -> Command {
        let mut command = self.command(nvcc);
        if let Some(host) = self.host.as_ref().filter(|_| self.is_ours) {
            command.env("NVCC_CCBIN", host).arg("-ccbin").arg(host);
        }
        command
    }

    /// One of the compilers, with the variables that it needs.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        // Messages are parsed, so they must not be translated.
        command
            .envs(self.variables.iter().cloned())
            .env("LC_ALL", "C")
            .env("VSLANG", "1033")
            .stdin(Stdio::null());
        command
    }
}

/// The program that `name` stands for: a name on `PATH`, a path, or a folder with the default.
fn locate(finder: &Finder, name: Option<&Path>, bin: Option<&Path>) -> Option<PathBuf> {
    let (env, name) = (finder.env, name.unwrap_or(DEFAULT_HOST.as_ref()));
    if name.components().count() > 1 {
        let path = finder.root.join(name);
        return match path.is_dir() {
            true => env.find_program(DEFAULT_HOST, &[path]),
            false => env.is_file(&path).then_some(path),
        };
    }
    let mut folders = env.folders("PATH");
    folders.splice(..0, bin.map(Path::to_owned));
    env.find_program(&name.to_string_lossy(), &folders)
}

fn installed_msvc() -> Option<cc::Tool> {
    let host = Env::untracked("HOST").and_then(|host| host.into_string().ok());
    cc::windows_registry::find_tool(host.as_deref().unwrap_or(std::env::consts::ARCH), "cl.exe")
}

/// Splits `flags` into the compiler of their last `-ccbin`, and the flags that name none.
fn take_compiler(flags: &str) -> (Option<PathBuf>, String) {
    let (mut compiler, mut others) = (None, Vec::new());
    let mut words = flags.split_whitespace();
    while let Some(word) = words.next() {
        let (option, value) = word.split_once('=').unzip();
        match option.unwrap_or(word) {
            "-ccbin" | "--compiler-bindir" => compiler = value.or_else(|| words.next()),
            _ => others.push(word),
        }
    }
    let compiler = compiler.map(|it| it.trim_matches('"').into());
    (compiler, others.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_compiler_in_the_flags_counts_however_it_is_spelled() {
        for flags in [
            " -ccbin=/env/bin/c++ -w",
            "-w -ccbin /env/bin/c++",
            "-ccbin=gcc -w --compiler-bindir /env/bin/c++",
            "--compiler-bindir=/env/bin/c++ -w",
        ] {
            let expected = (Some("/env/bin/c++".into()), "-w".into());
            assert_eq!(take_compiler(flags), expected, "{flags}");
        }
        assert_eq!(take_compiler("-I/a-ccbin"), (None, "-I/a-ccbin".into()));
    }
}
