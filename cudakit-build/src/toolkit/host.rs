//! The C++ compiler that nvcc preprocesses with.

use std::path::{Path, PathBuf};

use super::{Driver, Finder, wrapper};
use crate::cache::{Digest, Key};

#[derive(Debug, Clone)]
pub(crate) struct Host {
    pub path: PathBuf,
    /// Covers the compiler's content and, behind a wrapper, what the wrapper makes it do.
    pub(super) identity: Digest,
}

impl Host {
    /// Identifies the compiler at `path`. A plain one is asked once, and a wrapper in every build.
    pub(super) fn identify(finder: &Finder, driver: &Driver, path: &Path) -> Self {
        let Finder {
            env, cache, files, ..
        } = finder;
        // One program, such as ccache, can stand for several compilers, by the name that it is run as.
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let mut identity = Key::new("host")
            .with(name)
            .with(files.tool_state(path, cache));
        let real = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let key = identity
            .clone()
            .with(real.as_os_str().as_encoded_bytes())
            .with_all(
                ["GCC_EXEC_PREFIX", "COMPILER_PATH"].map(|name| env.var(name).unwrap_or_default()),
            )
            .finish();

        let remembered = cache.get(key).map(|[worker]| PathBuf::from(worker));
        let mut worker = remembered.filter(|it| it.is_file());
        if worker.is_none() && !is_msvc(path) {
            files.wait_for_clock();
            let account = Account::ask(finder, driver, path);
            worker = account.worker().map(Into::into);
            match (account.driver(), account.worker()) {
                (Some(real), Some(worker)) if !wrapper::stands_before(path, real) => {
                    cache.put(key, &[&worker.to_string_lossy()]);
                }
                (real, _) => {
                    wrapper::watch(finder, path);
                    let real = real.filter(|it| it.is_absolute() && env.is_file(it));
                    identity = identity
                        .with_all(real.map(|it| files.tool_state(it, cache)))
                        .with(account.0.replace(&*finder.root.to_string_lossy(), ""));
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
            identity = identity.with(files.tool_state(worker, cache));
        }
        Self {
            path: path.into(),
            identity: identity.finish(),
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
struct Account(String);

impl Account {
    fn ask(finder: &Finder, driver: &Driver, path: &Path) -> Self {
        let mut command = driver.command(path);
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
        let gcc = Account("COLLECT_GCC=/bin/gcc\n /my lib/cc1plus -E -quiet\n /include".into());
        assert_eq!(gcc.driver(), Some(Path::new("/bin/gcc")));
        assert_eq!(gcc.worker(), Some(Path::new("/my lib/cc1plus")));
        let clang = Account("clang version 14\n (in-process)\n \"/llvm/clang\" -cc1 -E".into());
        assert_eq!(clang.driver(), Some(Path::new("/llvm/clang")));
    }
}
