//! What it costs to compile each tool's own Rust.

use std::{fs, path::Path};

use crate::{
    Result,
    consumer::{Consumer, Tool},
    measure, verdict,
};

pub fn run(shared: &Path) -> Result {
    let tools = [Tool::Cudakit, Tool::Cudaforge, Tool::BindgenCuda];
    let mut times = tools.map(|_| Vec::new());
    for _ in 0..5 {
        for (tool, times) in tools.into_iter().zip(&mut times) {
            let consumer = Consumer::new(shared, &format!("only {tool:?}"), tool)?;
            let manifest = format!(
                "[package]\nname = 'only'\nedition = '2024'\n[build-dependencies]\n{}",
                tool.build_dependency()
            );
            fs::write(consumer.root.join("Cargo.toml"), manifest)?;
            fs::write(consumer.root.join("build.rs"), "fn main() {}")?;
            fs::write(consumer.root.join("src/lib.rs"), "")?;
            measure::output(&mut consumer.cargo("fetch"))?;

            let target = tempfile::tempdir()?;
            let mut cargo = consumer.cargo("build");
            // Cargo compiles a git dependency this way, and ours is a path here.
            cargo
                .env("CARGO_TARGET_DIR", target.path())
                .env("CARGO_INCREMENTAL", "0");
            times.push(measure::timed(|| measure::output(&mut cargo).map(drop))?.cpu);
        }
    }
    for (tool, times) in tools.iter().zip(&times) {
        println!(
            "{tool:?}: median {:.1} CPU s, of {times:.1?}",
            measure::median(times.clone())
        );
    }
    let [ours, cudaforge, _] = times.map(measure::median);
    verdict("CPU time against cudaforge", ours / cudaforge, ..=1.75);
    Ok(())
}
