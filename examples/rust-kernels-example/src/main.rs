//! Runs three kernels in Rust and in CUDA C++, checks both against the CPU, and times them.

use std::{error::Error, process::ExitCode, time::Instant};

use cudakit::{Gpu, KernelArea, KernelError, Launch, cudarc::driver::CudaSlice};
use kernels::{Area, Cpp, Rust};

mod kernels {
    cudakit::include_kernels!();
}

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Launches a kernel that reads the input and writes to this buffer.
type Contender<'a> = &'a dyn Fn(&mut CudaSlice<f32>) -> std::result::Result<(), KernelError>;

const BLOCK: u32 = 256;
const ROWS: u32 = 8191;
const COLUMNS: usize = 4099;

fn main() -> ExitCode {
    for area in Area::ALL {
        let (cubins, tiers) = (area.embedded().cubins().len(), area.embedded().tiers());
        println!(
            "The area `{}` has {cubins} cubins, from {tiers}.",
            area.name()
        );
    }
    let outcome = match Gpu::open(0) {
        Ok(gpu) => run(&gpu),
        Err(error) if error.is_no_gpu() => {
            println!("The rest needs a GPU: {error}.");
            Ok(())
        }
        Err(error) => Err(error.into()),
    };
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(gpu: &Gpu) -> Result {
    let (rust, cpp) = (Rust::load(gpu)?, Cpp::load(gpu)?);
    println!(
        "Running on {}, from {:.12}:",
        gpu.attributes(),
        rust.artifact()
    );

    let n = ROWS as usize * COLUMNS;
    let input = Vec::from_iter((0..n).map(|i| (i * 7919 % 1021) as f32 / 256.0));
    let x = gpu.stream().clone_htod(&input)?;

    let launch = Launch::linear(n);
    let expected = Vec::from_iter(input.iter().map(|x| 2.0 * x + 1.0));
    compare(
        gpu,
        "axpy",
        &expected,
        [
            // SAFETY: the launch has one dimension, and the kernel checks its indices.
            &|y| unsafe { rust.axpy(gpu, launch, 2.0, &x, y) },
            // SAFETY: both buffers have `n` elements.
            &|y| unsafe { cpp.axpy(gpu, launch, 2.0, &x, y, n) },
        ],
    )?;

    let launch = Launch::new(2048, BLOCK);
    let expected = 1.0 + input.iter().map(|&x| f64::from(x)).sum::<f64>();
    compare(
        gpu,
        "sum",
        &[expected as f32],
        [
            // SAFETY: a block has `BLOCK` threads, and the kernel checks its indices.
            &|total| unsafe { rust.sum(gpu, launch, &x, total) },
            // SAFETY: a block has `BLOCK` threads, `x` has `n` elements, and `total` has one.
            &|total| unsafe { cpp.sum(gpu, launch, &x, n, total) },
        ],
    )?;

    let launch = Launch::new(ROWS, BLOCK);
    let expected = Vec::from_iter(input.chunks(COLUMNS).flat_map(softmax));
    compare(
        gpu,
        "softmax",
        &expected,
        [
            // SAFETY: a block has `BLOCK` threads, and the kernel checks its indices.
            &|y| unsafe { rust.softmax(gpu, launch, &x, y, COLUMNS) },
            // SAFETY: a block has `BLOCK` threads, and both buffers have a row for each block.
            &|y| unsafe { cpp.softmax(gpu, launch, &x, y, COLUMNS) },
        ],
    )
}

fn softmax(row: &[f32]) -> impl Iterator<Item = f32> {
    let total: f64 = row.iter().map(|&x| f64::from(x).exp()).sum();
    row.iter()
        .map(move |&x| (f64::from(x).exp() / total) as f32)
}

/// Checks that both kernels turn a buffer of ones into `expected`, and prints their median times.
fn compare(gpu: &Gpu, name: &str, expected: &[f32], kernels: [Contender; 2]) -> Result {
    const ROUNDS: usize = 31;
    const LAUNCHES: u32 = 50;

    let (stream, ones) = (gpu.stream(), vec![1.0; expected.len()]);
    let mut output = stream.clone_htod(&ones)?;
    for (language, kernel) in ["Rust", "C++"].into_iter().zip(kernels) {
        stream.memcpy_htod(&ones, &mut output)?;
        kernel(&mut output)?;
        let found = stream.clone_dtoh(&output)?;
        let is_close = |at: &usize| (found[*at] / expected[*at] - 1.0).abs() < 1e-4;
        if let Some(at) = (0..found.len()).find(|at| !is_close(at)) {
            let (found, expected) = (found[at], expected[at]);
            return Err(
                format!("{name} in {language} gives {found} at {at}, not {expected}").into(),
            );
        }
    }

    // They take turns, so that a drifting clock favours neither.
    let mut times = [Vec::new(), Vec::new()];
    for turn in 0..2 * ROUNDS {
        let started = Instant::now();
        (0..LAUNCHES).try_for_each(|_| kernels[turn % 2](&mut output))?;
        stream.synchronize()?;
        times[turn % 2].push(started.elapsed() / LAUNCHES);
    }
    let [rust, cpp] = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
    let ratio = rust.div_duration_f64(cpp);
    println!("  {name:<8} matches the CPU. Rust {rust:>8.1?}, C++ {cpp:>8.1?}: {ratio:.3} times");
    Ok(())
}
