//! Everything at once, from many threads. It has a process to itself, since it weighs the device.

use std::{
    thread,
    time::{Duration, Instant},
};

use cudakit::{CallCache, DeviceTensor, Error, Gpu, Launch, Options, PinnedBuffer, Runtime};
use cudakit_gpu_tests::{
    Dice, another_stream, gpu,
    plain::{Area, Math},
};

const THREADS: u64 = 8;
/// So many periods in a row must end with exactly as much free memory as they began with.
const STEADY_PERIODS: usize = 3;
/// Before those, the driver's own use may still rise to its peak, by pages of 2 MiB.
const DRIVERS_OWN: usize = 4 << 20;

/// What all threads use.
struct Shared {
    runtime: Runtime<Area>,
    cache: CallCache,
    queues: [Gpu; 4],
    ones: DeviceTensor<f32>,
}

impl Shared {
    fn new(gpu: &Gpu) -> Result<Self, Error> {
        let created = || another_stream(gpu);
        Ok(Self {
            runtime: Runtime::new(gpu.clone(), Options::new().module_budget(1)),
            cache: CallCache::new(gpu, 3),
            queues: [gpu.clone(), created(), created(), created()],
            ones: DeviceTensor::from_slice(gpu, [8 << 20], &vec![1.0; 8 << 20])?,
        })
    }

    /// Makes a tensor, changes it in a few ways, each on any stream, and checks it against the host.
    fn round(&self, dice: &mut Dice) -> Result<(), Error> {
        let bits = 1 + dice.below(23);
        let len = 1 + dice.below(1 << bits);
        let (launch, n) = (Launch::linear(len), len as i32);
        let queue = |dice: &mut Dice| &self.queues[dice.below(4)];
        let first = dice.below(1000);
        let mut model = Vec::from_iter((0..len).map(|at| ((first + at) % 4099) as f32));
        let mut y = DeviceTensor::from_slice(queue(dice), [len], &model)?;
        for _ in 0..4 {
            let (gpu, mut added) = (queue(dice), 0.0);
            match dice.below(7) {
                0 => {
                    let math: Math = self.runtime.kernels()?;
                    // SAFETY: both have at least `n` elements.
                    unsafe { math.axpy_unchecked(gpu, launch, 1.0, &self.ones, &mut y, n) }?;
                    added = 1.0;
                }
                1 => {
                    let math: Math = self.runtime.kernels()?;
                    let graph = gpu.capture(|it| {
                        // SAFETY: both have at least `n` elements.
                        Ok(unsafe { math.axpy_unchecked(it, launch, 1.0, &self.ones, &mut y, n) }?)
                    })?;
                    graph.launch(queue(dice))?;
                    graph.launch(queue(dice))?;
                    added = 2.0;
                }
                2 => {
                    let starts = Vec::from_iter((0..dice.below(50)).map(|_| dice.below(len)));
                    y.write_ranges(
                        gpu,
                        &Vec::from_iter(starts.iter().map(|&at| (at, &[7.0][..]))),
                    )?;
                    starts.into_iter().for_each(|at| model[at] = 7.0);
                }
                3 => {
                    let download = y.download_async(gpu, PinnedBuffer::with_capacity(gpu, len)?)?;
                    y = DeviceTensor::zeros(queue(dice), [len])?;
                    drop(y.upload_async(queue(dice), download.wait()?)?);
                }
                4 => {
                    let mut copy = DeviceTensor::zeros(queue(dice), [len])?;
                    copy.copy_from(gpu, &y)?;
                    y = copy;
                }
                5 => {
                    let axpy = self.runtime.load(Area::Math)?.kernel("axpy")?;
                    let (a, mut sum) = (dice.below(2) as f32, [1.0_f32]);
                    let call = axpy.call(Launch::linear(1)).value(a).input(&model[..1]);
                    // SAFETY: both have one element.
                    unsafe { call.in_out(&mut sum).value(1).replay(&self.cache) }?;
                    assert_eq!(sum, [a * model[0] + 1.0]);
                }
                _ => {
                    self.cache.clear();
                    self.runtime.load(Area::Reduce)?;
                    self.runtime.evict_to(0);
                }
            }
            if added != 0.0 {
                model.iter_mut().for_each(|it| *it += added);
            }
        }
        assert!(y.to_vec(queue(dice))? == model);
        Ok(())
    }
}

/// Runs all threads for `time`, and returns their rounds and the device's free bytes afterwards.
fn soak(gpu: &Gpu, time: Duration) -> Result<(usize, usize), Error> {
    let (shared, start) = (Shared::new(gpu)?, Instant::now());
    let work = |seed| -> Result<usize, Error> {
        let (mut dice, mut rounds) = (Dice::new(seed), 0);
        while rounds < 10 || start.elapsed() < time {
            shared.round(&mut dice)?;
            rounds += 1;
        }
        Ok(rounds)
    };
    let rounds = thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|seed| scope.spawn(move || work(seed))));
        threads
            .into_iter()
            .map(|it| it.join().unwrap())
            .sum::<Result<_, _>>()
    })?;
    drop(shared);
    gpu.pools().trim()?;
    Ok((
        rounds,
        gpu.context().mem_get_info().map_err(Error::other)?.0,
    ))
}

#[test]
#[ignore = "needs a GPU"]
fn eight_threads_of_mixed_work_get_right_results_and_give_all_memory_back() -> Result<(), Error> {
    let gpu = gpu();
    // The driver keeps some memory for itself from the first use of graphs, modules and streams.
    let (_, before) = soak(&gpu, Duration::from_secs(2))?;
    let pools = gpu.pools();
    let (mut level, mut steady) = (before, 0);
    while steady < STEADY_PERIODS {
        let (rounds, after) = soak(&gpu, Duration::from_secs(3))?;
        println!("{rounds} rounds; {before} bytes free at first, {after} now");
        let live = gpu.telemetry().live_bytes();
        assert_eq!(
            (live, pools.device_reserved()?, pools.pinned_idle()),
            (0, 0, 0)
        );
        assert!(before.saturating_sub(after) <= DRIVERS_OWN);
        steady = if after < level { 0 } else { steady + 1 };
        level = level.min(after);
    }
    let seen = gpu.telemetry();
    println!("{seen:#?}");
    assert!(seen.module_evictions() > 0 && seen.replays() > 0 && seen.call_hits() > 0);
    Ok(())
}
