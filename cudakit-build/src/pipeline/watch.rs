//! Tells how a build is going while it runs.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use super::BuildRunner;
use crate::{cache::RunningBuild, support::progress::Status};

/// How often a log gets a line.
pub(crate) const LOG_INTERVAL: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_millis(250);
/// How often the status is written for `cargo cudakit watch`. A build that is shorter writes none.
const STATUS_INTERVAL: Duration = Duration::from_secs(1);

impl BuildRunner<'_> {
    /// Does `work`, and meanwhile gives its status to `show` once in each `interval`.
    pub fn watched<T>(
        &self,
        interval: Duration,
        show: &(dyn Fn(&Status) + Sync),
        work: impl FnOnce() -> T,
    ) -> T {
        let started = Instant::now();
        let (working, ended) = mpsc::channel::<()>();
        let watch = move || {
            let (mut file, mut shown, mut written) = (None, started, started);
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if is_due(&mut shown, interval) {
                    show(&self.report.progress.status());
                }
                if is_due(&mut written, STATUS_INTERVAL)
                    && let Ok(file) = file.get_or_insert_with(|| self.cache.status_file())
                {
                    file.update(&RunningBuild {
                        package: self.project.package.clone(),
                        root: self.project.root.clone(),
                        seconds: started.elapsed().as_secs() as usize,
                        status: self.report.progress.status(),
                    });
                }
            }
        };
        thread::scope(|scope| {
            // Dropping it, also in a panic, ends the thread.
            let _working = working;
            scope.spawn(watch);
            work()
        })
    }
}

fn is_due(last: &mut Instant, interval: Duration) -> bool {
    let is_due = last.elapsed() >= interval;
    if is_due {
        *last = Instant::now();
    }
    is_due
}
