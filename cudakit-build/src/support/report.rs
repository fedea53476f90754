//! Where a build's time and memory went, and why each job ran.

use std::{
    collections::BTreeMap,
    fmt,
    time::{Duration, Instant},
};

use super::{progress::Progress, sync::Shared};

pub(crate) struct Report {
    started: Instant,
    phases: Shared<Vec<(&'static str, Duration)>>,
    jobs: Shared<Vec<Job>>,
    /// For each area, the time of its compilers and the most bytes that one of them held.
    costs: Shared<BTreeMap<String, (Duration, u64)>>,
    /// How many jobs waited for memory.
    waits: Shared<usize>,
    notes: Shared<Vec<String>>,
    pub progress: Progress,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Stage {
    Download,
    Preprocess,
    Ptx,
    Cubin,
    /// One compiler run of an incremental build.
    Part,
    Host,
    /// The host compiler's check that two areas' structs are the same.
    Types,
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
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            phases: Shared::default(),
            jobs: Shared::default(),
            costs: Shared::default(),
            waits: Shared::default(),
            notes: Shared::default(),
            progress: Progress::default(),
        }
    }

    /// Times one step of the build.
    pub fn phase<T>(&self, name: &'static str, step: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        self.progress.begin_phase(name);
        let result = step();
        self.phases.lock().push((name, started.elapsed()));
        result
    }

    pub fn job(&self, job: Job) {
        self.jobs.lock().push(job);
    }

    pub fn note_cost(&self, area: &str, time: Duration, memory: u64) {
        let mut costs = self.costs.lock();
        let cost = costs.entry(area.into()).or_default();
        *cost = (cost.0 + time, cost.1.max(memory));
    }

    pub fn note_wait(&self) {
        *self.waits.lock() += 1;
    }

    /// Adds a line about how a job went.
    pub fn note(&self, line: String) {
        self.notes.lock().push(line);
    }

    fn fmt_costs(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut costs = Vec::from_iter(self.costs.lock().clone());
        costs.sort_by_key(|it| std::cmp::Reverse(it.1));
        if !costs.is_empty() {
            writeln!(
                f,
                "\nEach area, with the peak memory of its largest compiler:"
            )?;
        }
        for (area, (time, bytes)) in costs {
            let memory = Some(bytes >> 20).filter(|&it| it > 0);
            let memory = memory.map_or("?".into(), |it| it.to_string());
            writeln!(f, "{} {memory:>7} MiB  {area}", seconds(time))?;
        }
        match *self.waits.lock() {
            0 => {}
            count => writeln!(f, "Jobs that waited for memory: {count}")?,
        }
        let mut notes = self.notes.lock();
        notes.sort();
        notes.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

fn seconds(time: Duration) -> String {
    format!("{:9.3} s", time.as_secs_f64())
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Download => "download",
            Self::Preprocess => "preprocess",
            Self::Ptx => "ptx",
            Self::Cubin => "cubin",
            Self::Part => "part",
            Self::Host => "host",
            Self::Types => "types",
            Self::Link => "link",
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
        self.fmt_costs(f)?;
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
