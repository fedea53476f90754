//! All that one run of the preprocessor depended on, and whether that is known in full.

use std::{path::Path, sync::Arc};

use super::{
    CudaCaches, Run,
    directives::{Directives, Header, has_hidden_probe},
    nvcc,
    search::IncludeSearch,
    text::Marker,
};
use crate::{
    cache::Digest,
    config::flag_values,
    error::Result,
    frontend::{
        Context, Unit,
        flag_files::all_flags,
        snapshot::{InputSnapshot, Paths},
    },
    project::{OUTSIDE, is_machine_path, is_of_project, origin},
    support::{env::Env, folders::with_slashes},
};

pub(super) struct Inputs {
    pub project: Arc<InputSnapshot>,
    pub system: Arc<InputSnapshot>,
    /// Whether the text is sure to be the same for as long as those footprints are.
    pub is_cacheable: bool,
}

impl Inputs {
    /// Records the footprints of `run`, and has Cargo watch them.
    pub fn of(unit: &Unit, run: &Run, caches: &CudaCaches) -> Result<Self> {
        let Context { env, files, .. } = *unit.context;
        let (path_map, text) = (&unit.path_map, &run.text);
        let (mut own, others): (Paths, Paths) =
            text.files.iter().cloned().partition(|it| is_of_project(it));
        own.insert(unit.area.source.clone());

        let flags = all_flags(unit);
        let given = given_folders(&flags, env);
        let mut added = given.clone();
        added.extend(folders_in("CPLUS_INCLUDE_PATH", env));
        let mut foreign = text.outside.clone();
        foreign.extend(others.iter().filter(|it| is_below(it, &added)).cloned());
        let search = IncludeSearch {
            path_map,
            files,
            search: &run.search,
            foreign: &foreign,
            looks_beside_all: unit.context.toolkit.host.is_msvc(),
            directives: &caches.directives,
        };

        let mut paths = search.of_project(&own);
        let command_line = Arc::new(command_line(unit, &flags));
        paths.extend(search.paths_tried("", &command_line));
        paths.extend(computed_includes(unit, run, &search, &own)?);

        let mut directives = vec![command_line];
        directives.extend(own.iter().map(|it| search.directives_of(it)));
        if has_hidden_probe(&directives) {
            paths.extend(search.all_in_reach(&own, &directives));
        }
        directives.extend(others.iter().map(|it| search.directives_of(it)));
        let hides_probe = has_hidden_probe(&directives);
        if hides_probe {
            // A bundle does not depend on a probe in a system header, but this machine's build does.
            let mut reach = search.all_in_reach(&own, &directives);
            reach.extend(added.iter().map(|folder| format!("{folder}/")));
            InputSnapshot::take(unit, reach);
        }

        // A header that was only probed for is not among those that were read.
        let found = paths.iter().chain(&others);
        let found = found.filter(|it| is_below(it, &given) && search.is_file(it));
        let outsiders = Paths::from_iter(found.chain(&text.outside).cloned());
        let name = |path: &String| origin::name_external_header(path.as_ref(), path_map, env);
        paths.extend(outsiders.iter().map(name));

        // The markers name these files, but no such path exists, as when a name is not UTF-8 or comes from a `#line`.
        let may_be_made_up = directives.iter().any(|it| it.renames_itself);
        for file in text.files.iter().filter(|it| !search.is_file(it)) {
            if !may_be_made_up || file.contains(char::REPLACEMENT_CHARACTER) {
                let path = path_map.real(file);
                let name = path.file_name().unwrap_or_default().display();
                paths.insert(format!("{OUTSIDE}{name}"));
                let folder = path.ancestors().find(|it| it.is_dir());
                folder.inspect(|folder| env.watch(folder));
            }
        }

        let shared = Digest::of_value((path_map, &run.search, &others, &foreign));
        let system = caches.system.get(shared, || {
            InputSnapshot::record(unit, search.of_system(&others))
        });
        // If a file changed under the preprocessor, its text may belong to neither version.
        let is_settled = |it: &String| search.is_file(it) && files.is_settled(&path_map.real(it));
        Ok(Self {
            project: InputSnapshot::record(unit, paths),
            system,
            is_cacheable: !hides_probe
                && !text.sees_clock
                && own.iter().chain(&others).all(is_settled),
        })
    }
}

/// The paths tried for the includes that macros name, which takes a second run to learn.
///
/// Line markers and `-MD` both leave out a `#pragma once` header that has the bytes and the date
/// of one that GCC has read. `-dI` prints every `#include`, with its macros expanded.
fn computed_includes(
    unit: &Unit,
    run: &Run,
    search: &IncludeSearch,
    own: &Paths,
) -> Result<Vec<String>> {
    let users = own.iter().chain(search.foreign);
    let includers = Vec::from_iter(users.filter(|it| search.directives_of(it).computes_include));
    // MSVC has no such flag, and tells headers apart by their paths.
    if includers.is_empty() || unit.context.toolkit.host.is_msvc() {
        return Ok(Vec::new());
    }
    let mut unit = unit.clone();
    unit.options.flags.push("-Xcompiler=-dI".into());
    let output = nvcc::preprocess(&unit)?;

    let (mut asked, mut is_includer) = (Directives::default(), false);
    let text = String::from_utf8_lossy(&output.text);
    for line in text.lines().filter(|line| line.starts_with('#')) {
        if let Some(marker) = Marker::parse(line) {
            // After a `#line`, the name is not that of a file that was read.
            let file = marker.path(&run.path_map);
            let was_read = own.contains(&file) || run.text.files.contains(&file);
            is_includer = includers.contains(&&file) || !was_read;
        } else if is_includer {
            asked.add(&line[1..]);
        }
    }
    let paths = includers
        .iter()
        .flat_map(|it| search.paths_tried(it, &asked));
    Ok(paths.collect())
}

/// The folders of headers that flags and variables add, by their absolute paths.
fn given_folders(flags: &[String], env: &Env) -> Vec<String> {
    let adds_folder = |option: &str| {
        [
            "I",
            "include-path",
            "isystem",
            "system-include",
            "idirafter",
        ]
        .contains(&option)
    };
    let values = flag_values(flags).into_iter();
    let named = values.filter(|(option, _)| adds_folder(option));
    let named = named.map(|(_, folder)| {
        with_slashes(folder.as_ref())
            .trim_end_matches('/')
            .to_owned()
    });
    // The compiler ignores an attempt to add its own folder again.
    let all = named.chain(folders_in("CPATH", env));
    Vec::from_iter(all.filter(|it| is_machine_path(it) && it != "/usr/include"))
}

fn folders_in(variable: &str, env: &Env) -> impl Iterator<Item = String> {
    let folders = env.folders(variable).into_iter();
    folders.map(|it| it.to_string_lossy().trim_end_matches('/').to_owned())
}

/// The defines and the flags, as the directives that they amount to.
fn command_line(unit: &Unit, flags: &[String]) -> Directives {
    let mut directives = Directives::default();
    for (name, value) in &unit.options.defines {
        directives.add(&format!("define {name} {value}"));
    }
    for flag in flags {
        directives.add(&format!("define {}", flag.trim_start_matches("-D")));
    }
    for (option, name) in flag_values(flags) {
        if ["include", "pre-include", "imacros"].contains(&option.as_str()) {
            directives.includes.push(Header {
                name: unit.path_map.portable(&name),
                is_quoted: true,
                takes_first: true,
            });
        }
    }
    directives
}

fn is_below(path: &str, folders: &[String]) -> bool {
    folders.iter().any(|it| Path::new(path).starts_with(it))
}
