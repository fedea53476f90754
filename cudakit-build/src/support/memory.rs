//! How much memory is free, and a gate that lets a job start only if it is likely to fit.

use std::{
    fs,
    path::Path,
    sync::{Condvar, PoisonError},
    time::Duration,
};

use super::sync::Shared;

/// How often a job that waits looks for memory that other programs have freed.
const POLL: Duration = Duration::from_millis(500);

/// The files of one version of Linux's control groups.
struct Cgroups {
    /// Its entry in `/proc/self/cgroup`, and its folder in `/sys/fs/cgroup`.
    controller: &'static str,
    limits: &'static [&'static str],
    usage: &'static str,
    /// The lines of `memory.stat` that count cached files, which the kernel drops before it kills.
    reclaimable: [&'static str; 2],
}

const CGROUPS: [Cgroups; 2] = [
    Cgroups {
        controller: "",
        limits: &["memory.max", "memory.high"],
        usage: "memory.current",
        reclaimable: ["active_file", "inactive_file"],
    },
    Cgroups {
        controller: "memory",
        limits: &["memory.limit_in_bytes"],
        usage: "memory.usage_in_bytes",
        reclaimable: ["total_active_file", "total_inactive_file"],
    },
];

/// The bytes that new processes can take without swapping, within the limits of this process's
/// container. `root` holds `proc` and `sys`; a system without them gives no answer.
pub(crate) fn available(root: &Path) -> Option<u64> {
    let meminfo = fs::read_to_string(root.join("proc/meminfo")).ok()?;
    let mut least = field(&meminfo, "MemAvailable:")? << 10;
    let groups = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    for line in groups.lines() {
        let mut parts = line.splitn(3, ':').skip(1);
        let (controller, group) = parts.next().zip(parts.next())?;
        for version in CGROUPS.iter().filter(|it| it.controller == controller) {
            let mount = root.join("sys/fs/cgroup").join(controller);
            // Every group above ours limits it too. A container may show its own group as the top one.
            let groups = Path::new(group.trim_start_matches('/')).ancestors();
            let rooms = groups.filter_map(|it| version.room(&mount.join(it)));
            least = rooms.fold(least, u64::min);
        }
    }
    Some(least)
}

impl Cgroups {
    /// What is left below the limit of the group in `folder`, if it has one.
    fn room(&self, folder: &Path) -> Option<u64> {
        let read = |name: &str| fs::read_to_string(folder.join(name)).ok();
        let number = |name: &str| read(name)?.trim().parse::<u64>().ok();
        let limits = self.limits.iter().filter_map(|it| number(it));
        // Version 1 writes "no limit" as a number near 2^63.
        let limit = limits.min().filter(|&it| it < 1 << 62)?;
        let stat = read("memory.stat").unwrap_or_default();
        let cached = self.reclaimable.iter().filter_map(|it| field(&stat, it));
        let used = number(self.usage)?.saturating_sub(cached.sum());
        Some(limit.saturating_sub(used))
    }
}

/// The number after `name` at the start of a line.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line
            .strip_prefix(name)?
            .strip_prefix(' ')?
            .split_whitespace();
        words.next()?.parse().ok()
    })
}

/// Holds jobs back until there is memory for them. One job may always run, however large.
pub(crate) struct MemoryGate {
    /// What the user allows all jobs together.
    limit: u64,
    available: fn() -> Option<u64>,
    state: Shared<State>,
    left: Condvar,
}

#[derive(Default)]
struct State {
    running: usize,
    /// The sum of what the running jobs are expected to take.
    reserved: u64,
    /// The most memory that was free at any time since the gate was last idle. A job that has just
    /// started holds little of what it will take, so the free memory of the moment is not enough to go
    /// by.
    capacity: u64,
    /// The jobs that run alone, or wait to.
    alone: usize,
}

/// What a job needs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Need {
    Bytes(u64),
    /// That no other job runs.
    Alone,
}

/// A job's share of the memory, until it is dropped.
pub(crate) struct Reservation<'a> {
    gate: &'a MemoryGate,
    need: Need,
    pub has_waited: bool,
}

impl MemoryGate {
    pub fn new(limit: u64, available: fn() -> Option<u64>) -> Self {
        Self {
            limit,
            available,
            state: Shared::default(),
            left: Condvar::new(),
        }
    }

    /// Waits until the job fits. `need` is asked again each time that another job has ended.
    pub fn enter(&self, need: &dyn Fn() -> Need) -> Reservation<'_> {
        let mut state = self.state.lock();
        state.alone += usize::from(need() == Need::Alone);
        let mut has_waited = false;
        loop {
            let (need, free) = (need(), (self.available)().unwrap_or(u64::MAX));
            if state.admit(need, free.min(self.limit)) {
                return Reservation {
                    gate: self,
                    need,
                    has_waited,
                };
            }
            has_waited = true;
            let woken = self.left.wait_timeout(state, POLL);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl State {
    fn admit(&mut self, need: Need, free: u64) -> bool {
        let is_idle = self.running == 0;
        self.capacity = free.max(if is_idle { 0 } else { self.capacity });
        let (fits, bytes) = match need {
            Need::Alone => (is_idle, 0),
            Need::Bytes(bytes) => {
                let has_room = bytes <= free && self.reserved + bytes <= self.capacity;
                (self.alone == 0 && (is_idle || has_room), bytes)
            }
        };
        if fits {
            self.running += 1;
            self.reserved += bytes;
        }
        fits
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut state = self.gate.state.lock();
        state.running -= 1;
        match self.need {
            Need::Bytes(bytes) => state.reserved -= bytes,
            Need::Alone => state.alone -= 1,
        }
        self.gate.left.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::{
        sync::atomic::{AtomicU64, Ordering::SeqCst},
        thread,
    };

    use super::*;

    fn available_with(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let meminfo = ("proc/meminfo", "MemFree: 1 kB\nMemAvailable:    8 kB\n");
        for (name, text) in files.iter().chain([&meminfo]) {
            let path = root.path().join(name.replace("CG", "sys/fs/cgroup"));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        available(root.path())
    }

    #[test]
    fn the_tightest_limit_above_the_process_counts_less_what_cannot_be_dropped() {
        assert_eq!(available_with(&[]), Some(8192));
        let version_2 = [
            ("proc/self/cgroup", "0::/pod/job\n"),
            ("CG/pod/job/memory.max", "max\n"),
            ("CG/pod/job/memory.current", "10\n"),
            ("CG/pod/memory.max", "5000\n"),
            ("CG/pod/memory.high", "max\n"),
            ("CG/pod/memory.current", "3000\n"),
            ("CG/pod/memory.stat", "inactive_file 400\nactive_file 100\n"),
        ];
        assert_eq!(available_with(&version_2), Some(2500));
        let version_1_in_docker = [
            ("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/1f\n"),
            ("CG/memory/memory.limit_in_bytes", "4096\n"),
            ("CG/memory/memory.usage_in_bytes", "1096\n"),
        ];
        assert_eq!(available_with(&version_1_in_docker), Some(3000));
    }

    #[test]
    fn a_job_must_fit_beside_what_is_reserved_and_in_what_is_free_now() {
        let mut state = State::default();
        assert!(state.admit(Need::Bytes(6), 10));
        assert!(!state.admit(Need::Bytes(5), 10));
        assert!(!state.admit(Need::Bytes(4), 3));
        assert!(state.admit(Need::Bytes(4), 5));
        assert!(State::default().admit(Need::Bytes(20), 10));
    }

    #[test]
    fn jobs_that_race_stay_within_the_limit_and_one_that_must_be_alone_is() {
        let (gate, held) = (MemoryGate::new(10, || None), AtomicU64::new(0));
        let job = |need, bytes| {
            let _reservation = gate.enter(&|| need);
            assert!(held.fetch_add(bytes, SeqCst) + bytes <= 10);
            thread::sleep(Duration::from_millis(2));
            held.fetch_sub(bytes, SeqCst);
        };
        thread::scope(|scope| {
            for bytes in (1..10).cycle().take(27) {
                scope.spawn(move || job(Need::Bytes(bytes), bytes));
                if bytes == 5 {
                    scope.spawn(|| job(Need::Alone, 10));
                }
            }
        });
    }
}
