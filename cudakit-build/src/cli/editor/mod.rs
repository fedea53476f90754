//! `cargo cudakit editor`.

mod clang;
mod database;
mod files;
mod source_root;

use std::{collections::BTreeMap, path::PathBuf};

use cudakit_core::target::Arch;
use database::{Database, Entry};
use serde::Serialize;

use super::{Context, Shell, arch, shell};
use crate::{
    config::Options,
    error::Result,
    project::{Area, Project, SourceKind},
    toolkit::Toolkit,
};

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// The architecture whose code the editor sees [default: the newest that each area is built for]
    #[arg(long, value_name = "ARCH")]
    arch: Option<Arch>,
    /// The folder for compile_commands.json [default: the package's]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// What `editor` reports.
#[derive(Serialize)]
struct Written {
    compile_commands: String,
    /// The sources and headers that it has a command for.
    files: usize,
    /// The folder in which the paths of line information start, if it could be made.
    source_root: Option<String>,
}

impl Arguments {
    pub fn run(self, context: &Context, shell: &Shell) -> Result<()> {
        let mut project = context.project()?;
        project.warnings.iter().for_each(|it| shell.warn(it));
        project
            .areas
            .retain(|it| matches!(it.kind, SourceKind::Cuda));
        if project.areas.is_empty() {
            shell.warn("the package has no C++ sources, so clangd has nothing to read");
        }
        let database = Database::claim(self.out.as_deref().unwrap_or(&project.root))?;
        Options::check_variables(&context.env)?;
        let toolkit = context.with_finder(&project.toolkit, |it| it.find())?;
        self.arch.map(|it| toolkit.require(it)).transpose()?;
        for (name, headers) in project.headers() {
            context.fetcher(&project).headers(name, headers)?;
        }

        let entries = self.entries(context, &project, &toolkit)?;
        database.write(&entries)?;
        let compile_commands = database.path().display().to_string();
        let files = shell::count(entries.len(), "file");
        shell.status("Wrote", format_args!("{compile_commands} ({files})"));

        // clangd needs no links, and Windows lets few users make them.
        let source_root = match source_root::lay_out(&project, &toolkit, shell) {
            Ok(folder) => Some(folder.display().to_string()),
            Err(error) => {
                shell.warn(format_args!("debuggers get no source root: {error}"));
                None
            }
        };
        if let Some(folder) = &source_root {
            shell.status(
                "Linked",
                format_args!("{folder} (the source root for debuggers)"),
            );
        }
        shell.json(&Written {
            compile_commands,
            files: entries.len(),
            source_root,
        })
    }

    /// One command for each source and header.
    fn entries(
        &self,
        context: &Context,
        project: &Project,
        toolkit: &Toolkit,
    ) -> Result<Vec<Entry>> {
        let mut common = vec![clang::curand_stand_in(&context.cache)?];
        common.extend(clang::standard_library(toolkit));
        let mut flags = BTreeMap::new();
        for area in &project.areas {
            if let Some(arch) = self.arch.or_else(|| arch::newest(project, area, toolkit)) {
                let own = clang::flags(area, arch, toolkit)?;
                flags.insert(&area.name, [own, common.clone()].concat());
            }
        }
        let entry = |(file, area): (PathBuf, &Area)| {
            Some(Entry::new(&project.root, &file, flags.get(&area.name)?))
        };
        Ok(files::with_areas(project)
            .into_iter()
            .filter_map(entry)
            .collect())
    }
}
