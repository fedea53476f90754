//! `cargo cudakit cache`.

use std::fmt;

use serde::Serialize;

use super::{Context, Shell, shell};
use crate::{config, error::Result};

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Show where the cache is, and how much it holds (the default)
    Show,
    /// Remove the results that were used longest ago; toolkits and headers stay
    Prune {
        /// How much to leave, such as 500MB or 0 [default: the cache's limit]
        #[arg(long, value_name = "SIZE", value_parser = config::parse_size)]
        max_size: Option<u64>,
    },
}

#[derive(Serialize)]
struct Summary {
    folder: String,
    entries: usize,
    bytes: u64,
    limit: u64,
}

impl Arguments {
    pub fn run(self, context: &Context, shell: &Shell) -> Result<()> {
        let cache = &context.cache;
        let mut size = cache.prune(u64::MAX);
        if let Some(Command::Prune { max_size }) = self.command {
            let before = std::mem::replace(&mut size, cache.prune(max_size.unwrap_or(cache.limit)));
            shell.status(
                "Removed",
                shell::size(before.bytes.saturating_sub(size.bytes)),
            );
        }
        let folder = cache.folder.display().to_string();
        shell.report(&Summary {
            folder,
            entries: size.entries,
            bytes: size.bytes,
            limit: cache.limit,
        })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, limit) = (shell::size(self.bytes), shell::size(self.limit));
        writeln!(
            f,
            "{}: {}, {size} of at most {limit}",
            self.folder,
            shell::count(self.entries, "result")
        )
    }
}
