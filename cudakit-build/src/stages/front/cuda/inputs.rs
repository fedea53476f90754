//! All that one run of the preprocessor depended on, and whether that is known in full.

use std::{path::Path, sync::Arc};

use cudakit_core::target::Arch;

use super::{
    Paths, Run,
    directives::{Directives, Header, hide_a_probe},
    footprint::Tracer,
    text::Marker,
};
use crate::{
    bundle::origin,
    cache::Key,
    config::flag_values,
    error::Result,
    project::{OUTSIDE, is_of_machine, is_of_project},
    stages::{
        Session, Subject,
        front::observed::{Observed, footprint_id},
    },
};

pub(super) struct Inputs {
    pub project: Arc<Observed>,
    pub system: Arc<Observed>,
    /// Whether the text is sure to be the same for as long as those footprints are.
    pub are_known: bool,
}

impl Session<'_> {
    /// Records the footprints of `run`, and has Cargo watch them.
    pub(super) fn inputs_of(&self, subject: &Subject, arch: Arch, run: &Run) -> Result<Inputs> {
        let (places, text) = (&subject.places, &run.text);
        let (mut own, others): (Paths, Paths) =
            text.files.iter().cloned().partition(|it| is_of_project(it));
        own.insert(subject.area.source.clone());

        let flags = self.all_flags(subject, arch);
        let given = self.given_folders(&flags);
        let mut added = given.clone();
        added.extend(self.folders_in("CPLUS_INCLUDE_PATH"));
        let mut foreign = text.outside.clone();
        foreign.extend(others.iter().filter(|it| is_below(it, &added)).cloned());
        let tracer = Tracer {
            places,
            files: self.files,
            search: &run.search,
            foreign: &foreign,
            directives: &self.scratchpad.cuda.directives,
        };

        let mut paths = tracer.of_project(&own);
        let command_line = Arc::new(command_line(subject, arch, &flags));
        paths.extend(tracer.asked_by("", &command_line));
        paths.extend(self.computed_includes(subject, arch, run, &tracer, &own)?);

        let mut directives = vec![command_line];
        directives.extend(own.iter().map(|it| tracer.directives_of(it)));
        if hide_a_probe(&directives) {
            paths.extend(tracer.all_in_reach(&own, &directives));
        }
        directives.extend(others.iter().map(|it| tracer.directives_of(it)));
        let hides_probe = hide_a_probe(&directives);
        if hides_probe {
            // A bundle does not depend on a probe in a system header, but this machine's build does.
            let mut reach = tracer.all_in_reach(&own, &directives);
            reach.extend(added.iter().map(|folder| format!("{folder}/")));
            let list = Vec::from_iter(reach).join("\0");
            self.observe(subject, footprint_id(&list), &list);
        }

        // A header that was only probed for is not among those that were read.
        let found = paths.iter().chain(&others);
        let found = found.filter(|it| is_below(it, &given) && tracer.is_file(it));
        let outsiders = Paths::from_iter(found.chain(&text.outside).cloned());
        let name = |path: &String| origin::name_outsider(path.as_ref(), places, self.env);
        paths.extend(outsiders.iter().map(name));

        // The compiler opened these, and their names do not lead back to them.
        let may_be_made_up = directives.iter().any(|it| it.renames_itself);
        for file in text.files.iter().filter(|it| !tracer.is_file(it)) {
            if !may_be_made_up || file.contains(char::REPLACEMENT_CHARACTER) {
                let path = places.real(file);
                let name = path.file_name().unwrap_or_default().display();
                paths.insert(format!("{OUTSIDE}{name}"));
                let folder = path.ancestors().find(|it| it.is_dir());
                folder.inspect(|folder| self.env.watch(folder));
            }
        }

        let shared = Key::new("system")
            .with(subject.layout)
            .with_all(&run.search)
            .with_all(&others)
            .with_all(&foreign);
        let system = self.scratchpad.cuda.system.get(shared.finish(), || {
            self.record_footprint(subject, tracer.of_system(&others))
        });
        // If a file changed under the preprocessor, its text may belong to neither version.
        let is_settled =
            |it: &String| tracer.is_file(it) && self.files.is_settled(&places.real(it));
        Ok(Inputs {
            project: self.record_footprint(subject, paths),
            system,
            are_known: !hides_probe
                && !text.sees_clock
                && own.iter().chain(&others).all(is_settled),
        })
    }

    /// The paths tried for the includes that macros name, which takes a second run to learn.
    ///
    /// Line markers and `-MD` both leave out a `#pragma once` header that has the bytes and the date
    /// of one that GCC has read. `-dI` prints every `#include`, with its macros expanded.
    fn computed_includes(
        &self,
        subject: &Subject,
        arch: Arch,
        run: &Run,
        tracer: &Tracer,
        own: &Paths,
    ) -> Result<Vec<String>> {
        let users = own.iter().chain(tracer.foreign);
        let askers = Vec::from_iter(users.filter(|it| tracer.directives_of(it).computes_include));
        // MSVC has no such flag, and tells headers apart by their paths.
        if askers.is_empty() || self.toolkit.host.is_msvc() {
            return Ok(Vec::new());
        }
        let mut options = subject.area.options(arch);
        options.flags.push("-Xcompiler=-dI".into());
        let output = self.nvcc.preprocess(subject.unit(arch, &options))?;

        let (mut asked, mut is_asker) = (Directives::default(), false);
        let text = String::from_utf8_lossy(&output.text);
        for line in text.lines().filter(|line| line.starts_with('#')) {
            if let Some(marker) = Marker::parse(line) {
                // After a `#line`, the name is not that of a file that was read.
                let file = marker.path(&run.places);
                let was_read = own.contains(&file) || run.text.files.contains(&file);
                is_asker = askers.contains(&&file) || !was_read;
            } else if is_asker {
                asked.add(&line[1..]);
            }
        }
        let paths = askers.iter().flat_map(|it| tracer.asked_by(it, &asked));
        Ok(paths.collect())
    }

    /// The folders of headers that flags and variables add, by their absolute paths.
    fn given_folders(&self, flags: &[String]) -> Vec<String> {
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
        let named = named.map(|(_, folder)| folder.trim_end_matches('/').to_owned());
        // The compiler ignores an attempt to add its own folder again.
        let all = named.chain(self.folders_in("CPATH"));
        Vec::from_iter(all.filter(|it| is_of_machine(it) && it != "/usr/include"))
    }

    fn folders_in(&self, variable: &str) -> impl Iterator<Item = String> {
        let folders = self.env.folders(variable).into_iter();
        folders.map(|it| it.to_string_lossy().trim_end_matches('/').to_owned())
    }
}

/// The defines and the flags, as the directives that they amount to.
fn command_line(subject: &Subject, arch: Arch, flags: &[String]) -> Directives {
    let mut directives = Directives::default();
    for (name, value) in subject.area.options(arch).defines {
        directives.add(&format!("define {name} {value}"));
    }
    for flag in flags {
        directives.add(&format!("define {}", flag.trim_start_matches("-D")));
    }
    for (option, name) in flag_values(flags) {
        if ["include", "pre-include", "imacros"].contains(&option.as_str()) {
            directives.includes.push(Header {
                name: subject.places.portable(&name),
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
