//! Brings the text that MSVC's preprocessor prints into the form of GCC's.
//!
//! MSVC names every file by an absolute path, in a spelling and a case of its own, and does not say which are
//! the system's. Left so, a project's headers would count as this machine's, and another checkout would take
//! their hashes for its own.

use std::{
    collections::HashMap,
    fs,
    path::{self, Path, PathBuf},
};

use crate::{
    config::flag_values,
    frontend::{Unit, flag_files::all_flags},
    project::is_machine_path,
    support::folders::with_slashes,
};

const EXPORT: &str = "#pragma cudakit export ";

/// The spelled folders of the include search, in order. MSVC has no flag that lists them.
pub(super) fn search(unit: &Unit) -> Vec<String> {
    let given = flag_values(&all_flags(unit)).into_iter();
    let given = given.filter(|(option, _)| ["I", "include-path"].contains(&&**option));
    let own = unit.area.include.iter().map(|it| unit.path_map.spelled(it));
    let toolkit =
        ["include", "include/cccl"].map(|it| format!("{}/{it}", unit.toolkit().spelled_root()));
    let system = system_folders(unit).into_iter().map(|it| with_slashes(&it));
    Vec::from_iter(
        given
            .map(|it| it.1.replace('\\', "/"))
            .chain(own)
            .chain(toolkit)
            .chain(system),
    )
}

/// `text` with LF for CR LF, and with line markers that have spelled paths and GCC's flags.
pub(super) fn as_from_gcc(unit: &Unit, text: &[u8]) -> Vec<u8> {
    let (speller, mut markers) = (Speller::new(unit), HashMap::new());
    let mut result = Vec::with_capacity(text.len());
    let mut place = ("", 0);
    for line in text.split(|&byte| byte == b'\n') {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        match directive(line) {
            None => {
                let written = line
                    .starts_with(EXPORT.as_bytes())
                    .then(|| written_export(unit, place));
                result.extend_from_slice(written.flatten().as_ref().map_or(line, String::as_bytes));
                place.1 += 1;
            }
            Some((number, file)) => {
                place = (file, number);
                let opens = if markers.contains_key(file) { "" } else { " 1" };
                let (spelled, system) = markers.entry(file).or_insert_with(|| {
                    let spelled = speller.spell(&with_one_slash(file));
                    let is_system = is_machine_path(&unit.path_map.portable(&spelled));
                    (spelled, if is_system { " 3" } else { "" })
                });
                result.extend(format!("# {number} \"{spelled}\"{opens}{system}").bytes());
            }
        }
        result.push(b'\n');
    }
    result
}

/// The number and the file of `#line 12 "file"`, which may be indented.
fn directive(line: &[u8]) -> Option<(usize, &str)> {
    let rest = str::from_utf8(line.trim_ascii().strip_prefix(b"#line ")?).ok()?;
    let (number, file) = rest.strip_suffix('"')?.split_once(" \"")?;
    Some((number.parse().ok()?, file))
}

/// The `export` pragma at a line of a file, as it stands there. MSVC may have replaced the macros that it names.
fn written_export(unit: &Unit, (file, number): (&str, usize)) -> Option<String> {
    let text = fs::read_to_string(unit.path_map.root().join(with_one_slash(file))).ok()?;
    let line = text
        .lines()
        .nth(number.checked_sub(1)?)?
        .split('/')
        .next()?
        .trim();
    (line.starts_with(EXPORT) && !line.ends_with('\\')).then(|| line.into())
}

/// The path in a directive, with `/` for each backslash, whether or not that is escaped.
fn with_one_slash(file: &str) -> String {
    file.replace(r"\\", "/").replace('\\', "/")
}

/// The folders of MSVC's own headers and the Windows SDK's.
fn system_folders(unit: &Unit) -> Vec<PathBuf> {
    let command = unit.toolkit().command();
    let set = command
        .get_envs()
        .find(|(name, _)| name.eq_ignore_ascii_case("INCLUDE"));
    match set.and_then(|(_, value)| value) {
        Some(list) => Vec::from_iter(std::env::split_paths(list).filter(|it| it.is_absolute())),
        None => unit.context.env.folders("INCLUDE"),
    }
}

/// Finds the spelling that GCC would have given a path.
struct Speller<'a> {
    root: &'a Path,
    /// Absolute folders, the longest first, each with the spelled one that it stands for. Both end in `/`.
    known: Vec<(String, String)>,
    /// Whether the system's folders are among them, so that any other header is the project's.
    knows_system: bool,
}

impl<'a> Speller<'a> {
    fn new(unit: &'a Unit) -> Self {
        let (root, system) = (unit.path_map.root(), system_folders(unit));
        let labelled = unit.path_map.labels().map(|(folder, _)| folder.clone());
        let folders = labelled.chain(search(unit)).chain([".".into()]);
        let mut known = Vec::from_iter(folders.map(|spelled| {
            let with_slash = |folder: &str| format!("{}/", folder.trim_end_matches('/'));
            (
                with_slash(&resolved(&root.join(&spelled))),
                with_slash(&spelled),
            )
        }));
        known.sort_by_key(|(absolute, _)| std::cmp::Reverse(absolute.len()));
        let knows_system = !system.is_empty();
        Self {
            root,
            known,
            knows_system,
        }
    }

    fn spell(&self, file: &str) -> String {
        // It is a name that a `#line` of the source gives, or one that is spelled already.
        if !is_machine_path(file) {
            return file.into();
        }
        let file = resolved(file.as_ref());
        let below = |(absolute, spelled): &(String, String)| {
            Some(format!("{spelled}{}", strip(&file, absolute)?))
        };
        // As `#include "../../shared.h"` leads out of the package.
        let above = |(up, folder): (usize, &Path)| {
            let folder = format!("{}/", with_slashes(folder).trim_end_matches('/'));
            Some("../".repeat(up) + strip(&file, &folder).filter(|_| self.knows_system)?)
        };
        let found = self.known.iter().find_map(below);
        let found = found.or_else(|| self.root.ancestors().enumerate().find_map(above));
        found.map_or(file.clone(), |it| it.trim_start_matches("./").into())
    }
}

/// `path` without `..` and doubled separators, as Windows resolves it.
fn resolved(path: &Path) -> String {
    with_slashes(&path::absolute(path).unwrap_or_else(|_| path.into()))
}

/// The rest of `file` after `folder`, in whatever case.
fn strip<'a>(file: &'a str, folder: &str) -> Option<&'a str> {
    let (start, rest) = file.split_at_checked(folder.len())?;
    (start.to_lowercase() == folder.to_lowercase()).then_some(rest)
}
