//! `cargo cudakit verify`.

use std::{fs, path::PathBuf};

use cudakit_core::bundle::{Folder, StoredFile};
use serde::Serialize;

use super::{Context, Shell, context::FOLDER, shell};
use crate::{
    bundle::{PrebuiltError, download, prebuilt, render},
    error::Result,
    project::{PrebuiltUrl, Project},
    support::progress::Progress,
};

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// The bundle's folder
    #[arg(value_name = "DIR")]
    bundle: PathBuf,
    /// The target triple that the bundle must have host code for [default: any]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Check the hashes alone, even in a package
    #[arg(long)]
    hashes_only: bool,
}

#[derive(Serialize)]
struct Verdict<'a> {
    ok: bool,
    artifacts: usize,
    sources_checked: bool,
    problems: &'a [String],
}

impl Arguments {
    pub fn run(self, context: &Context, shell: &Shell) -> Result<()> {
        let sources_checked = context.has_project() && !self.hashes_only;
        let mut artifacts = 0;
        let mut result = self.check(context, shell, sources_checked, &mut artifacts);
        let problems = match &mut result {
            Ok(()) => Vec::new(),
            Err(error) => match error.downcast_mut::<PrebuiltError>() {
                Some(stale) => stale.differences.clone(),
                None => vec![error.to_string()],
            },
        };
        shell.json(&Verdict {
            ok: result.is_ok(),
            artifacts,
            sources_checked,
            problems: &problems,
        })?;
        result?;
        let sources = if sources_checked {
            "it matches the sources"
        } else {
            "no sources were compared"
        };
        shell.status(
            "Verified",
            format_args!(
                "{}: {} intact, and {sources}",
                self.bundle.display(),
                shell::count(artifacts, "artifact")
            ),
        );
        Ok(())
    }

    /// Downloads `files` anew and checks them, if the bundle is the package's own and it names a
    /// server. Returns whether it did.
    fn check_server(&self, context: &Context, files: &[StoredFile], shell: &Shell) -> Result<bool> {
        let project = &context.project()?;
        let Project {
            prebuilt: Some(own),
            prebuilt_url: PrebuiltUrl::Folder(url),
            ..
        } = project
        else {
            return Ok(false);
        };
        if fs::canonicalize(own).ok() != fs::canonicalize(&self.bundle).ok() {
            return Ok(false);
        }
        let count = shell::count(files.len(), "artifact");
        shell.status("Downloading", format_args!("{count} from {url}"));
        download::download(files, url, context.fetcher(project), &Progress::default())?;
        Ok(true)
    }

    /// Counts the artifacts that are intact in `intact`.
    fn check(
        &self,
        context: &Context,
        shell: &Shell,
        with_sources: bool,
        intact: &mut usize,
    ) -> Result<()> {
        let folder = Folder::open(&self.bundle)?;
        let lacks = |file: &StoredFile| !prebuilt::has_file(&folder, *file);
        let (mut missing, mut local): (Vec<_>, Vec<_>) = folder.manifest().files().partition(lacks);
        if !missing.is_empty()
            && context.has_project()
            && self.check_server(context, &missing, shell)?
        {
            *intact += missing.len();
        } else {
            local.append(&mut missing);
        }
        for file in local {
            folder.read(file)?;
            *intact += 1;
        }
        if !with_sources {
            return Ok(());
        }
        super::build::warn_of_outsiders(shell, folder.manifest());
        let any_target = folder.manifest().archives.first().map(|it| &*it.target);
        let project = context.project_for(self.target.as_deref().or(any_target))?;
        let mut differences = match prebuilt::wanted_part(folder.manifest(), &project, &context.env)
        {
            Ok(manifest) => {
                // What a build script would do next must work too.
                render(&manifest, &project, FOLDER)?;
                Vec::new()
            }
            Err(differences) => differences,
        };
        let areas = folder.manifest().areas.iter();
        let gone = areas.filter(|area| project.areas.iter().all(|it| it.name != area.name));
        differences
            .extend(gone.map(|area| format!("area `{}`: the project no longer has it", area.name)));
        match differences.is_empty() {
            true => Ok(()),
            false => Err(PrebuiltError {
                folder: self.bundle.clone(),
                differences,
                has_variants: project.has_variants,
                toolkit: None,
            }
            .into()),
        }
    }
}
