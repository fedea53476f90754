//! The C++ compiler that nvcc preprocesses with.

use std::path::{Path, PathBuf};

use super::{Finder, HostChoice, wrapper};
use crate::cache::{Digest, Key};

#[derive(Debug, Clone)]
pub(crate) struct Host {
    pub path: PathBuf,
    pub is_gcc: bool,
    /// Covers the compiler's content and, behind a wrapper, what the wrapper makes it do.
    pub(super) identity: Digest,
}

impl Host {
    /// Identifies the compiler at `path`. A plain one is asked once, and a wrapper in every build.
    pub(super) fn identify(finder: &Finder, choice: &HostChoice, path: &Path) -> Self {
        let Finder {
            env, cache, files, ..
        } = finder;
        // One program, such as ccache, can stand for several compilers, by the name that it is run as.
        let program = (path.file_name(), files.tool_state(path, cache));
        let real = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let variables = ["GCC_EXEC_PREFIX", "COMPILER_PATH"].map(|name| env.var(name));
        let key = Key::<PathBuf>::new("host", (program, real.as_os_str(), variables));

        let mut worker = cache.get(&key).filter(|it| it.is_file());
        let mut behind_wrapper = None;
        if worker.is_none() && !is_msvc(path) {
            files.wait_for_clock();
            let verbose = VerboseOutput::ask(finder, choice, path);
            worker = verbose.worker().map(Into::into);
            match (verbose.driver(), verbose.worker()) {
                (Some(real), Some(worker)) if !wrapper::stands_before(path, real) => {
                    cache.put(&key, &worker.into());
                }
                (real, _) => {
                    wrapper::watch(finder, path);
                    let real = real.filter(|it| it.is_absolute() && env.is_file(it));
                    let said = verbose.0.replace(&*finder.root.to_string_lossy(), "");
                    behind_wrapper = Some((real.map(|it| files.tool_state(it, cache)), said));
                }
            }
        }
        if let Some(worker) = &worker {
            // A package manager keeps the old timestamps of its files, but renaming them into place
            // changes their folder's. Only GCC's is sure to be small.
            match worker.parent().filter(|_| worker.ends_with("cc1plus")) {
                Some(folder) => env.watch(folder),
                None => env.watch(worker),
            }
        }
        let is_gcc = worker.as_ref().is_some_and(|it| it.ends_with("cc1plus"));
        let worker = worker.map(|it| files.tool_state(&it, cache));
        Self {
            path: path.into(),
            is_gcc,
            identity: Digest::of_value((program, behind_wrapper, worker)),
        }
    }

    /// Whether it takes MSVC's options, not GCC's.
    pub fn is_msvc(&self) -> bool {
        is_msvc(&self.path)
    }
}

fn is_msvc(path: &Path) -> bool {
    path.file_stem()
        .is_some_and(|it| it.eq_ignore_ascii_case("cl"))
}

/// What GCC or Clang says with `-v`: its version, the command that it runs, and its include search.
struct VerboseOutput(String);

impl VerboseOutput {
    fn ask(finder: &Finder, choice: &HostChoice, path: &Path) -> Self {
        let mut command = choice.command(path);
        command.args(["-v", "-E", "-x", "c++", "-"]);
        let said = command.current_dir(finder.root).output();
        let said = said.map(|it| it.stderr).unwrap_or_default();
        Self(String::from_utf8_lossy(&said).into())
    }

    /// The program that does the work: GCC's cc1plus, or Clang itself.
    fn worker(&self) -> Option<&Path> {
        let mut commands = self.0.lines().filter_map(|line| line.strip_prefix(' '));
        let program = commands.find_map(|it| it.split_once(" -"))?.0;
        Some(Path::new(program.trim_matches('"'))).filter(|it| it.is_absolute())
    }

    /// The program that took the arguments, behind any wrappers.
    fn driver(&self) -> Option<&Path> {
        let mut lines = self.0.lines();
        let gcc = lines.find_map(|line| line.strip_prefix("COLLECT_GCC="));
        gcc.map(Path::new).or_else(|| self.worker())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn gcc_and_clang_name_their_programs() {
        let gcc =
            VerboseOutput("COLLECT_GCC=/bin/gcc\n /my lib/cc1plus -E -quiet\n /include".into());
        assert_eq!(gcc.driver(), Some(Path::new("/bin/gcc")));
        assert_eq!(gcc.worker(), Some(Path::new("/my lib/cc1plus")));
        let clang =
            VerboseOutput("clang version 14\n (in-process)\n \"/llvm/clang\" -cc1 -E".into());
        assert_eq!(clang.driver(), Some(Path::new("/llvm/clang")));
    }
}
