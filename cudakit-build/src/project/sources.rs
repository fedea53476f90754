//! Finds source files, and names their areas.

use std::{
    fs,
    path::{Path, PathBuf},
};

use glob::{MatchOptions, Pattern};

use super::ProjectError;
use crate::{
    error::{IoContext, Result},
    support::{
        env::Env,
        folders::is_build_output,
        limits::{MAX_FOLDER_DEPTH, MAX_FOLDER_LINKS},
    },
};

const OPTIONS: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// A glob, split after its fixed part.
pub(super) struct Glob {
    folder: PathBuf,
    pattern: Pattern,
    /// How far below `folder` a match can be.
    depth: usize,
}

/// The state of one search.
#[derive(Default)]
struct Walk {
    /// The real paths of the folders being walked, so that a link loop ends.
    above: Vec<PathBuf>,
    links: usize,
    found: Vec<PathBuf>,
}

impl Glob {
    /// `glob` starts in `base`, whose own name is never read as a pattern.
    pub fn new(base: &Path, glob: &Path) -> Result<Self> {
        let glob = glob.strip_prefix(base).unwrap_or(glob);
        let parts: Vec<_> = glob.iter().map(|part| part.to_string_lossy()).collect();
        let is_literal = base.join(glob).exists();
        let fixed = parts
            .iter()
            .position(|part| !is_literal && part.contains(['*', '?', '[']))
            .unwrap_or(parts.len().saturating_sub(1));
        let rest = parts[fixed..].join("/");
        let rest = if is_literal {
            Pattern::escape(&rest)
        } else {
            rest
        };
        Ok(Self {
            folder: base.join(glob.iter().take(fixed).collect::<PathBuf>()),
            pattern: Pattern::new(&rest).map_err(|error| ProjectError::Glob {
                glob: glob.into(),
                reason: error.msg,
            })?,
            depth: if rest.contains("**") {
                usize::MAX
            } else {
                parts.len() - fixed
            },
        })
    }

    /// Whether the glob matches `file` or a folder above it.
    pub fn covers(&self, file: &Path) -> bool {
        file.strip_prefix(&self.folder).is_ok_and(|below| {
            below
                .ancestors()
                .any(|path| self.pattern.matches_path_with(path, OPTIONS))
        })
    }

    /// The matching files, in order, each with the name of its area.
    pub fn find(&self, env: &Env) -> Result<Vec<(String, PathBuf)>> {
        if !self.folder.is_dir() {
            env.watch_absent(&self.folder);
            return Ok(Vec::new());
        }
        // A file that is named outright is watched as a source.
        if self.pattern.as_str().contains(['*', '?', '[']) {
            env.watch(&self.folder);
        }
        let mut walk = Walk::default();
        let real = fs::canonicalize(&self.folder).cannot("read", &self.folder)?;
        self.walk(Path::new(""), real, &mut walk)?;
        walk.found.sort();
        Ok(walk
            .found
            .iter()
            .map(|below| (area_name(below), self.folder.join(below)))
            .collect())
    }

    /// Searches the folder `below`, which has no link in its `real` path.
    fn walk(&self, below: &Path, real: PathBuf, walk: &mut Walk) -> Result<()> {
        if walk.above.contains(&real) {
            return Ok(());
        }
        if walk.above.len() > MAX_FOLDER_DEPTH {
            return Err(ProjectError::TooDeep(self.folder.clone()).into());
        }
        let entries = fs::read_dir(&real).cannot("read", &real)?;
        walk.above.push(real);
        for entry in entries {
            let entry = entry.cannot("read", self.folder.join(below))?;
            let (mut path, below) = (entry.path(), below.join(entry.file_name()));
            if !path.is_dir() {
                let is_match = self.pattern.matches_with(&below.to_string_lossy(), OPTIONS);
                walk.found.extend(is_match.then_some(below));
                continue;
            }
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            if walk.above.len() >= self.depth || is_hidden || is_build_output(&path) {
                continue;
            }
            if path.is_symlink() {
                walk.links += 1;
                if walk.links > MAX_FOLDER_LINKS {
                    return Err(ProjectError::TooManyLinks(self.folder.clone()).into());
                }
                path = fs::canonicalize(&path).cannot("read", &path)?;
            }
            self.walk(&below, path, walk)?;
        }
        walk.above.pop();
        Ok(())
    }
}

/// `nn/my-softmax.cu` is `nn_my_softmax`.
fn area_name(below: &Path) -> String {
    let stem = below.with_extension("");
    stem.to_string_lossy()
        .replace(|it: char| !it.is_alphanumeric(), "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(glob: &str, files: &[&str]) -> Vec<String> {
        let root = tempfile::Builder::new().prefix("a [b]").tempdir().unwrap();
        for file in files.iter().map(|file| root.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        #[cfg(unix)]
        std::os::unix::fs::symlink(".", root.path().join("k/loop")).unwrap();
        let found = Glob::new(root.path(), Path::new(glob))
            .unwrap()
            .find(&Env::default());
        found.unwrap().into_iter().map(|(name, _)| name).collect()
    }

    #[test]
    fn an_area_is_named_by_its_path_below_the_fixed_part() {
        let files = ["k/a/x.cu", "k/b/x.cu", "k/my k.cu", "k/x.cuh"];
        assert_eq!(names("k/**/*.cu", &files), ["a_x", "b_x", "my_k"]);
        assert_eq!(names("./k/*.cu", &files), ["my_k"]);
        assert_eq!(names("k/a/x.cu", &files), ["x"]);
    }

    #[test]
    fn hidden_files_and_build_output_are_passed_over() {
        let files = [
            "k/.#x.cu",
            "k/._x.cu",
            "k/.old/x.cu",
            "k/t/CACHEDIR.TAG",
            "k/t/x.cu",
            "k/y.cu",
        ];
        assert_eq!(names("k/**/*.cu", &files), ["y"]);
    }

    #[test]
    fn excluding_a_folder_excludes_what_is_below_it() {
        for glob in ["k/old", "k/old/**", "**/old", "k/*/deep/*.cu"] {
            let glob = Glob::new(Path::new("/p"), Path::new(glob)).unwrap();
            assert!(glob.covers(Path::new("/p/k/old/deep/x.cu")));
            assert!(!glob.covers(Path::new("/p/k/older.cu")));
        }
    }
}
