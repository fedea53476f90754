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
    frontend::{Unit, cuda::text::Marker, flag_files::all_flags},
    project::{is_machine_path, is_of_project},
    support::{
        folders::{with_final_slash, with_slashes},
        process,
    },
};

const EXPORT: &str = "#pragma cudakit export ";

/// Splits the `output` of `-E` into nvcc's own messages, which it prints there on Windows, and the text.
pub(super) fn split_messages(output: &[u8]) -> (String, Vec<u8>) {
    let is_message = |line: &&[u8]| {
        let starts = ["nvcc warning ", "nvcc error ", "nvcc fatal "];
        starts.iter().any(|it| line.starts_with(it.as_bytes()))
    };
    let (messages, text): (Vec<_>, Vec<_>) = output
        .split_inclusive(|&byte| byte == b'\n')
        .partition(is_message);
    (process::text(&messages.concat()), text.concat())
}

/// The spelled folders of the include search, in order, as far as they are given. MSVC has no flag that lists them.
fn given_search(unit: &Unit) -> Vec<String> {
    let mut flags = all_flags(unit);
    flags.extend(
        ["CL", "_CL_"]
            .into_iter()
            .filter_map(|name| unit.context.env.var(name)),
    );
    let values = flag_values(&Vec::from_iter(flags.iter().map(|it| with_dashes(it))));
    let named = |options: [&'static str; 2]| {
        let named = values
            .iter()
            .filter(move |(option, _)| options.contains(&&**option));
        named.map(|(_, folder)| folder.replace('\\', "/"))
    };
    let root = unit.toolkit().spelled_root();
    let mut search = Vec::from_iter(named(["I", "include-path"]));
    search.extend(unit.area.include.iter().map(|it| unit.path_map.spelled(it)));
    search.extend(["include", "include/cccl"].map(|it| format!("{root}/{it}")));
    search.extend(named(["isystem", "system-include"]));
    search.extend(system_folders(unit).iter().map(|it| with_slashes(it)));
    search
}

/// `text` with LF for CR LF, and with line markers that have spelled paths and GCC's flags. Also the spelled
/// folders of the include search.
pub(super) fn as_from_gcc(unit: &Unit, text: &[u8]) -> (Vec<u8>, Vec<String>) {
    let (mut speller, mut files) = (Speller::new(unit), HashMap::<_, (String, String)>::new());
    let (mut result, mut place) = (Vec::with_capacity(text.len()), ("", 0_u32));
    for line in text.split(|&byte| byte == b'\n') {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let directive = Some(line.trim_ascii()).filter(|it| it.starts_with(b"#line "));
        match directive.and_then(|it| Marker::parse(str::from_utf8(it).ok()?)) {
            None => {
                let is_export = line.trim_ascii_start().starts_with(EXPORT.as_bytes());
                let written = is_export.then(|| written_export(unit, place)).flatten();
                result.extend_from_slice(written.as_ref().map_or(line, String::as_bytes));
                place.1 = place.1.saturating_add(1);
            }
            Some(Marker {
                line: number, file, ..
            }) => {
                let opens = if files.contains_key(file) { "" } else { " 1" };
                let is_of_toolchain = files
                    .get(place.0)
                    .is_some_and(|(_, includer)| !is_of_project(includer));
                let (spelled, portable) = files.entry(file).or_insert_with(|| {
                    let spelled = speller.spell(&with_one_slash(file), is_of_toolchain);
                    (spelled.clone(), unit.path_map.portable(&spelled))
                });
                let system = if is_machine_path(portable) { " 3" } else { "" };
                result.extend(format!("# {number} \"{spelled}\"{opens}{system}").bytes());
                place = (file, number);
            }
        }
        result.push(b'\n');
    }
    (result, speller.search)
}

/// `flags` with `-I` for each of MSVC's own `/I`.
fn with_dashes(flags: &str) -> String {
    let spelled = |text: String, before: &str| text.replace(&format!("{before}/I"), " -I");
    [" ", "=", ","]
        .into_iter()
        .fold(format!(" {flags}"), spelled)
}

/// The `export` pragma at a line of a file, as it stands there. MSVC may have replaced the macros that it names.
fn written_export(unit: &Unit, (file, number): (&str, u32)) -> Option<String> {
    let text = fs::read_to_string(unit.path_map.root().join(with_one_slash(file))).ok()?;
    let line = text.lines().nth(number.checked_sub(1)? as usize)?;
    let (_, names) = line.trim_start().strip_prefix('#')?.split_once("export")?;
    let mut parts = names.split("/*");
    let mut names = parts.next()?.to_owned();
    for part in parts {
        names.extend([" ", part.split_once("*/")?.1]);
    }
    let names = names.split("//").next()?.trim();
    (!names.ends_with('\\')).then(|| format!("{EXPORT}{names}"))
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
    search: Vec<String>,
    /// Absolute folders, each with the spelled one that it stands for. Both end in `/`.
    known: Vec<(String, String)>,
}

impl<'a> Speller<'a> {
    fn new(unit: &'a Unit) -> Self {
        let (root, search) = (unit.path_map.root(), given_search(unit));
        let labelled = unit.path_map.labels().map(|(folder, _)| &**folder);
        let folders = labelled.chain(search.iter().map(|it| &**it)).chain(["."]);
        let known = folders.map(|spelled| {
            (
                with_final_slash(&resolved(&root.join(spelled))),
                with_final_slash(spelled),
            )
        });
        Self {
            root,
            known: known.collect(),
            search,
        }
    }

    /// `is_of_toolchain` says whether a header of the toolkit or the system has included `file`.
    fn spell(&mut self, file: &str, is_of_toolchain: bool) -> String {
        // It is a name that a `#line` of the source gives, or one that is spelled already.
        if !is_machine_path(file) {
            return file.into();
        }
        let file = resolved(file.as_ref());
        let below = self
            .known
            .iter()
            .filter_map(|(absolute, spelled)| Some((spelled, strip(&file, absolute)?)));
        if let Some((spelled, rest)) = below.min_by_key(|(_, rest)| rest.len()) {
            return format!("{spelled}{rest}").trim_start_matches("./").into();
        }
        // Outside a developer prompt, nvcc gives MSVC an `INCLUDE` that we never see. What CUDA's own headers
        // find shows its folders.
        if let Some((folder, _)) = file.rsplit_once('/').filter(|_| is_of_toolchain) {
            self.known
                .push((with_final_slash(folder), with_final_slash(folder)));
            self.search.push(folder.into());
            return file;
        }
        // As `#include "../../common.h"` leads out of the package.
        let above = |(up, folder): (usize, &Path)| {
            Some("../".repeat(up) + strip(&file, &with_final_slash(&with_slashes(folder)))?)
        };
        self.root
            .ancestors()
            .enumerate()
            .find_map(above)
            .unwrap_or(file.clone())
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
