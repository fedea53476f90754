//! Where a build's time went, and why each job ran.

use std::{
    fmt,
    time::{Duration, Instant},
};

use crate::support::sync::Shared;

/// Hears of progress: the jobs done, the most that there can be in all, and the area of the last one.
pub(crate) type Progress = Box<dyn Fn(usize, usize, &str) + Send + Sync>;

pub(crate) struct Report {
    started: Instant,
    phases: Shared<Vec<(&'static str, Duration)>>,
    jobs: Shared<Vec<Job>>,
    counts: Shared<(usize, usize)>,
    progress: Option<Progress>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Stage {
    Preprocess,
    Ptx,
    Cubin,
    Host,
    Link,
}

/// One run of a compiler.
pub(crate) struct Job {
    pub stage: Stage,
    pub area: String,
    /// An architecture, or the target triple of host code.
    pub target: String,
    pub took: Duration,
    pub reason: String,
}

impl Report {
    pub fn new(progress: Option<Progress>) -> Self {
        Self {
            started: Instant::now(),
            phases: Shared::default(),
            jobs: Shared::default(),
            counts: Shared::default(),
            progress,
        }
    }

    /// Times one step of the build.
    pub fn phase<T>(&self, name: &'static str, step: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = step();
        self.phases.lock().push((name, started.elapsed()));
        result
    }

    pub fn job(&self, job: Job) {
        self.jobs.lock().push(job);
    }

    /// Says how many jobs are left, at most. A later call knows better.
    pub fn expect(&self, jobs: usize) {
        let (done, total) = &mut *self.counts.lock();
        *total = *done + jobs;
    }

    /// Counts one piece of the announced work as done.
    pub fn advance(&self, area: &str) {
        let (done, total) = &mut *self.counts.lock();
        *done += 1;
        self.progress
            .iter()
            .for_each(|progress| progress(*done, *total, area));
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Preprocess => "preprocess",
            Self::Ptx => "ptx",
            Self::Cubin => "cubin",
            Self::Host => "host",
            Self::Link => "link",
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = |time: Duration| format!("{:9.3} s", time.as_secs_f64());
        writeln!(f, "{}  in all", seconds(self.started.elapsed()))?;
        for (name, took) in &*self.phases.lock() {
            writeln!(f, "{}    {name}", seconds(*took))?;
        }

        let mut jobs = self.jobs.lock();
        writeln!(f, "\nCompiler runs, with their times added up:")?;
        let of_host = [Stage::Host, Stage::Link].into_iter();
        let of_host = of_host.filter(|&stage| jobs.iter().any(|job| job.stage == stage));
        for stage in [Stage::Preprocess, Stage::Ptx, Stage::Cubin]
            .into_iter()
            .chain(of_host)
        {
            let runs = || jobs.iter().filter(|job| job.stage == stage);
            let took = seconds(runs().map(|job| job.took).sum());
            writeln!(f, "{took}  {stage:10} {}", runs().count())?;
        }
        if !jobs.is_empty() {
            writeln!(f, "\nEach run, longest first:")?;
        }
        jobs.sort_by_key(|job| std::cmp::Reverse(job.took));
        let width = jobs
            .iter()
            .map(|job| job.area.chars().count())
            .max()
            .unwrap_or_default();
        jobs.iter().try_for_each(|job| {
            let (took, stage, area) = (seconds(job.took), job.stage, &job.area);
            writeln!(
                f,
                "{took}  {stage:10} {area:width$} {:7}  {}",
                job.target, job.reason
            )
        })
    }
}
