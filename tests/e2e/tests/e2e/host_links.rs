//! Host code finds the runtime in each kind of program and library that Cargo makes.

use std::{fs, path::Path, process::Command};

use cudakit_stand_in::Machine;

use crate::{
    assert_says,
    cargo::{REPOSITORY, cargo_with, succeed},
    project_with,
};

const LAUNCHER: &str = r#"
__global__ void kernel() {}
extern "C" int launch() { kernel<<<1, 1>>>(); return cudaGetLastError(); }
"#;

/// It includes the build twice.
const LIBRARY: &str = r#"
#[macro_use] extern crate cudakit;
mod kernels { include_kernels!(); }
mod again { include_kernels!(); }

pub fn report() {
    let code = unsafe { kernels::ffi::launch() };
    println!("{} {}", code, again::HOST_CODE.loads()[0]);
}
"#;

const EXPORT: &str = r#"
extern crate linked;
#[no_mangle] pub extern "C" fn report() { linked::report() }
"#;

fn manifest() -> String {
    format!(
        r#"
[package]
name = "linked"
edition = "2015"

[dependencies]
cudakit = {{ path = "{REPOSITORY}/cudakit", features = ["host-code"] }}

[[example]]
name = "shared"
crate-type = ["cdylib"]

[[example]]
name = "archive"
crate-type = ["staticlib"]

[profile.dev]
lto = "fat"
"#
    )
}

/// One test, since its steps share a crate that takes a while to compile.
#[test]
fn host_code_runs_from_an_rlib_under_lto_in_a_program_a_cdylib_and_a_staticlib() {
    let project = project_with(LAUNCHER);
    let script = format!(
        "fn main() {{ assert!(std::process::Command::new({:?}).status().unwrap().success()) }}",
        env!("CARGO_BIN_EXE_build-script")
    );
    let lock = fs::read(Path::new(REPOSITORY).join("Cargo.lock")).unwrap();
    project
        .write("Cargo.toml", manifest())
        .write("Cargo.lock", lock)
        .write("cudakit.toml", "host-code = true")
        .write("build.rs", script)
        .write("src/lib.rs", LIBRARY)
        .write(
            "src/main.rs",
            "extern crate linked; fn main() { linked::report() }",
        )
        .write("examples/shared.rs", EXPORT)
        .write("examples/archive.rs", EXPORT)
        .write("main.c", "void report(void); int main(void) { report(); }");
    // Under LTO the dependencies differ from those of other tests, so they get their own folder.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("linked");
    let mut cargo = cargo_with(&project, "build");
    succeed(
        cargo
            .env("CARGO_TARGET_DIR", &target)
            .args(["--bins", "--examples"]),
    );

    let mut programs = vec![target.join("debug/linked")];
    for library in ["libshared.so", "libarchive.a"] {
        let program = project.path(&format!("with-{library}"));
        let mut cc = project.command("cc");
        cc.arg("main.c")
            .arg(target.join("debug/examples").join(library));
        succeed(
            cc.args(["-lstdc++", "-lm", "-ldl", "-lpthread", "-o"])
                .arg(&program),
        );
        programs.push(program);
    }
    // The layer asks Rust for the driver and for a module, and no artifact fits.
    let driver = Machine::new().devices([75]).install();
    for program in programs {
        let said = succeed(driver.apply(&mut Command::new(program)));
        assert_says(&said, &["209 GPU 0: cannot load the area `a`"]);
    }

    let mut nm = project.command("nm");
    nm.args(["-DP", "--defined-only"]);
    let exports = succeed(nm.arg(target.join("debug/examples/libshared.so")));
    let exports = Vec::from_iter(exports.lines().filter_map(|it| it.split(' ').next()));
    assert_eq!(exports, ["report"]);
}
