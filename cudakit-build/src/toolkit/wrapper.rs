//! Programs that stand in front of a compiler: a link to ccache, a script, a version manager's shim.
//!
//! A wrapper can lead to another compiler while its own file stays the same, so each run of the build
//! asks it where it leads. What is here only tells Cargo when such a run is due.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use super::Finder;
use crate::support::env::Env;

/// What steers ccache, and what shims commonly read.
const VARIABLES: [&str; 7] = [
    "CCACHE_COMPILER",
    "CCACHE_CC",
    "CCACHE_PATH",
    "CCACHE_CONFIGPATH",
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_VERSION",
];

/// Variables that differ from one shell to the next, and say nothing about compilers.
const OF_THE_SHELL: [&str; 4] = ["_", "PWD", "OLDPWD", "SHLVL"];

/// How much of a script is read.
const MAX_SCRIPT: u64 = 64 << 10;

/// Whether the program `started` is a wrapper, given that the compiler reports its own path as
/// `running`.
pub(super) fn stands_before(started: &Path, running: &Path) -> bool {
    // A script can give the compiler its own name, with `exec -a`.
    !is_same_file(started, running) || script(started).is_some()
}

/// Whether `wrapper` is sccache under a compiler's name. It fails when asked to assemble PTX, and
/// could cache none of the other steps, so the compiler behind it is started directly.
pub(super) fn is_sccache(wrapper: &Path) -> bool {
    fs::canonicalize(wrapper).is_ok_and(|it| it.file_stem().is_some_and(|it| it == "sccache"))
}

pub(super) fn is_same_file(first: &Path, second: &Path) -> bool {
    let real = |path: &Path| fs::canonicalize(path).ok().filter(|_| path.is_absolute());
    real(first).is_some_and(|it| Some(it) == real(second))
}

/// Has Cargo watch the variables and files by which `wrapper` may choose a compiler, as far as its text
/// shows them. Call it after the wrapper has run.
pub(super) fn watch(finder: &Finder, wrapper: &Path) {
    let env = finder.env;
    for name in VARIABLES {
        env.verbatim(name);
    }
    // ccache and sccache run the next program of their link's name, which may be a script.
    let name = wrapper.file_name().unwrap_or_default();
    let folders = [env.folders("PATH"), env.folders("CCACHE_PATH")].concat();
    let namesakes = folders.iter().map(|folder| folder.join(name));
    let mut pending = Vec::from_iter(namesakes.filter(|it| env.is_file(it)));
    pending.push(wrapper.into());

    let mut seen = BTreeSet::new();
    while let Some(path) = pending.pop() {
        let Some(text) = script(&path) else {
            continue;
        };
        for name in variables_in(&text) {
            env.verbatim(name);
        }
        for path in paths_in(&text, &path) {
            // What the script has just written is its log, and would always look new.
            let is_input = path.is_file() && !finder.files.has_changed(&path);
            let leads_to_tools = path.is_symlink() && path.join("bin").is_dir();
            if (is_input || leads_to_tools) && seen.insert(path.clone()) {
                env.watch(&path);
                pending.push(path);
            }
        }
    }
}

/// The text of `path`, if that is a script or a part of one.
fn script(path: &Path) -> Option<String> {
    let mut text = Vec::new();
    let mut file = File::open(path).ok()?.take(MAX_SCRIPT);
    file.read_to_end(&mut text).ok()?;
    let is_script = text.starts_with(b"#!") || path.extension().is_some_and(|it| it == "sh");
    is_script.then(|| String::from_utf8_lossy(&text).into())
}

/// The words after a `$`, and those in capitals, by which other languages name variables.
pub(crate) fn variables_in(script: &str) -> impl Iterator<Item = &str> {
    let words = script.split(|it: char| !it.is_ascii_alphanumeric() && !"_${".contains(it));
    words
        .flat_map(|word| word.split('$').enumerate())
        .filter(|(dollars, word)| *dollars > 0 || !word.contains(char::is_lowercase))
        .flat_map(|(_, word)| word.split('{'))
        .filter(|name| name.starts_with(|it: char| !it.is_ascii_digit()))
        .filter(|name| !OF_THE_SHELL.contains(name))
}

/// The absolute paths in the script at `path`, which may start with `~` or a variable, and the
/// files beside it that it names, as after `$(dirname "$0")`.
pub(crate) fn paths_in(script: &str, path: &Path) -> Vec<PathBuf> {
    let script = script
        .replace(['"', '\'', '{', '}'], "")
        .replace('~', "$HOME");
    let words = script.split(|it: char| it.is_whitespace() || "=:;,()<>|&`".contains(it));
    let mut paths = Vec::new();
    for (start, rest) in words.filter_map(|word| word.split_once('/')) {
        if let Some(name) = start.strip_prefix('$') {
            paths.extend(Env::untracked(name).map(|it| Path::new(&it).join(rest)));
        } else {
            paths.push(Path::new("/").join(rest));
        }
        paths.push(path.with_file_name(rest));
    }
    let is_stored = |it: &PathBuf| !it.starts_with("/proc") && !it.starts_with("/dev");
    paths.retain(|it| it.is_absolute() && is_stored(it));
    paths
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_script_names_its_variables_and_files() {
        let script = "cd $PWD; v=${cuda_release:-$(cat /etc/cuda)}; . \"$(dirname \"$0\")/env.sh\"\n\
                      exec \"$A$B/nvcc\" \"$@\" # os.environ['ROOT_2']";
        let names = Vec::from_iter(variables_in(script));
        assert_eq!(names, ["cuda_release", "A", "B", "ROOT_2"]);
        let paths = paths_in(script, "/shims/nvcc".as_ref());
        assert!(paths.contains(&"/etc/cuda".into()) && paths.contains(&"/shims/env.sh".into()));
    }
}
