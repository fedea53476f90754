//! What a build is doing right now, and how long that will take.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    time::{Duration, Instant},
};

use super::{report::Stage, sync::Shared, words};

/// One job of a phase.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Task {
    pub stage: Stage,
    pub area: String,
    /// An architecture, or the target triple of host code.
    pub target: String,
}

/// The jobs of the build's current phase.
#[derive(Default)]
pub(crate) struct Progress(Shared<Phase>);

#[derive(Default)]
struct Phase {
    name: &'static str,
    done: usize,
    /// Each job with what it took in an earlier build.
    waiting: BTreeMap<Task, Option<Duration>>,
    running: BTreeMap<Task, (Option<Duration>, Instant)>,
    /// For each stage, the time and the number of the finished jobs that the cache did not answer.
    worked: HashMap<Stage, (Duration, u32)>,
}

/// A view of [`Progress`] at one moment.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "cli", derive(serde::Serialize))]
pub(crate) struct Status {
    pub phase: String,
    pub done: usize,
    pub total: usize,
    /// Of this phase. It is unknown until some job has been timed, now or in an earlier build.
    pub seconds_left: Option<usize>,
    /// The oldest first.
    pub running: Vec<Running>,
}

#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "cli", derive(serde::Serialize))]
pub(crate) struct Running {
    pub area: String,
    pub stage: String,
    pub target: String,
    pub seconds: usize,
}

impl Progress {
    pub fn begin_phase(&self, name: &'static str) {
        *self.0.lock() = Phase {
            name,
            ..Phase::default()
        };
    }

    /// Adds a job that will run, with what it took `before`.
    pub fn expect(&self, task: Task, before: Option<Duration>) {
        self.0.lock().waiting.insert(task, before);
    }

    pub fn start(&self, task: &Task) {
        let mut phase = self.0.lock();
        let before = phase.waiting.remove(task).flatten();
        phase.running.insert(task.clone(), (before, Instant::now()));
    }

    /// Puts a running job back among those that wait.
    pub fn postpone(&self, task: &Task) {
        let mut phase = self.0.lock();
        let before = phase.running.remove(task).and_then(|it| it.0);
        phase.waiting.insert(task.clone(), before);
    }

    /// Counts a job as done. `took` is `None` if the cache or another job had its result.
    pub fn finish(&self, task: &Task, took: Option<Duration>) {
        let mut phase = self.0.lock();
        phase.waiting.remove(task);
        phase.running.remove(task);
        phase.done += 1;
        if let Some(took) = took {
            let (time, count) = phase.worked.entry(task.stage).or_default();
            (*time, *count) = (*time + took, *count + 1);
        }
    }

    pub fn status(&self) -> Status {
        let (phase, now) = (self.0.lock(), Instant::now());
        let mut running = Vec::from_iter(phase.running.iter().map(|(task, it)| Running {
            area: task.area.clone(),
            stage: task.stage.to_string(),
            target: task.target.clone(),
            seconds: (now - it.1).as_secs() as usize,
        }));
        running.sort_by_key(|it| std::cmp::Reverse(it.seconds));
        Status {
            phase: phase.name.into(),
            done: phase.done,
            total: phase.done + phase.waiting.len() + running.len(),
            seconds_left: phase.time_left(now).map(|it| it.as_secs() as usize),
            running,
        }
    }
}

impl Phase {
    /// The work that is left, spread over as many jobs as run now, or the longest job if that is more.
    fn time_left(&self, now: Instant) -> Option<Duration> {
        // The short jobs end first. So the time of those that are still running counts too.
        let mean = |stage: Option<Stage>| {
            let counts = |it: Stage| stage.is_none_or(|stage| stage == it);
            let worked = || self.worked.iter().filter(|it| counts(*it.0)).map(|it| it.1);
            let running = self.running.iter().filter(|it| counts(it.0.stage));
            let times = worked()
                .map(|it| it.0)
                .chain(running.map(|it| now - it.1.1));
            times
                .sum::<Duration>()
                .checked_div(worked().map(|it| it.1).sum())
        };
        let means = HashMap::<_, _>::from_iter(self.worked.keys().map(|&it| (it, mean(Some(it)))));
        let of_all = mean(None);
        // Cubins and host code come last, so none may have been timed for most of a long build.
        // In CUTLASS's kernels each takes about an eighth as long as a tier.
        let guess = |stage| Some(of_all? / if stage == Stage::Ptx { 1 } else { 8 });
        let expected = |task: &Task, before: Option<Duration>| {
            before.or(*means.get(&task.stage).unwrap_or(&guess(task.stage)))
        };
        let waiting = self.waiting.iter().map(|(task, it)| expected(task, *it));
        let running = self.running.iter().map(|(task, &(before, started))| {
            // A job that has overrun its estimate is taken to need half as long again.
            let left = expected(task, before)?.checked_sub(now - started);
            Some(left.unwrap_or((now - started) / 2))
        });
        let left: Vec<_> = waiting.chain(running).collect::<Option<_>>()?;
        let spread = left.iter().sum::<Duration>() / self.running.len().max(1) as u32;
        Some(spread.max(*left.iter().max()?))
    }
}

impl Status {
    /// Such as `compile PTX and cubins: 3 of 20 done, about 4 min left`.
    pub fn summary(&self) -> String {
        let count = (self.total > 0).then(|| format!(": {} of {} done", self.done, self.total));
        let left = self.seconds_left.map(words::rough_time);
        let left = left.map(|it| format!(", about {it} left"));
        String::from_iter(
            [Some(self.phase.clone()), count, left]
                .into_iter()
                .flatten(),
        )
    }
}

/// One line, for a log.
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 3;

        f.write_str(&self.summary())?;
        if !self.running.is_empty() {
            let shown = words::list(self.running.iter().take(SHOWN));
            write!(f, "; running {shown}")?;
        }
        match self.running.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

impl fmt::Display for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = words::rough_time(self.seconds);
        write!(f, "{} ({} {}, {time})", self.area, self.stage, self.target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(area: &str) -> Task {
        Task {
            stage: Stage::Ptx,
            area: area.into(),
            target: "sm_80".into(),
        }
    }

    #[test]
    fn the_time_left_comes_from_earlier_builds_and_else_from_the_jobs_that_ended() {
        let (progress, minutes) = (Progress::default(), |it: u64| Duration::from_secs(60 * it));
        progress.begin_phase("compile");
        progress.expect(task("known"), Some(minutes(8)));
        for area in ["a", "b", "c", "d", "e", "cached"] {
            progress.expect(task(area), None);
        }
        progress.finish(&task("cached"), None);
        assert_eq!(progress.status().to_string(), "compile: 1 of 7 done");

        progress.finish(&task("a"), Some(minutes(4)));
        progress.start(&task("b"));
        progress.start(&task("c"));
        let line = progress.status().to_string();
        let expected = "compile: 2 of 7 done, about 12 min left; running b (ptx sm_80, ";
        assert!(line.starts_with(expected), "{line}");
    }

    #[test]
    fn host_code_that_is_not_yet_timed_counts_for_less_than_a_tier() {
        let (progress, stage) = (Progress::default(), Stage::Host);
        progress.expect(Task { stage, ..task("a") }, None);
        progress.finish(&task("a"), Some(Duration::from_secs(80)));
        assert_eq!(progress.status().seconds_left, Some(10));
    }
}
