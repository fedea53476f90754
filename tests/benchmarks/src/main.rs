//! The build benchmarks of `docs/performance.md`. Linux only.
//!
//! `tests/benchmarks/run [corpus] [dependencies] [edit] [memory] [scale]` runs the parts named, or all
//! of them. `cudakit-bench --edit-gpu SOURCES` runs on a GPU host.

mod consumer;
mod corpus;
mod dependencies;
mod edit;
mod edit_gpu;
mod machine_code;
mod measure;
mod memory;
mod scale;

use std::{path::Path, process::ExitCode};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> Result<ExitCode> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    // Some parts start this program again, as the programs that they measure.
    match &arguments[..] {
        [first, ..] if first == "cudakit" => return Ok(cudakit_build::cli::main()),
        [first, folder] if first == "--open" => _ = cudakit::Bundle::open(folder)?,
        [first] if first == "--build-script" => cudakit_build::build(),
        [first, sources] if first == "--edit-gpu" => edit_gpu::run(sources.as_ref())?,
        chosen => run(chosen)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn run(chosen: &[String]) -> Result {
    type Part = fn(&Path) -> Result;
    let parts: [(&str, Part); 5] = [
        ("corpus", corpus::run),
        ("dependencies", dependencies::run),
        ("edit", edit::run),
        ("memory", memory::run),
        ("scale", scale::run),
    ];
    if let Some(unknown) = chosen
        .iter()
        .find(|name| parts.iter().all(|part| part.0 != *name))
    {
        return Err(format!(
            "there is no part `{unknown}`: choose corpus, dependencies, edit, memory or scale"
        )
        .into());
    }
    let folder = tempfile::tempdir()?;
    for (name, run) in parts {
        if chosen.is_empty() || chosen.iter().any(|it| it == name) {
            println!("\n## {name}\n");
            run(folder.path())?;
        }
    }
    Ok(())
}

/// Prints a ratio beside its target.
fn verdict(measure: &str, value: f64, target: impl std::ops::RangeBounds<f64> + std::fmt::Debug) {
    let outcome = if target.contains(&value) {
        "met"
    } else {
        "MISSED"
    };
    println!("=> {measure}: {value:.3} (target {target:?}, {outcome})");
}
