//! The `cargo cudakit` command. It is public for its binary alone.

mod arch;
mod build;
mod cache;
mod context;
mod diff;
mod doctor;
mod editor;
mod fetch;
mod inspect;
mod matrix;
mod merge;
mod selection;
mod shard;
mod shell;
mod show;
mod table;
mod toolkit;
mod verify;
mod watch;

use std::{path::PathBuf, process::ExitCode};

use clap::{ColorChoice, Parser, Subcommand};
use context::Context;
use selection::Selection;
use shell::Shell;
#[cfg(any(test, cudakit_fuzz))]
pub(crate) use show::ptx::kernel as ptx_of_kernel;

use crate::error::Result;

/// Cargo's exit codes for a wrong command line, and for a command that failed.
const USAGE: u8 = 1;
const FAILURE: u8 = 101;

/// Build, merge and examine bundles of CUDA kernels
#[derive(Debug, Parser)]
#[command(name = "cargo-cudakit", bin_name = "cargo cudakit", version, styles = shell::HELP_STYLES)]
#[command(
    after_help = "Settings come from cudakit.toml and the CUDAKIT_* variables, as they do for build.rs."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Path to the package's Cargo.toml
    #[arg(
        long,
        global = true,
        value_name = "PATH",
        help_heading = "Common options"
    )]
    manifest_path: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long, global = true, help_heading = "Common options")]
    json: bool,
    /// Do not print progress and status messages
    #[arg(short, long, global = true, help_heading = "Common options")]
    quiet: bool,
    /// Coloring
    #[arg(
        long,
        global = true,
        value_name = "WHEN",
        default_value = "auto",
        help_heading = "Common options"
    )]
    color: ColorChoice,
    /// Download nothing
    #[arg(long, global = true, help_heading = "Common options")]
    offline: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Compile the package's kernels into a bundle
    Build(build::Arguments),
    /// Print one kernel's PTX, machine code or launcher
    Show(show::Arguments),
    /// Tell clangd how the kernels are compiled, and debuggers where their sources are
    Editor(editor::Arguments),
    /// Download what a later offline build needs
    Fetch(fetch::Arguments),
    /// Follow the builds that are running, with the time that they have left
    Watch(watch::Arguments),
    /// Print the package's shards as a GitHub Actions matrix
    Matrix(matrix::Arguments),
    /// Join shards into one bundle
    Merge(merge::Arguments),
    /// Check a bundle's hashes and, in a package, that it matches the sources
    Verify(verify::Arguments),
    /// Show what a bundle holds, or what a GPU would get from it
    Inspect(inspect::Arguments),
    /// Show how the kernels of two bundles differ
    Diff(diff::Arguments),
    /// Check the toolkit, the host compiler, the driver and the GPUs
    Doctor,
    /// List or install toolkits
    Toolkit(toolkit::Arguments),
    /// Show or prune the cache
    Cache(cache::Arguments),
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    // Cargo passes the subcommand's own name first.
    let words = std::env::args_os()
        .enumerate()
        .filter(|(at, word)| *at != 1 || word != "cudakit");
    let arguments = match Arguments::try_parse_from(words.map(|(_, word)| word)) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { USAGE } else { 0 });
        }
    };
    let shell = Shell::new(arguments.color, arguments.quiet, arguments.json);
    match run(arguments, &shell) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            shell.error(&error);
            ExitCode::from(FAILURE)
        }
    }
}

fn run(arguments: Arguments, shell: &Shell) -> Result<()> {
    let context = &Context::new(
        arguments.manifest_path.as_deref(),
        arguments.offline,
        arguments.selection,
    )?;
    match arguments.command {
        Command::Build(it) => it.run(context, shell),
        Command::Show(it) => it.run(context, shell),
        Command::Editor(it) => it.run(context, shell),
        Command::Fetch(it) => it.run(context, shell),
        Command::Watch(it) => it.run(context, shell),
        Command::Matrix(it) => it.run(context, shell),
        Command::Merge(it) => it.run(context, shell),
        Command::Verify(it) => it.run(context, shell),
        Command::Inspect(it) => it.run(shell),
        Command::Diff(it) => it.run(shell),
        Command::Doctor => doctor::run(context, shell),
        Command::Toolkit(it) => it.run(context, shell),
        Command::Cache(it) => it.run(context, shell),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_arguments_are_consistent() {
        <super::Arguments as clap::CommandFactory>::command().debug_assert();
    }
}
