//! The tuner's choice, beside the best candidate of a long timing of them all.
//!
//! That timing shares nothing with the tuner's: it replays a graph of each candidate, on the host's clock.

use std::{
    fmt::Display,
    time::{Duration, Instant},
};

use cudakit::{DeviceTensor, Error, Gemm, Gpu, Launch, Libraries, Profile, Tuner};
use cudakit_gpu_tests::{Dice, another_stream, gpu, kernels::Tunable};
use half::bf16;

const TUNINGS: usize = 5;
const RUNS_IN_A_GRAPH: u32 = 100;
const ROUNDS: usize = 41;

/// Gives `compare` the same work for a `Gpu` and for a `Recorder`.
macro_rules! compare {
    ($gpu:expr, $title:expr, $candidates:expr, |$queue:ident, $candidate:ident| $work:expr) => {{
        let candidates = Vec::from_iter($candidates);
        let graphs = candidates.iter().map(|&$candidate| {
            $gpu.capture(|$queue| (0..RUNS_IN_A_GRAPH).try_for_each(|_| Ok($work?)))
        });
        let times = exhaustive($gpu, &graphs.collect::<Result<Vec<_>, _>>()?)?;
        report($gpu, &$title, &candidates, &times, |$queue, $candidate| {
            Ok($work?)
        })?;
    }};
}

fn main() -> Result<(), Error> {
    let gpu = &another_stream(&gpu());
    let (tunable, math) = (
        Tunable::load(gpu)?,
        kernels_example::kernels::Math::load(gpu)?,
    );
    let libraries = Libraries::new(gpu, Profile::Blas);
    println!("{}", gpu.attributes());
    println!(
        "{:<44}{:>10}{:>10}{:>22}{:>12}",
        "", "best, us", "worst, us", "worst choice of 5", "tuning, ms"
    );

    for [rows, columns] in [[64, 1024], [16, 1 << 16], [4096, 256], [4096, 4096]] {
        let x = DeviceTensor::<f32>::zeros(gpu, [rows, columns])?;
        let mut sums = DeviceTensor::zeros(gpu, [rows])?;
        let title = format!("instances: sums of {rows} rows of {columns}");
        compare!(
            gpu,
            title,
            [32, 64, 128, 256, 512, 1024],
            |queue, threads| { tunable.add_rows_dyn(queue, threads, &x, &mut sums, rows, columns) }
        );
    }
    for n in [1 << 16, 1 << 20, 1 << 24] {
        let (x, mut y) = (
            DeviceTensor::<f32>::zeros(gpu, [n])?,
            DeviceTensor::zeros(gpu, [n])?,
        );
        compare!(
            gpu,
            format!("blocks: axpy of {n}"),
            [32, 64, 128, 256, 512, 1024],
            |queue, block| {
                // SAFETY: both buffers have `n` elements, and the kernel checks its index.
                unsafe {
                    math.axpy_unchecked(
                        queue,
                        Launch::covering(n, block),
                        2.0,
                        &x,
                        &mut y,
                        n as i32,
                    )
                }
            }
        );
    }
    let mut dice = Dice::new(1);
    let values =
        Vec::from_iter((0..1 << 24).map(|_| bf16::from_f32(dice.below(2001) as f32 / 1e3 - 1.0)));
    let x = DeviceTensor::from_slice(gpu, [values.len()], &values)?;
    for [m, n, k] in [
        [1, 4096, 4096],
        [64, 4096, 4096],
        [200, 1536, 576],
        [2048, 2048, 2048],
    ] {
        let mut y = DeviceTensor::<bf16>::zeros(gpu, [m, n])?;
        let product = Gemm::new(m, n, k).transpose_b(true);
        let title = format!("algorithms: bf16, {m} by {n} by {k}");
        compare!(
            gpu,
            title,
            libraries.gemm_algorithms()?,
            |queue, algorithm| {
                libraries.gemm(queue, &product.algorithm(algorithm), &x, &x, &mut y)
            }
        );
    }
    Ok(())
}

/// The median time of one run in each graph. The graphs take turns.
fn exhaustive(gpu: &Gpu, graphs: &[cudakit::Graph]) -> Result<Vec<Duration>, Error> {
    let mut samples = vec![Vec::new(); graphs.len()];
    for turn in 0..ROUNDS * graphs.len() {
        let index = (turn + turn / graphs.len()) % graphs.len();
        let start = Instant::now();
        graphs[index].launch(gpu)?;
        gpu.synchronize()?;
        samples[index].push(start.elapsed() / RUNS_IN_A_GRAPH);
    }
    samples.iter_mut().for_each(|it| it.sort());
    Ok(Vec::from_iter(samples.iter().map(|it| it[ROUNDS / 2])))
}

fn report<C: Display + Copy + PartialEq>(
    gpu: &Gpu,
    title: &str,
    candidates: &[C],
    times: &[Duration],
    mut work: impl FnMut(&Gpu, C) -> Result<(), Error>,
) -> Result<(), Error> {
    let (start, mut chosen) = (Instant::now(), Duration::ZERO);
    for _ in 0..TUNINGS {
        let tuned = Tuner::new().candidates(title, gpu, [], candidates.iter().copied())?;
        let choice = tuned.run(gpu, [], |_, &candidate| work(gpu, candidate))?;
        chosen = chosen.max(times[candidates.iter().position(|it| it == choice).unwrap()]);
    }
    let tuning = start.elapsed().as_secs_f64() * 1e3 / TUNINGS as f64;
    let [best, worst] =
        [times.iter().min(), times.iter().max()].map(|it| it.unwrap().as_secs_f64() * 1e6);
    let ratio = chosen.as_secs_f64() * 1e6 / best;
    println!("{title:<44}{best:>10.2}{worst:>10.2}{ratio:>21.3}x{tuning:>12.0}");
    Ok(())
}
