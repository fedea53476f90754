//! Builds the snippets of device code, and writes those of host code where the tests include them.

#[path = "src/lib.rs"]
mod manual;

use std::{env, error::Error, fmt::Write, fs, path::PathBuf};

use cudakit_build::{Area, Build};
use manual::{CRATES, Kind, MANUAL, REPOSITORY};

/// What each snippet of host code is put into.
const FRAME: &str = include_str!("frame.rs");

fn main() -> Result<(), Box<dyn Error>> {
    for path in MANUAL.iter().chain(&CRATES) {
        println!("cargo::rerun-if-changed=../../{path}");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut build = Build::new().archs([80]).rust_bootstrap(true);
    let mut host = String::new();
    let mut device = String::from("#![no_std]\n#![allow(unused_attributes)]\n");

    // Each snippet has a file named after its place, which is what a compiler's message shows.
    for snippet in manual::snippets() {
        let name = snippet.place.replace(|it: char| !it.is_alphanumeric(), "_");
        let name = name.to_lowercase();
        let (file, text) = (out.join(&name), snippet.text);
        match snippet.kind {
            Kind::HostRust => {
                let file = file.with_extension("rs");
                fs::write(&file, FRAME.replace("// SNIPPET", &text))?;
                writeln!(host, "#[path = {file:?}] mod {name};")?;
            }
            Kind::DeviceRust => {
                fs::write(file.with_extension("rs"), text)?;
                writeln!(device, "pub mod {name};")?;
            }
            Kind::Cuda => {
                let file = file.with_extension("cu");
                fs::write(&file, text)?;
                build = build.area(Area::new(&name).source(file));
            }
            _ => {}
        }
    }
    fs::write(out.join("host.rs"), host)?;
    fs::write(out.join("device.rs"), device)?;
    let manifest = format!(
        "package = {{ name = 'snippets', edition = '2024' }}\n\
         lib.path = 'device.rs'\n\
         dependencies.cudakit-device.path = '{REPOSITORY}/cudakit/device'\n\
         [workspace]\n"
    );
    fs::write(out.join("Cargo.toml"), manifest)?;

    let ready = Area::new("ready").source("../front-ends/ptx/fill.sm_75.ptx");
    let vectors = Area::new("vectors").rust_crate(out);
    build.area(ready).area(vectors).run()?;
    // The second build of a script that has several.
    let fast = Build::new().name("fast").sources(["kernels/math.cu"]);
    fast.archs([80]).run()?;
    Ok(())
}
