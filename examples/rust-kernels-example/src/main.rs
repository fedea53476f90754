//! Runs three kernels in Rust and in CUDA C++, checks both against the CPU, and times them.

use std::{error::Error, process::ExitCode, time::Instant};

use cudakit::{Gpu, KernelArea, KernelError, cudarc::driver::CudaSlice};
use kernels::{Area, Cpp, Rust};

mod kernels {
    cudakit::include_kernels!();
}

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Launches a kernel that reads the input and writes to this buffer.
type Contender<'a> = &'a dyn Fn(&mut CudaSlice<f32>) -> std::result::Result<(), KernelError>;

const ROWS: usize = 8191;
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

    let n = ROWS * COLUMNS;
    let input = Vec::from_iter((0..n).map(|i| (i * 7919 % 1021) as f32 / 256.0));
    let x = gpu.stream().clone_htod(&input)?;

    let expected = Vec::from_iter(input.iter().map(|x| 2.0 * x + 1.0));
    compare(
        gpu,
        "axpy",
        &expected,
        [&|y| rust.axpy(gpu, 2.0, &x, y), &|y| {
            cpp.axpy(gpu, 2.0, &x, y, n)
        }],
    )?;

    let expected = 1.0 + input.iter().map(|&x| f64::from(x)).sum::<f64>();
    compare(
        gpu,
        "sum",
        &[expected as f32],
        [&|total| rust.sum(gpu, &x, total), &|total| {
            cpp.sum(gpu, &x, n, total)
        }],
    )?;

    let expected = Vec::from_iter(input.chunks(COLUMNS).flat_map(softmax));
    compare(
        gpu,
        "softmax",
        &expected,
        [&|y| rust.softmax(gpu, &x, y, COLUMNS), &|y| {
            cpp.softmax(gpu, &x, y, COLUMNS)
        }],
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs a GPU"]
    fn each_kernel_stays_inside_buffers_of_exactly_its_contracts_lengths() -> Result {
        let gpu = &Gpu::open(0)?;
        let (rust, cpp) = (Rust::load(gpu)?, Cpp::load(gpu)?);
        let buffer = |len| gpu.stream().alloc_zeros::<f32>(len);
        let mut state = 1_u32;
        let mut size = |end| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            2 + (state >> 8) as usize % end
        };
        for _ in 0..40 {
            let (rows, columns) = (size(40), size(700));
            let n = rows * columns;
            let (x, mut y, mut short, mut total) =
                (buffer(n)?, buffer(n)?, buffer(n - 1)?, buffer(1)?);
            rust.axpy(gpu, 2.0, &x, &mut y)?;
            cpp.axpy(gpu, 2.0, &x, &mut y, n)?;
            rust.sum(gpu, &x, &mut total)?;
            cpp.sum(gpu, &x, n, &mut total)?;
            rust.softmax(gpu, &x, &mut y, columns)?;
            cpp.softmax(gpu, &x, &mut y, columns)?;
            assert!(rust.axpy(gpu, 2.0, &x, &mut short).is_err());
            assert!(rust.softmax(gpu, &x, &mut short, columns).is_err());

            // By name, a slice is a buffer and its length.
            let sum = rust.kernel("sum")?;
            sum.launch_checked(gpu, (&x, n, &mut total, 1_usize))?;
            assert!(
                sum.launch_checked(gpu, (&short, n, &mut total, 1_usize))
                    .is_err()
            );
            assert!((gpu.stream().clone_dtoh(&y)?[n - 1] * columns as f32 - 1.0).abs() < 1e-4);
        }
        Ok(())
    }
}
