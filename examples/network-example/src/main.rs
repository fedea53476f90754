//! Captures the network once, replays it on new images, and checks each result against the CPU.

use std::{error::Error, process::ExitCode};

use cudakit::{Gpu, Options, Profile, Runtime};
use network_example::{BATCH, Network, Random, SIDE, Weights, cpu};

/// How far a probability may be from the CPU's, which adds in another order.
const TOLERANCE: f32 = 1e-5;

fn main() -> ExitCode {
    let outcome = match Gpu::open(0) {
        Ok(gpu) => run(gpu),
        Err(error) if error.is_no_gpu() => {
            println!("This example needs a GPU, so nothing ran: {error}.");
            Ok(())
        }
        Err(error) => Err(error.into()),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(gpu: Gpu) -> Result<(), Box<dyn Error>> {
    println!("Running on {}", gpu.attributes());
    let runtime = Runtime::new(gpu, Options::new().libraries(Profile::Dnn));
    let mut random = Random(1);
    let weights = Weights::random(&mut random);
    let mut network = Network::capture(&runtime, &weights)?;
    println!(
        "Captured the network with {}",
        runtime.libraries().versions()
    );

    for replay in 1..=3 {
        let pixels = Vec::from_iter((0..BATCH * SIDE * SIDE).map(|_| random.below(256) as u8));
        let (found, expected) = (network.classify(&pixels)?, cpu::classify(&weights, &pixels));
        let differences = found.iter().zip(&expected).map(|(a, b)| (a - b).abs());
        let worst = differences.max_by(f32::total_cmp).unwrap_or(f32::NAN);
        if worst.is_nan() || worst > TOLERANCE {
            return Err(format!("replay {replay} gave {found:?}, and the CPU {expected:?}").into());
        }
        println!("  replay {replay} matches the CPU to {worst:.1e}");
    }
    Ok(())
}
