//! Builds the test kernels, and the example's kernels in each of the ways that a test needs.

use std::{env, error::Error, fmt::Write, fs, path::PathBuf};

use cudakit_build::Build;

const EXAMPLE: &str = "../../kernels-example/kernels/*.cu";

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let example = |name| Build::new().name(name).sources([EXAMPLE]);

    Build::new().archs([80, 90]).run()?;
    let hopper = Build::new().name("hopper").sources(["hopper/*.cu"]);
    hopper.archs(["90a"]).run()?;
    example("ampere").archs([80]).run()?;

    // Without such a toolkit the package still builds, and the test that needs it fails.
    let mut newest = example("newest").archs([90]);
    if let Some(root) = variable("CUDAKIT_TEST_TOOLKIT_NEWEST") {
        newest = newest.toolkit(root);
    }
    newest.run()?;
    let bundle = cudakit_core::bundle::Folder::open(&out.join("cudakit-newest"))?;
    let version = bundle.manifest().areas[0].origin.toolkit.split('.').take(2);
    let version = Vec::from_iter(version).join(".");
    println!("cargo::rustc-env=NEWEST_TOOLKIT={version}");

    // The load benchmark's areas. With candle's kernels, they include two of real size.
    let mut sources = vec![PathBuf::from(EXAMPLE)];
    if let Some(corpus) = variable("CUDAKIT_BENCH_CORPUS") {
        sources.extend(["unary.cu", "quantized.cu"].map(|file| corpus.join(file)));
    }
    for (name, compress) in [("plain", false), ("packed", true)] {
        let build = Build::new().name(name).sources(&sources).archs([90]);
        let flags = ["-std=c++17", "-O3", "--expt-relaxed-constexpr"];
        let build = flags.into_iter().fold(build, Build::flag);
        build.compress(compress).run()?;
    }

    // A packed test has no OUT_DIR, so it carries the files of the bundle that it opens from disk.
    let mut files = String::new();
    for entry in fs::read_dir(out.join("cudakit-ampere"))? {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        writeln!(files, "({name:?}, include_bytes!({path:?})),")?;
    }
    fs::write(out.join("ampere-files.rs"), format!("&[{files}]"))?;
    Ok(())
}

fn variable(name: &str) -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).map(PathBuf::from)
}
