//! Runs jobs in parallel, within Cargo's limit.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    num::NonZero,
    panic::{self, AssertUnwindSafe},
    sync::{OnceLock, mpsc},
    thread,
};

use jobserver::{Acquired, Client};

use crate::support::{env::Env, sync::Shared};

enum Event {
    /// The jobserver granted a token, or broke.
    Token(Option<Acquired>),
    /// A job ended, and its outcome can be taken.
    Done,
}

/// Runs `jobs`, and the jobs that they return, greatest first.
///
/// After a failure nothing more starts, and the running jobs finish so that their work is kept.
/// Returns every failure.
pub(crate) fn run<J: Ord + Send, E: Send>(
    jobs: Vec<J>,
    work: &(dyn Fn(J) -> Result<Vec<J>, E> + Sync),
) -> Vec<E> {
    match jobs.is_empty() {
        true => Vec::new(),
        false => run_under(jobserver(), jobs, work),
    }
}

fn run_under<J: Ord + Send, E: Send>(
    server: Option<Client>,
    jobs: Vec<J>,
    work: &(dyn Fn(J) -> Result<Vec<J>, E> + Sync),
) -> Vec<E> {
    let (notify, events) = mpsc::channel();
    let outcomes = Shared::<Vec<_>>::default();
    let granted = notify.clone();
    let helper = server.and_then(|server| {
        let forward = move |token: std::io::Result<_>| drop(granted.send(Event::Token(token.ok())));
        server.into_helper_thread(forward).ok()
    });

    let mut waiting = BinaryHeap::from(jobs);
    let mut failures = Vec::new();
    // This process holds one token from the start, so one job always runs without asking.
    let mut tokens: Vec<Acquired> = Vec::new();
    let (mut running, mut asked) = (0, false);
    thread::scope(|scope| {
        loop {
            while running <= tokens.len()
                && let Some(job) = waiting.pop()
            {
                scope.spawn(|| {
                    let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(job)));
                    outcomes.lock().push(outcome);
                    // The receiver outlives the scope.
                    let _ = notify.send(Event::Done);
                });
                running += 1;
            }
            if running == 0 {
                break;
            }
            tokens.truncate(running - 1);
            if let Some(helper) = &helper
                && !asked
                && !waiting.is_empty()
            {
                helper.request_token();
                asked = true;
            }
            match events.recv().expect("this thread holds a sender") {
                Event::Token(Some(token)) => {
                    tokens.push(token);
                    asked = false;
                }
                // Go on with the tokens in hand, and ask for no more.
                Event::Token(None) => {}
                Event::Done => {
                    running -= 1;
                    let outcome = outcomes.lock().remove(0);
                    match outcome {
                        Ok(Ok(more)) => waiting.extend(more),
                        Ok(Err(failure)) => failures.push(failure),
                        Err(payload) => panic::resume_unwind(payload),
                    }
                    if !failures.is_empty() {
                        waiting.clear();
                    }
                }
            }
        }
    });
    failures
}

/// Deals the indices of `costs` into at most `count` shares: the costliest first, each to the share
/// that has least so far. The longest share is then within 4/3 of the best split's.
pub(crate) fn split(costs: &[u64], count: usize) -> Vec<Vec<usize>> {
    let mut order = Vec::from_iter(0..costs.len());
    order.sort_by_key(|&at| Reverse(costs[at]));
    let mut shares = vec![(0, Vec::new()); count.min(costs.len())];
    for at in order {
        if let Some((sum, members)) = shares.iter_mut().min_by_key(|it| (it.0, it.1.len())) {
            *sum += costs[at];
            members.insert(members.partition_point(|&it| it < at), at);
        }
    }
    shares.into_iter().map(|it| it.1).collect()
}

/// The most jobs that can run at once: `NUM_JOBS`, or else all cores.
pub(crate) fn limit() -> usize {
    let given =
        Env::untracked("NUM_JOBS").and_then(|it| it.to_str()?.parse::<NonZero<usize>>().ok());
    let limit = given.or_else(|| thread::available_parallelism().ok());
    limit.map_or(1, |it| it.get().min(1024))
}

/// Lets `command`, which runs as one job, start more within the same limit.
pub(crate) fn share(command: &mut std::process::Command) {
    if let Some(server) = jobserver() {
        server.configure(command);
    }
}

/// Cargo's or make's jobserver, or else one of our own for the [`limit`].
fn jobserver() -> Option<Client> {
    static CLIENT: OnceLock<Option<Client>> = OnceLock::new();
    let own = || Client::new(limit() - 1).ok();
    let inherited = || {
        // SAFETY: the descriptors named in the environment were inherited for this purpose, and
        // nothing in this process owns or closes them. The call checks that they are open pipes,
        // and works on duplicates. The `OnceLock` makes it happen once.
        unsafe { Client::from_env_ext(true) }.client.ok()
    };
    CLIENT.get_or_init(|| inherited().or_else(own)).clone()
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Barrier,
        atomic::{AtomicUsize, Ordering::SeqCst},
    };

    use super::*;
    use crate::support::sync::Shared;

    #[test]
    fn the_greatest_job_runs_first_and_can_add_more() {
        let order = Shared::<Vec<u32>>::default();
        let failures: Vec<()> = run_under(None, vec![1, 5, 3], &|job| {
            order.lock().push(job);
            Ok(if job == 5 { vec![2, 4] } else { vec![] })
        });
        assert!(failures.is_empty());
        assert_eq!(*order.lock(), [5, 4, 3, 2, 1]);
    }

    #[test]
    fn shares_have_even_costs_and_none_is_empty() {
        assert_eq!(split(&[1, 9, 4, 4], 2), [vec![1], vec![0, 2, 3]]);
        assert_eq!(split(&[0, 0], 5), [[0], [1]]);
    }

    #[test]
    fn nothing_starts_after_a_failure() {
        assert_eq!(run_under(None, vec![1, 2, 3], &Err), [3]);
    }

    #[test]
    fn every_token_is_used_and_given_back() {
        let server = Client::new(2).unwrap();
        let (running, most, three) = (AtomicUsize::new(0), AtomicUsize::new(0), Barrier::new(3));
        let _: Vec<()> = run_under(Some(server.clone()), (0..30).collect(), &|job: u32| {
            most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
            if job >= 27 {
                three.wait();
            }
            running.fetch_sub(1, SeqCst);
            Ok(vec![])
        });
        assert_eq!(most.into_inner(), 3);
        assert_eq!(server.available().unwrap(), 2);
    }
}
