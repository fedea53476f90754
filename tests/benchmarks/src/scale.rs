//! How our own work grows with the number of files, and of kernels.

use std::{env, fs, path::Path, process::Command};

use crate::{
    Result,
    consumer::{Consumer, Tool},
    measure::{self, Cost},
    verdict,
};

const HEADER: &str = "
enum class Mode : char { Add, Mul };
#define STRUCT(S) struct S { float by[2]; long long count; Mode mode; };
#define KERNEL(name, S) __global__ void name(const float* x, float* y, S s, Mode mode, int n) { y[n] = *x * s.by[1]; }
";

/// Gives each kernel a contract and a C++ launcher.
const HEADER_WITH_LAUNCHERS: &str = r#"
#define STRUCT(S) struct S { float by[2]; long long count; };
#define KERNEL(name, S) _Pragma("cudakit contract grid(1) block(1) require(n >= 0) len(x, 1) len(y, n + 1)") \
    __global__ void name(const float* x, float* y, S s, int n) { y[n] = *x * s.by[1]; } \
    extern "C" void launch_##name##S(const float* x, float* y, S s, int n) { name<<<1, 1>>>(x, y, s, n); }
"#;

const STEPS: [&str; 7] = [
    "the build script, cold",
    "the build script, from the cache",
    "rustc on the generated code",
    "Bundle::open",
    "cargo cudakit inspect",
    "cargo cudakit verify",
    "the build script, after an edit",
];

pub fn run(shared: &Path) -> Result {
    for (what, few, many, launchers) in [
        ("50 and 500 files", (50, 4), (500, 4), false),
        // On one file of 10,000, ptxas alone would take minutes.
        ("1,000 and 10,000 kernels", (10, 100), (10, 1_000), false),
        (
            "200 and 2,000 with contracts and host code",
            (2, 100),
            (2, 1_000),
            true,
        ),
    ] {
        let (few, many) = (
            costs(shared, few, launchers)?,
            costs(shared, many, launchers)?,
        );
        println!(
            "\n| {what} | CPU s | | Ratio | Peak MB | | Ratio |\n|---|---|---|---|---|---|---|"
        );
        let (mut time, mut memory) = (0.0_f64, 0.0_f64);
        for ((step, few), many) in STEPS.iter().zip(few).zip(many) {
            let ratios = (many.cpu / few.cpu, many.megabytes / few.megabytes);
            println!(
                "| {step} | {:.3} | {:.3} | {:.1} | {:.0} | {:.0} | {:.1} |",
                few.cpu, many.cpu, ratios.0, few.megabytes, many.megabytes, ratios.1
            );
            (time, memory) = (time.max(ratios.0), memory.max(ratios.1));
        }
        verdict("the highest ratio of CPU time", time, ..=11.0);
        verdict("the highest ratio of memory", memory, ..=11.0);
        println!();
    }
    Ok(())
}

/// What each of [`STEPS`] takes for `files` of `kernels` each, without NVIDIA's compilers.
fn costs(
    shared: &Path,
    (files, kernels): (usize, usize),
    launchers: bool,
) -> Result<[Cost; STEPS.len()]> {
    let name = format!("{files}x{kernels}");
    let consumer = Consumer::new(shared, &name, Tool::Cudakit)?;
    let header = if launchers {
        HEADER_WITH_LAUNCHERS
    } else {
        HEADER
    };
    fs::write(consumer.root.join("kernels/common.cuh"), header)?;
    if launchers {
        consumer.turn_on_host_code()?;
    }
    for file in 0..files {
        // No two files or projects have the same code, and ten kernels share a struct.
        let id = format!("{name}_{file}");
        let structs = (0..kernels.div_ceil(10)).map(|at| format!("STRUCT(S{id}_{at})\n"));
        let each = (0..kernels).map(|at| format!("KERNEL(k{at}, S{id}_{})\n", at / 10));
        let code = String::from_iter(structs.chain(each));
        fs::write(
            consumer.root.join(format!("kernels/f{file}.cu")),
            format!("#include \"common.cuh\"\n{code}"),
        )?;
    }
    consumer.prepare(&[])?;
    let cargo = || {
        let mut cargo = consumer.cargo("build");
        cargo.envs([("CUDAKIT_ARCHS", "90"), ("CARGO_INCREMENTAL", "0")]);
        cargo
    };
    // The generated code is left out until rustc is timed.
    let library = consumer.root.join("src/lib.rs");
    let with_kernels = fs::read(&library)?;
    fs::write(&library, "")?;
    let cold = consumer.build(&format!("{name}, cold"), &mut cargo())?;
    consumer.clean()?;
    let cached = consumer.build(&format!("{name}, from the cache"), &mut cargo())?;
    fs::write(&library, with_kernels)?;
    let rustc = measure::cost(&mut cargo())?;

    let bundle = cached.out_dir.join("cudakit");
    let as_program = |arguments: &[&str]| {
        let mut command = Command::new(env::current_exe()?);
        command.args(arguments).arg(&bundle);
        command
            .env("CUDAKIT_CACHE_DIR", shared.join("cache"))
            .env("CUDAKIT_ARCHS", "90");
        measure::usual_cost(command.current_dir(&consumer.root))
    };
    let open = as_program(&["--open"])?;
    let inspect = as_program(&["cudakit", "inspect"])?;
    let verify = as_program(&["cudakit", "verify"])?;

    fs::write(&library, "")?;
    let source = consumer.root.join("kernels/f0.cu");
    let added = format!("KERNEL(added, S{name}_0_0)\n");
    fs::write(&source, fs::read_to_string(&source)? + &added)?;
    let edited = consumer.build(&format!("{name}, after an edit"), &mut cargo())?;
    Ok([
        cold.own, cached.own, rustc, open, inspect, verify, edited.own,
    ])
}
