//! Prints what the build embedded, then runs it, or shows what common GPUs would run.

use std::process::ExitCode;

use cudakit::{ComputeCapability, CudaVersion, Gpu, KernelArea, Policy};
use kernels_example::{
    Result,
    kernels::{Area, Math, Reduce},
};

const COMMON_GPUS: &[(&str, ComputeCapability)] = &[
    ("T4", ComputeCapability::new(7, 5)),
    ("A100", ComputeCapability::new(8, 0)),
    ("RTX 3090", ComputeCapability::new(8, 6)),
    ("Jetson Orin", ComputeCapability::new(8, 7)),
    ("RTX 4090", ComputeCapability::new(8, 9)),
    ("H100", ComputeCapability::new(9, 0)),
    ("B200", ComputeCapability::new(10, 0)),
    ("RTX 5090", ComputeCapability::new(12, 0)),
];

fn main() -> ExitCode {
    print_artifacts();
    let outcome = match Gpu::open(0) {
        Ok(gpu) => run(&gpu),
        Err(error) if error.is_no_gpu() => {
            println!("\nThere is no GPU here, so no kernel ran: {error}.");
            print_choices(CudaVersion::new(13, 0));
            Ok(())
        }
        Err(error) => Err(error.into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(gpu: &Gpu) -> Result {
    println!("\nRunning on {}:", gpu.attributes());
    let (math, reduce) = (Math::load(gpu)?, Reduce::load(gpu)?);
    println!("  math: loaded {:.12}", math.artifact());
    println!("  reduce: loaded {:.12}", reduce.artifact());
    for (kernel, outcome) in [
        ("axpy", kernels_example::axpy(gpu, &math)),
        ("matmul", kernels_example::matmul(gpu, &math)),
        ("sum", kernels_example::sum(gpu, &reduce)),
        ("count_above", kernels_example::count_above(gpu, &reduce)),
        ("row_sums", kernels_example::row_sums::<f64>(gpu, &reduce)),
    ] {
        outcome.map_err(|error| format!("{kernel}: {error}"))?;
        println!("  {kernel} matches the CPU");
    }
    Ok(())
}

fn print_artifacts() {
    for area in Area::ALL {
        println!("The area `{}` embeds:", area.name());
        for cubin in area.embedded().cubins() {
            let (target, size, hash) = (cubin.target(), cubin.size(), cubin.hash());
            let tier = cubin.tier();
            println!("  cubin {target:<7} {size:>6} bytes  {hash:.12}  from {tier}");
        }
        for ptx in area.embedded().ptx() {
            let (target, size, hash) = (ptx.tier().arch(), ptx.size(), ptx.hash());
            let driver = ptx.min_driver();
            println!(
                "  ptx   {target:<7} {size:>6} bytes  {hash:.12}  for CUDA {driver} and later"
            );
        }
    }
}

fn print_choices(driver: CudaVersion) {
    println!("\nWith a driver for CUDA {driver}, these GPUs would get:");
    for &(name, device) in COMMON_GPUS {
        let choices = Area::ALL.iter().map(|area| {
            let selection = area.embedded().select(device, driver, &Policy::new());
            let choice = selection
                .chosen()
                .map_or("nothing".into(), ToString::to_string);
            format!("{}: {choice:<14}", area.name())
        });
        let choices: String = choices.collect();
        println!("  {name:<12} {device:>4}  {}", choices.trim_end());
    }
}
