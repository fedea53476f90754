//! Runs each job of a build when there is memory for it, and records what it took.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use crate::{
    cache::{Cache, Key, record},
    config,
    error::{Error, Result},
    frontend::{CompileError, Context},
    support::{
        memory::{self, MemoryGate, Need},
        process,
        progress::Task,
        report::Stage,
        sync::Shared,
    },
};

const MIB: u64 = 1 << 20;

/// What one stage of an area took the last time that a compiler ran for it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cost {
    pub time: Duration,
    /// In bytes, or 0 where the system does not tell.
    memory: u64,
}

record!(Cost: time, memory);

/// The costs of one stage of an area, by [`Task::target`].
type Costs = BTreeMap<String, Cost>;

impl Cost {
    pub fn recall(cache: &Cache, package: &str, area: &str, stage: Stage) -> Costs {
        cache
            .get(&Self::key(package, area, stage))
            .unwrap_or_default()
    }

    fn key(package: &str, area: &str, stage: Stage) -> Key<Costs> {
        Key::for_any_revision("costs", (package, area, stage.to_string()))
    }
}

pub(super) struct Supervisor<'a> {
    pub context: &'a Context<'a>,
    gate: MemoryGate,
    /// The costs that were looked up or measured so far, by area.
    costs: Shared<HashMap<(String, Stage), Costs>>,
    /// The most memory that each stage has taken in this build.
    highest: Shared<HashMap<Stage, u64>>,
    has_failed: AtomicBool,
}

impl<'a> Supervisor<'a> {
    pub fn new(context: &'a Context<'a>) -> Result<Self> {
        let limit = config::size_variable("CUDAKIT_MEMORY")?;
        let available = || memory::available(Path::new("/"));
        Ok(Self {
            context,
            gate: MemoryGate::new(limit.unwrap_or(u64::MAX), available),
            costs: Shared::default(),
            highest: Shared::default(),
            has_failed: AtomicBool::new(false),
        })
    }

    /// Counts `task` among the work that is left.
    pub fn expect(&self, task: Task) {
        let before = self.cost(&task).map(|it| it.time);
        self.context.report.progress.expect(task, before);
    }

    /// Does the `work` of `task`, whose code has that `weight`. If a compiler runs out of memory, it
    /// is done once more with no other job beside it.
    ///
    /// A job that is still waiting for memory when another fails is dropped, and gives the default.
    pub fn run<T: Default>(
        &self,
        task: &Task,
        weight: usize,
        work: impl Fn() -> Result<T>,
    ) -> Result<T> {
        let result = self
            .attempt(task, weight, work)
            .unwrap_or_else(|| Ok(T::default()));
        result.inspect_err(|_| self.has_failed.store(true, Relaxed))
    }

    /// Like [`run`](Self::run), for work whose failure does not end the build. A dropped job gives `None`.
    pub fn attempt<T>(
        &self,
        task: &Task,
        weight: usize,
        work: impl Fn() -> Result<T>,
    ) -> Option<Result<T>> {
        let report = self.context.report;
        let mut is_retry = false;
        loop {
            let reservation = self.gate.enter(&|| match is_retry {
                true => Need::Alone,
                false => Need::Bytes(self.expected_memory(task, weight)),
            });
            if reservation.has_waited {
                if self.has_failed.load(Relaxed) {
                    return None;
                }
                report.note_wait();
            }
            report.progress.start(task);
            let started = Instant::now();
            let (mut result, peak) = process::measured(&work);
            let cost = peak.map(|memory| Cost {
                time: started.elapsed(),
                memory,
            });
            cost.inspect(|&cost| self.record(task, cost, result.is_ok()));

            if !is_retry && result.as_mut().is_err_and(ran_out_of_memory) {
                let Task {
                    stage,
                    area,
                    target,
                } = task;
                report.note(format!(
                    "Ran out of memory, and was retried alone: {stage} {area} {target}"
                ));
                report.progress.postpone(task);
                is_retry = true;
                continue;
            }
            report.progress.finish(task, cost.map(|it| it.time));
            return Some(result);
        }
    }

    /// What the task took before, or else the costliest other architecture of its area.
    fn cost(&self, task: &Task) -> Option<Cost> {
        self.with_costs(task, |costs| {
            let largest = || costs.values().max_by_key(|it| it.memory);
            costs.get(&task.target).or_else(largest).copied()
        })
    }

    fn with_costs<T>(&self, task: &Task, work: impl FnOnce(&mut Costs) -> T) -> T {
        let Context { cache, project, .. } = self.context;
        let mut all = self.costs.lock();
        let known = all.entry((task.area.clone(), task.stage));
        work(known.or_insert_with(|| Cost::recall(cache, &project.package, &task.area, task.stage)))
    }

    /// Records what a task took. The cost of a failed run, which ended early, counts for this build's
    /// guesses and is not stored for later builds.
    fn record(&self, task: &Task, cost: Cost, is_complete: bool) {
        let Context { cache, project, .. } = self.context;
        let Task {
            area,
            stage,
            target,
        } = task;
        self.context.report.note_cost(area, cost.time, cost.memory);
        let mut highest = self.highest.lock();
        highest
            .entry(*stage)
            .and_modify(|it| *it = cost.memory.max(*it))
            .or_insert(cost.memory);
        drop(highest);
        if is_complete {
            self.with_costs(task, |costs| {
                costs.insert(target.clone(), cost);
                cache.put(&Cost::key(&project.package, area, *stage), costs);
            });
        }
    }

    /// The memory that the task took in an earlier build. For a new task, the most that its stage has
    /// taken in this build, or a guess if that is more.
    fn expected_memory(&self, task: &Task, weight: usize) -> u64 {
        let before = self.cost(task).map(|it| it.memory).filter(|&it| it > 0);
        let peak = before.unwrap_or_else(|| {
            let highest = self.highest.lock().get(&task.stage).copied();
            first_guess(task.stage, weight).max(highest.unwrap_or_default())
        });
        // The peak is that of the largest process, so leave room for nvcc and its shell.
        peak + peak / 8
    }
}

/// Guesses the memory of a compile that has never run, from the `weight` of its code in bytes.
fn first_guess(stage: Stage, weight: usize) -> u64 {
    match stage {
        Stage::Preprocess => 128 * MIB,
        _ => (400 * MIB + 1000 * weight as u64).min(4096 * MIB),
    }
}

fn ran_out_of_memory(error: &mut Error) -> bool {
    let refusal = error.downcast_mut::<CompileError>();
    refusal.is_some_and(|it| it.ran_out_of_memory())
}
