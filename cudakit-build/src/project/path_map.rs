//! Names for paths that do not depend on where things are on this machine.
//!
//! A path has three forms. The *real* one opens the file. The *spelled* one is what the
//! preprocessor is given and prints; it runs in the package's folder. The *portable* one goes into
//! cache keys, compiled text and the manifest: it is relative to the package, or starts with a
//! label such as `$OUT_DIR`. Only the host compiler's own headers stay absolute.

use std::path::{Component, Path, PathBuf};

use crate::support::folders::{with_final_slash, with_slashes};

/// Comes before the bare name of an input that has no portable path, such as a header found through
/// `-I` in `NVCC_APPEND_FLAGS`. No file is there: it only lets a bundle say that it cannot vouch for
/// that input.
pub(crate) const OUTSIDE: &str = "$outside/";
/// Starts the label of a library of `[headers]`, and is followed by its name. No variable has a dot.
pub(crate) const HEADERS: &str = "$headers.";
const TOOLKIT: &str = "$toolkit/";

/// Converts between the three forms, for one area.
#[derive(Debug, Clone, Hash)]
pub(crate) struct PathMap {
    root: PathBuf,
    /// Spelled folders with their labels. Both end in `/`, and the longest folder comes first.
    labelled: Vec<(String, String)>,
    /// The folders of the include search without links, each with its spelled form. Both end in `/`.
    searched: Vec<(String, String)>,
}

impl PathMap {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.into(),
            labelled: Vec::new(),
            searched: Vec::new(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Calls `folder` `$name`, unless it is the package's own.
    pub fn label(&mut self, name: &str, folder: &Path) {
        let spelled = self.spell(folder);
        if spelled != "." {
            self.add(with_final_slash(&spelled), format!("${name}/"));
        }
    }

    /// Adds the toolkit, whose folder nvcc spells in its own way.
    pub fn with_toolkit(&self, spelled: &str) -> Self {
        let mut path_map = self.clone();
        path_map.add(format!("{spelled}/"), TOOLKIT.into());
        path_map
    }

    /// Adds the spelled folders of the include search.
    pub fn with_search(&self, search: &[String]) -> Self {
        let both = |spelled: &String| {
            let resolved = self.root.join(spelled).canonicalize().ok()?;
            let forms = [resolved.to_str()?, spelled];
            Some(forms.map(with_final_slash).into())
        };
        Self {
            searched: search.iter().filter_map(both).collect(),
            ..self.clone()
        }
    }

    fn add(&mut self, spelled: String, label: String) {
        if self.labelled.iter().all(|(known, _)| *known != spelled) {
            let at = self
                .labelled
                .partition_point(|(known, _)| known.len() >= spelled.len());
            self.labelled.insert(at, (spelled, label));
        }
    }

    /// The portable form of a path that the user gave, labelling its folder if need be.
    pub fn adopt(&mut self, path: &Path) -> String {
        let spelled = self.spell(path);
        if Path::new(&self.portable(&spelled)).is_absolute() {
            let folder = path.parent().filter(|_| path.is_file()).unwrap_or(path);
            let count = self
                .labelled
                .iter()
                .filter(|it| it.1.starts_with("$external"))
                .count();
            self.label(&format!("external{}", count + 1), folder);
        }
        self.portable(&spelled)
    }

    /// Paths inside the package are spelled relative to it, which also keeps whatever is odd
    /// about the package's own path away from nvcc's shell.
    fn spell(&self, path: &Path) -> String {
        let path = path.strip_prefix(&self.root).unwrap_or(path);
        let path: PathBuf = path
            .components()
            .filter(|it| *it != Component::CurDir)
            .collect();
        match with_slashes(&path) {
            text if text.is_empty() => ".".into(),
            text => text,
        }
    }

    /// The portable form of a spelled path.
    pub fn portable(&self, spelled: &str) -> String {
        for (folder, label) in &self.labelled {
            if let Some(rest) = spelled.strip_prefix(folder) {
                return format!("{label}{}", rest.trim_start_matches('/'));
            }
            if spelled == &folder[..folder.len() - 1] {
                return label[..label.len() - 1].into();
            }
        }
        let inside = self
            .root
            .to_str()
            .and_then(|root| spelled.strip_prefix(root)?.strip_prefix('/'));
        inside.unwrap_or(spelled).trim_start_matches("./").into()
    }

    /// The portable form of a system header. GCC resolves the links in its path if that makes it shorter,
    /// and a link that is no longer named would not be watched.
    pub fn portable_as_searched(&self, spelled: &str) -> String {
        let portable = self.portable(spelled);
        let below = self.searched.iter().filter(|_| is_machine_path(&portable));
        let below =
            below.filter_map(|(resolved, folder)| Some((folder, spelled.strip_prefix(resolved)?)));
        match below.min_by_key(|(_, name)| name.len()) {
            Some((folder, name)) => self.portable(&format!("{folder}{name}")),
            None => portable,
        }
    }

    /// The spelled form of a portable path, or of each one in a text.
    pub fn spelled(&self, portable: &str) -> String {
        if !portable.contains('$') {
            return portable.into();
        }
        let text = self
            .labelled
            .iter()
            .fold(format!("{portable}/"), |text, (folder, label)| {
                text.replace(label, folder)
            });
        text.strip_suffix('/').unwrap_or(&text).into()
    }

    /// The real form of a portable path.
    pub fn real(&self, portable: &str) -> PathBuf {
        self.root.join(self.spelled(portable))
    }

    /// Makes the spelled paths in a compiler's message portable.
    pub fn portable_text(&self, text: &str) -> String {
        self.labelled
            .iter()
            .fold(text.into(), |text, (folder, label)| {
                text.replace(folder, label)
            })
    }

    /// Each spelled folder with its label, the longest last.
    pub fn labels(&self) -> impl Iterator<Item = &(String, String)> {
        self.labelled.iter().rev()
    }
}

/// Whether a portable path belongs to the project, and not to the toolkit or the host compiler.
pub(crate) fn is_of_project(portable: &str) -> bool {
    !portable.starts_with(TOOLKIT) && !is_machine_path(portable)
}

/// Whether a portable path is still absolute, so that it means nothing on another machine.
pub(crate) fn is_machine_path(portable: &str) -> bool {
    portable.starts_with('/') || (cfg!(windows) && portable.get(1..2) == Some(":"))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn path_map() -> PathMap {
        let mut path_map = PathMap::new(Path::new("/home/a/pkg"));
        path_map.label("OUT_DIR", Path::new("/home/a/pkg/target/debug/out"));
        path_map.with_toolkit("/opt/cuda/bin/..")
    }

    #[test]
    fn what_the_user_gives_becomes_portable_and_leads_back() {
        let mut path_map = path_map();
        for (given, portable) in [
            ("./kernels/", "kernels"),
            ("/home/a/pkg/../common", "../common"),
            ("/home/a/pkg/target/debug/out", "$OUT_DIR"),
            ("/srv/cutlass/include", "$external1"),
            ("/srv/cutlass/include/cute", "$external1/cute"),
        ] {
            assert_eq!(path_map.adopt(Path::new(given)), portable);
            assert_eq!(path_map.real(portable), path_map.root().join(given));
            assert!(is_of_project(portable));
        }
    }

    #[test]
    fn the_compilers_own_headers_are_not_the_projects() {
        let toolkit = path_map().portable("/opt/cuda/bin/..//include/cuda.h");
        assert_eq!(toolkit, "$toolkit/include/cuda.h");
        assert!(!is_of_project(&toolkit));
        assert!(!is_of_project(&path_map().portable("/usr/include/math.h")));
    }
}
