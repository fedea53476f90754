//! Candle's kernels: cold, from the cache, after an edit, and with the other tools.

use std::{
    fs,
    path::{Path, PathBuf},
};

use cudakit_core::bundle::Folder;

use crate::{
    Result,
    consumer::{Consumer, Run, Tool},
    machine_code, measure, verdict,
};

pub fn run(shared: &Path) -> Result {
    let corpus = download(shared)?;
    let checkout = |name: &str, tool| checkout(shared, &corpus, name, tool);

    let ours = checkout("ours", Tool::Cudakit)?;
    let mut cargo = ours.cargo("build");
    cargo
        .env("CUDAKIT_CACHE_DIR", shared.join("outline"))
        .env("CUDAKIT_ARCHS", "none");
    let outline = ours.build("cold, CUDAKIT_ARCHS=none", &mut cargo)?;
    let cold = ours.build("cold, 7 architectures", &mut ours.cargo("build"))?;
    println!(
        "{}",
        fs::read_to_string(cold.out_dir.join("cudakit.timings.txt"))?
            .split("\nEach")
            .next()
            .unwrap_or_default()
    );
    verdict(
        "CUDAKIT_ARCHS=none, times faster than cold",
        cold.step.wall / outline.step.wall,
        6.0..,
    );
    verdict(
        "cold, share of the cores that is busy",
        cold.step.cpu / cold.step.wall / measure::cores() as f64,
        0.9..,
    );
    verdict(
        "nothing changed, runs of the script",
        ours.time(&mut ours.cargo("build"))?.iter().count() as f64,
        ..=0.0,
    );

    let bundle = Folder::open(&cold.out_dir.join("cudakit"))?;
    let (mut raw, mut stored) = (0, 0);
    for artifact in bundle.manifest().artifacts() {
        raw += artifact.size;
        stored += fs::metadata(bundle.path().join(&artifact.file))?.len();
    }
    verdict(
        &format!("embedded MB, of {:.1} raw", raw as f64 / 1e6),
        stored as f64 / 1e6,
        ..=9.5,
    );

    let plain = machine_code::compare(&ours.root, &bundle)?;
    println!("plain nvcc -cubin: {plain}");
    verdict(
        "cold, CPU time against plain nvcc",
        cold.step.cpu / plain.cpu,
        ..=0.85,
    );

    ours.clean()?;
    against_cold(
        &cold,
        &ours.build("after clean -p", &mut ours.cargo("build"))?,
    )?;
    ours.prepare(&["--release"])?;
    against_cold(
        &cold,
        &ours.build(
            "in the release profile",
            ours.cargo("build").arg("--release"),
        )?,
    )?;
    let second = checkout("second", Tool::Cudakit)?;
    against_cold(
        &cold,
        &second.build("in a second checkout", &mut second.cargo("build"))?,
    )?;

    add_comment(&ours)?;
    let comment = ours.build("a comment in a shared header", &mut ours.cargo("build"))?;
    verdict(
        "times faster than cold",
        cold.whole.wall / comment.whole.wall,
        10.0..,
    );

    let one_arch = |what| ours.build(what, ours.cargo("build").env("CUDAKIT_ARCHS", "90"));
    one_arch("narrowed to one architecture")?;
    ours.clean()?;
    let warm = one_arch("one architecture, after clean -p")?;
    for tool in [Tool::Cudaforge, Tool::BindgenCuda] {
        let theirs = checkout(&format!("{tool:?}"), tool)?;
        // Neither keeps anything outside `OUT_DIR`, so this is also their time after a clean.
        let cleaned = theirs.build(
            "one architecture, PTX only, cold or after clean -p",
            &mut theirs.cargo("build"),
        )?;
        if tool == Tool::Cudaforge {
            verdict(
                "after clean -p, times faster than cudaforge",
                cleaned.step.wall / warm.step.wall,
                100.0..,
            );
        }
    }
    Ok(())
}

/// Copies the corpus from the sources of candle-kernels into `folder`.
pub fn copy(sources: &Path, folder: &Path) -> Result {
    fs::create_dir_all(folder)?;
    for file in fs::read_dir(sources)? {
        let (path, name) = file.map(|it| (it.path(), it.file_name()))?;
        // The one file left out launches its kernels from C++ host code.
        if path.extension().is_some_and(|it| it == "cu" || it == "cuh") && name != "mmvq_gguf.cu" {
            fs::copy(&path, folder.join(name))?;
        }
    }
    Ok(())
}

/// A crate called `name` that builds the corpus with `tool`, with its dependencies compiled.
pub fn checkout(shared: &Path, sources: &Path, name: &str, tool: Tool) -> Result<Consumer> {
    let consumer = Consumer::new(shared, name, tool)?;
    copy(sources, &consumer.root.join("kernels"))?;
    consumer.prepare(&[])?;
    Ok(consumer)
}

fn against_cold(cold: &Run, warm: &Run) -> Result {
    verdict("compiler runs", warm.compiler_runs()? as f64, ..=0.0);
    verdict(
        "our step, times faster than cold",
        cold.step.wall / warm.step.wall,
        300.0..,
    );
    verdict(
        "cargo build, times faster than cold",
        cold.whole.wall / warm.whole.wall,
        20.0..,
    );
    Ok(())
}

fn add_comment(consumer: &Consumer) -> Result {
    let header = consumer.root.join("kernels/compatibility.cuh");
    Ok(fs::write(
        &header,
        format!(
            "// A comment that moves every line.\n{}",
            fs::read_to_string(&header)?
        ),
    )?)
}

/// Has Cargo download candle-kernels, and returns the folder of its sources.
pub fn download(shared: &Path) -> Result<PathBuf> {
    let holder = Consumer::new(shared, "download", Tool::BindgenCuda)?;
    fs::write(
        holder.root.join("Cargo.toml"),
        "[package]\nname = 'holder'\n[dependencies]\ncandle-kernels = '=0.11.1'",
    )?;
    fs::write(holder.root.join("src/lib.rs"), "")?;
    let metadata = measure::output(holder.cargo("metadata").arg("--format-version=1"))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest = packages
        .find(|it| it["name"] == "candle-kernels")
        .and_then(|it| it["manifest_path"].as_str());
    Ok(Path::new(manifest.ok_or("Cargo does not list candle-kernels")?).with_file_name("src"))
}
