//! `cargo cudakit toolkit`.

use std::fmt;

use serde::Serialize;

use super::{Context, Shell, table::Table};
use crate::{config::Pin, error::Result, toolkit::Finder};

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List the toolkits on this machine, and those that can be installed (the default)
    List,
    /// Install NVIDIA's wheels into the cache through pip or uv, and print the toolkit's root
    Install {
        /// The release, such as 13.0 [default: the package's pin, or the oldest that works here]
        #[arg(value_parser = Pin::parse)]
        version: Option<Pin>,
    },
}

#[derive(Serialize)]
struct Toolkits {
    found: Vec<Found>,
    installable: Vec<&'static str>,
}

#[derive(Serialize)]
struct Found {
    version: Option<String>,
    nvcc: String,
    origin: &'static str,
    /// Whether a build here would use it.
    selected: bool,
    problem: Option<String>,
}

#[derive(Serialize)]
struct Installed {
    version: String,
    root: String,
}

impl Arguments {
    pub fn run(self, context: &Context, shell: &Shell) -> Result<()> {
        let mut config = context.config()?.toolkit;
        if let Some(Command::Install { version }) = self.command {
            config.version = version.or(config.version);
            shell.status("Installing", "the toolkit, unless the cache has it");
            let toolkit = context.with_finder(&config, |finder| {
                let toolkit = finder.fetch()?;
                finder.add_components(&toolkit).map(|()| toolkit)
            })?;
            shell.status("Finished", format_args!("CUDA {}", toolkit.version()));
            return shell.report(&Installed {
                version: toolkit.version().into(),
                root: toolkit.root().display().to_string(),
            });
        }

        let selected = context
            .with_finder(&config, |finder| finder.find_installed())
            .ok()
            .map(|it| it.nvcc);
        (config.version, config.fetch) = (None, None);
        let sightings = context.with_finder(&config, |finder| finder.survey());
        let found = sightings.into_iter().map(|it| Found {
            version: it
                .toolkit
                .as_ref()
                .ok()
                .map(|toolkit| toolkit.version().into()),
            nvcc: it.nvcc.display().to_string(),
            origin: it.origin,
            selected: selected.as_ref() == Some(&it.nvcc),
            problem: it.toolkit.err(),
        });
        shell.report(&Toolkits {
            found: found.collect(),
            installable: Finder::releases(),
        })
    }
}

impl fmt::Display for Toolkits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.found.iter().map(|it| {
            let version = it.version.clone().unwrap_or("unusable".into());
            [
                if it.selected { "*" } else { "" }.into(),
                version,
                it.origin.into(),
                it.nvcc.clone(),
            ]
        });
        match self.found.is_empty() {
            true => writeln!(f, "No toolkit was found.")?,
            false => write!(
                f,
                "{}",
                Table::new(["used", "version", "found through", "nvcc"], rows)
            )?,
        }
        for (nvcc, problem) in self
            .found
            .iter()
            .filter_map(|it| Some((&it.nvcc, it.problem.as_ref()?)))
        {
            writeln!(f, "{nvcc} is unusable: {problem}")?;
        }
        writeln!(
            f,
            "`cargo cudakit toolkit install VERSION` installs {}.",
            self.installable.join(", ")
        )
    }
}

impl fmt::Display for Installed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.root)
    }
}
