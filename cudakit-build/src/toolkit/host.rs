//! The C++ compiler that nvcc preprocesses with.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use super::{Finder, ToolkitError};
use crate::{
    cache::{Digest, Key},
    env::Env,
};

#[derive(Debug)]
pub(crate) struct Host {
    pub path: PathBuf,
    pub(super) identity: Digest,
    /// Whether nvcc has to be told. Otherwise it is nvcc's own choice, which we only retrace.
    is_ours: bool,
    /// What MSVC needs in order to run outside a developer prompt.
    variables: Vec<(OsString, OsString)>,
}

impl Host {
    pub(super) fn find(finder: &Finder, nvcc: &Path) -> Result<Self, ToolkitError> {
        let env = finder.env;
        let in_flags = ["NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS"]
            .iter()
            .find_map(|name| named_in_flags(&env.var(name)?));
        // nvcc's own flags are left to it. A relative path is resolved here, since nvcc does not
        // always run in the package's folder.
        let named = env
            .path("NVCC_CCBIN")
            .or(finder.config.host_compiler.clone());
        let is_ours = in_flags.is_none() && named.is_some();
        let default = if cfg!(windows) { "cl" } else { "gcc" };
        let name = in_flags.or(named).unwrap_or(default.into());

        let path = if name.components().count() > 1 {
            let path = finder.root.join(&name);
            match path.is_dir() {
                true => env.find_program(default, &[path]),
                false => env.is_file(&path).then_some(path),
            }
        } else {
            // nvcc puts its own folder first.
            let mut folders = env.folders("PATH");
            folders.splice(..0, nvcc.parent().map(Path::to_owned));
            env.find_program(&name.to_string_lossy(), &folders)
        };
        let (path, is_ours, variables) = match path {
            Some(path) => (path, is_ours, Vec::new()),
            None => match installed_msvc().filter(|_| name == Path::new("cl")) {
                Some(tool) => (
                    tool.path().into(),
                    true,
                    tool.get_envs()
                        .map(|(name, value)| (name.into(), value.into()))
                        .collect(),
                ),
                None => {
                    return Err(ToolkitError::NoHostCompiler(format!(
                        "`{}`",
                        name.display()
                    )));
                }
            },
        };
        Ok(Self {
            identity: identity(finder, &path),
            path,
            is_ours,
            variables,
        })
    }

    /// Whether it takes MSVC's options, not GCC's.
    pub fn is_msvc(&self) -> bool {
        self.path
            .file_stem()
            .is_some_and(|it| it.eq_ignore_ascii_case("cl"))
    }

    pub(super) fn nvcc_command(&self, nvcc: &Path) -> Command {
        let mut command = Command::new(nvcc);
        if self.is_ours {
            command
                .env("NVCC_CCBIN", &self.path)
                .arg("-ccbin")
                .arg(&self.path);
        }
        // Messages are parsed, so they must not be translated.
        command
            .envs(self.variables.iter().cloned())
            .env("LC_ALL", "C")
            .env("VSLANG", "1033");
        command
    }
}

fn installed_msvc() -> Option<cc::Tool> {
    let host = Env::untracked("HOST").and_then(|host| host.into_string().ok());
    cc::windows_registry::find_tool(host.as_deref().unwrap_or(std::env::consts::ARCH), "cl.exe")
}

/// The compiler of the last `-ccbin` in `flags`.
fn named_in_flags(flags: &str) -> Option<PathBuf> {
    let (_, rest) = flags
        .rsplit_once("-ccbin")
        .or(flags.rsplit_once("--compiler-bindir"))?;
    let name = rest
        .trim_start_matches(['=', ' '])
        .split_whitespace()
        .next()?;
    Some(name.trim_matches('"').into())
}

/// Covers the compiler's driver and, for GCC, the program behind it that does the work.
fn identity(finder: &Finder, path: &Path) -> Digest {
    let Finder {
        env, cache, files, ..
    } = finder;
    let driver = files.tool_state(path, cache);
    let real = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
    // One program, such as ccache, can stand for several compilers, by the name that it is run as.
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let key = Key::new("host")
        .with(name)
        .with(real.as_os_str().as_encoded_bytes())
        .with(driver)
        .with_all(
            ["GCC_EXEC_PREFIX", "COMPILER_PATH"].map(|name| env.var(name).unwrap_or_default()),
        )
        .finish();
    let remembered = cache.get(key).map(|[worker]| worker);
    let worker = remembered
        .filter(|it| it.is_empty() || Path::new(it).is_file())
        .unwrap_or_else(|| {
            let output = Command::new(path).arg("-print-prog-name=cc1plus").output();
            // One that was killed, or could not start, is asked again by the next build.
            let has_ended = output.as_ref().is_ok_and(|it| it.status.code().is_some());
            let answer = output.map(|it| String::from_utf8_lossy(&it.stdout).trim().to_owned());
            let worker = answer
                .ok()
                .filter(|it| Path::new(it).is_absolute())
                .unwrap_or_default();
            if has_ended {
                cache.put(key, &[&worker]);
            }
            worker
        });
    let worker = Path::new(&worker);
    // A package manager keeps the old timestamps of its files, but renaming them into place
    // changes their folder's.
    worker.parent().inspect(|folder| env.watch(folder));
    Key::new("host")
        .with(name)
        .with(driver)
        .with(files.tool_state(worker, cache))
        .finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn condas_flags_name_the_compiler() {
        for flags in [" -ccbin=/env/bin/c++ -O3", "-w -ccbin /env/bin/c++"] {
            assert_eq!(named_in_flags(flags), Some("/env/bin/c++".into()));
        }
        assert_eq!(named_in_flags("-O3"), None);
    }
}
