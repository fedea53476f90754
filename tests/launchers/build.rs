//! Builds the same kernels with each toolkit that the tests are given.

use std::env;

use cudakit_build::{Area, Build, Error};

/// Area names that mean something to Rust or to generated code, beside the files in `names/`.
const AWKWARD: [&str; 11] = [
    "a", "area", "self", "result", "ok", "copy", "default", "f32", "core", "größe", "数学",
];

fn main() -> Result<(), Error> {
    let kernels = || Build::new().flag("-std=c++17");
    kernels().archs([80, 90]).run()?;
    // From compute_100 on, nvcc has another back end.
    for (name, variable) in [
        ("oldest", "CUDAKIT_TEST_TOOLKIT_12"),
        ("newest", "CUDAKIT_TEST_TOOLKIT_NEWEST"),
    ] {
        println!("cargo::rerun-if-env-changed={variable}");
        if let Some(root) = env::var_os(variable) {
            kernels().name(name).toolkit(root).archs([80, 100]).run()?;
            println!("cargo::rustc-env={variable}_USED=1");
        }
    }
    for (name, constant) in [("changed", "WARP_COUNT"), ("retuned", "MOST_LANES")] {
        let build = kernels().name(name).sources(["kernels/contracts.cu"]);
        build.define(constant, 2).archs([90]).run()?;
    }

    let names = Build::new().name("names").sources(["names/*.cu"]);
    let add = |build: Build, name| build.area(Area::new(name).source("names/type.cu"));
    let names = AWKWARD.into_iter().fold(names, add);
    let unbuilt = Area::new("unbuilt").source("names/type.cu").min_arch("90");
    names.area(unbuilt).archs([80]).compress(false).run()?;
    Ok(())
}
