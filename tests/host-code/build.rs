//! Builds the test kernels, and `cases/` twice: with cudakit, and with plain nvcc and static cudart.

use std::{env, error::Error, path::PathBuf, process::Command};

use cudakit_build::{Area, Build};

const PER_THREAD: &str = "--default-stream=per-thread";
/// `cudaGetDriverEntryPoint` is deprecated.
const QUIET: &str = "-Wno-deprecated-declarations";

fn main() -> Result<(), Box<dyn Error>> {
    Build::new()
        .archs([80, 90])
        .host_code(true)
        .area(Area::new("device_only").host_code(false))
        .run()?;
    Build::new()
        .name("cases")
        .sources(["cases/*.cu"])
        .archs([90])
        .host_code(true)
        .flag(QUIET)
        .area(Area::new("per_thread").flag(PER_THREAD))
        .run()?;
    build_reference()
}

/// Makes `reference.so`, and keeps its objects.
fn build_reference() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let toolkit = env::var_os("CUDAKIT_TOOLKIT").map(PathBuf::from);
    let nvcc = |arguments: &mut dyn FnMut(&mut Command) -> &mut Command| {
        let program = toolkit.as_ref().map(|root| root.join("bin/nvcc"));
        let mut command = Command::new(program.unwrap_or("nvcc".into()));
        match arguments(command.arg("-arch=sm_90")).status() {
            Ok(status) if status.success() => Ok(()),
            failure => Err(format!("{command:?}: {failure:?}")),
        }
    };
    let mut objects = Vec::new();
    for name in ["legacy", "per_thread", "timing"] {
        let object = out.join(format!("{name}.o"));
        nvcc(&mut |it| {
            it.args(["-c", "-Xcompiler=-fPIC", QUIET, &format!("cases/{name}.cu")])
                .args((name == "per_thread").then_some(PER_THREAD))
                .arg("-o")
                .arg(&object)
        })?;
        objects.push(object);
    }
    let libraries = toolkit.as_ref().map(|root| root.join("lib"));
    Ok(nvcc(&mut |it| {
        it.args(["-shared", "--no-device-link", "-cudart=static"])
            .args(libraries.iter().map(|it| format!("-L{}", it.display())))
            .args(&objects)
            .arg("-o")
            .arg(out.join("reference.so"))
    })?)
}
