//! Environment variables and paths that the build reads, recorded so that Cargo can watch them.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

use crate::support::sync::Shared;

/// Reads variables, and collects them and the paths that the build depends on for Cargo.
#[derive(Debug, Default)]
pub(crate) struct Env {
    inputs: Shared<Inputs>,
}

/// What must make Cargo run the build again when it changes.
#[derive(Debug, Default)]
pub(crate) struct Inputs {
    pub variables: BTreeSet<String>,
    /// Files, and folders with all that is below them.
    pub present: BTreeSet<OsString>,
    /// Paths that matter once something is there.
    pub absent: BTreeSet<OsString>,
}

impl Env {
    /// A variable that can change the result. An empty one counts as unset.
    pub fn var_os(&self, name: &str) -> Option<OsString> {
        self.verbatim(name).filter(|value| !value.is_empty())
    }

    /// A variable that the user's code reads, which can tell an empty one from none.
    #[expect(clippy::disallowed_methods, reason = "it is tracked here")]
    pub fn verbatim(&self, name: &str) -> Option<OsString> {
        self.inputs.lock().variables.insert(name.into());
        std::env::var_os(name)
    }

    /// A variable that can change the result, as trimmed text.
    pub fn var(&self, name: &str) -> Option<String> {
        let value = self.var_os(name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then_some(value)
    }

    /// A variable that can change the result, as a path.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.var_os(name).map(PathBuf::from)
    }

    /// A variable that Cargo sets and tracks by itself, or one that cannot change the result.
    #[expect(clippy::disallowed_methods, reason = "it needs no tracking")]
    pub fn untracked(name: &str) -> Option<OsString> {
        std::env::var_os(name).filter(|value| !value.is_empty())
    }

    /// The folders of a variable such as `PATH`. Relative ones are left out: they would lead
    /// elsewhere for each tool that we start.
    pub fn folders(&self, name: &str) -> Vec<PathBuf> {
        let list = self.var_os(name).unwrap_or_default();
        std::env::split_paths(&list)
            .filter(|it| it.is_absolute())
            .collect()
    }

    pub fn watch(&self, path: &Path) {
        self.inputs.lock().present.insert(path.into());
    }

    pub fn watch_absent(&self, path: &Path) {
        self.inputs.lock().absent.insert(path.into());
    }

    /// Whether `path` is a file. The answer is watched either way.
    pub fn is_file(&self, path: &Path) -> bool {
        let found = path.is_file();
        match found {
            true => self.watch(path),
            false => self.watch_absent(path),
        }
        found
    }

    /// The first program called `name` in `folders`.
    pub fn find_program(&self, name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
        let mut candidates = folders.iter().map(|folder| program(folder, name));
        candidates.find(|path| self.is_file(path))
    }

    /// Stops watching what lies in `folder`.
    pub fn forget(&self, folder: &Path) {
        let inputs = &mut *self.inputs.lock();
        let prefix = folder.join("").into_os_string().into_encoded_bytes();
        for paths in [&mut inputs.present, &mut inputs.absent] {
            paths.retain(|it| it != folder && !it.as_encoded_bytes().starts_with(&prefix));
        }
    }

    pub fn take_inputs(&self) -> Inputs {
        std::mem::take(&mut self.inputs.lock())
    }
}

/// The path of the program `name` in `folder`, with this system's suffix.
pub(crate) fn program(folder: &Path, name: &str) -> PathBuf {
    let suffix = std::env::consts::EXE_SUFFIX;
    folder.join(format!(
        "{}{suffix}",
        name.strip_suffix(suffix).unwrap_or(name)
    ))
}
