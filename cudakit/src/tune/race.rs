//! Timing candidates against each other.

use std::time::{Duration, Instant};

use crate::{
    device::Gpu,
    error::Error,
    launch::{Kernel, Launch},
    module::{area::AreaSource, load_artifact},
    stream::{Queue, time::time},
};

/// The rounds that only warm up the device's clocks and caches.
const WARM_UP: usize = 2;
/// The rounds whose median decides.
const ROUNDS: usize = 15;
/// After this many, a candidate that takes [`HOPELESS`] times as long as the best is dropped.
const FIRST_ROUNDS: usize = 3;
const HOPELESS: f64 = 1.5;
/// In its turn a candidate is repeated for about this long, which dwarfs the events' own cost.
const TURN: Duration = Duration::from_micros(500);
const MAX_REPEATS: u32 = 32;
/// The longest that the stream is held back before a turn.
const MAX_HOLD: Duration = Duration::from_millis(2);

/// Spins for a number of nanoseconds.
const HOLD_PTX: &str = "\
.version 6.0
.target sm_50
.address_size 64
.entry cudakit_hold(.param .u64 nanoseconds) {
    .reg .u64 %end, %now;
    .reg .pred %is_early;
    ld.param.u64 %end, [nanoseconds];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
again:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %is_early, %now, %end;
    @%is_early bra again;
    ret;
}
";

/// A candidate that is still in the race.
struct Runner {
    index: usize,
    repeats: u32,
    /// The host's time to enqueue one run.
    enqueueing: Duration,
    /// The device's time for one run, in each turn so far.
    times: Vec<Duration>,
}

/// The fastest of the candidates at `indices`, each of which `run` enqueues on `queue`.
///
/// They take turns, in an order that rotates, so that a change of clocks or load meets all alike.
pub(super) fn fastest(
    queue: &impl Queue,
    hold: Option<&Kernel>,
    indices: &[usize],
    run: &mut dyn FnMut(usize) -> Result<(), Error>,
) -> Result<usize, Error> {
    if let &[only] = indices {
        return Ok(only);
    }
    let mut runners = Vec::from_iter(indices.iter().map(|&index| Runner::new(index)));
    for round in 1..=WARM_UP + ROUNDS {
        for runner in &mut runners {
            let took = runner.turn(queue, hold, run)?;
            match round <= WARM_UP {
                true => runner.repeats = (TURN.div_duration_f64(took) as u32).clamp(1, MAX_REPEATS),
                false => runner.times.push(took),
            }
        }
        if round == WARM_UP + FIRST_ROUNDS {
            let best = runners.iter().map(Runner::median).min().unwrap_or_default();
            runners.retain(|runner| runner.median() <= best.mul_f64(HOPELESS));
            if runners.len() == 1 {
                break;
            }
        }
        runners.rotate_left(1);
    }
    let best = runners
        .iter()
        .min_by_key(|runner| (runner.median(), runner.index));
    Ok(best.expect("the fastest is never dropped").index)
}

/// The kernel that holds a stream back before a turn.
pub(super) fn load_hold(gpu: &Gpu) -> Result<Kernel, Error> {
    let area = AreaSource::from_ptx("cudakit_tuner", HOLD_PTX)?;
    Ok(load_artifact(gpu, area)?.kernel("cudakit_hold")?)
}

impl Runner {
    fn new(index: usize) -> Self {
        Self {
            index,
            repeats: 1,
            enqueueing: Duration::ZERO,
            times: Vec::new(),
        }
    }

    /// The device's time for one run.
    ///
    /// A short kernel is done before the host has enqueued the next, so all would seem to take the host's
    /// time. `hold` keeps the stream busy until the whole turn is enqueued.
    fn turn(
        &mut self,
        queue: &impl Queue,
        hold: Option<&Kernel>,
        run: &mut dyn FnMut(usize) -> Result<(), Error>,
    ) -> Result<Duration, Error> {
        if let Some(hold) = hold {
            let wait =
                (self.enqueueing * 2 * self.repeats + Duration::from_micros(20)).min(MAX_HOLD);
            // SAFETY: the kernel touches no memory.
            unsafe { hold.launch(queue, Launch::new(1, 1), (wait.as_nanos() as u64,)) }?;
        }
        let took = time(queue.target().stream(), || {
            let start = Instant::now();
            (0..self.repeats).try_for_each(|_| run(self.index))?;
            self.enqueueing = start.elapsed() / self.repeats;
            Ok(())
        })?;
        Ok(took / self.repeats)
    }

    fn median(&self) -> Duration {
        let mut times = self.times.clone();
        times.sort();
        times[times.len() / 2]
    }
}
