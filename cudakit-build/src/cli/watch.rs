//! `cargo cudakit watch`.

use std::{
    fmt, thread,
    time::{Duration, Instant},
};

use serde::Serialize;

use super::{Context, Shell, shell, table::Table};
use crate::{cache::RunningBuild, error::Result, pipeline::LOG_INTERVAL, support::words};

const REFRESH: Duration = Duration::from_millis(500);

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// Print the state once, as with --json, instead of following it until the builds end
    #[arg(long)]
    once: bool,
}

#[derive(Serialize)]
struct Builds {
    builds: Vec<RunningBuild>,
}

impl Arguments {
    pub fn run(self, context: &Context, shell: &Shell) -> Result<()> {
        let look = || Builds {
            builds: context.cache.running(),
        };
        let mut now = look();
        if self.once || shell.is_json() || now.builds.is_empty() {
            return shell.report(&now);
        }
        let (screen, mut printed) = (shell.live_text(), None::<Instant>);
        while !now.builds.is_empty() {
            if !screen.is_hidden() {
                screen.set_message(anstream::adapter::strip_str(&now.to_string()).to_string());
            } else if printed.is_none_or(|it| it.elapsed() >= LOG_INTERVAL) {
                shell.print(&now)?;
                printed = Some(Instant::now());
            }
            thread::sleep(REFRESH);
            now = look();
        }
        screen.finish_and_clear();
        shell.status("Ended", "no build is running any more");
        Ok(())
    }
}

impl fmt::Display for Builds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.builds.is_empty() {
            return writeln!(f, "No build that uses this cache is running.");
        }
        self.builds.iter().try_for_each(|build| {
            let (root, time) = (build.root.display(), words::rough_time(build.seconds));
            let heading = format!("{} ({root}), running for {time}", build.package);
            let rows = build.status.running.iter().map(|it| {
                let time = words::rough_time(it.seconds);
                [it.area.clone(), it.stage.clone(), it.target.clone(), time]
            });
            writeln!(f, "{}", shell::plain(&heading))?;
            writeln!(f, "{}", shell::plain(&build.status.summary()))?;
            write!(f, "{}", Table::new(["area", "step", "for", "time"], rows))
        })
    }
}
