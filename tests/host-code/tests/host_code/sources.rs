//! The layer's C++ itself: that it compiles cleanly, and that each function has a case and a line
//! in the manual.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
pub const LAYER: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../cudakit-build/src/frontend/cuda/host/layer/layer.cpp"
);

pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {errors}");
    String::from_utf8(output.stdout).unwrap()
}

fn symbols(object: &Path, which: &str) -> BTreeSet<String> {
    let listing = output_of(Command::new("nm").args(["-gP", which]).arg(object));
    let names = listing.lines().filter_map(|it| it.split(' ').next());
    names.map(str::to_owned).collect()
}

/// The layer's object, from the toolkit in the variable `toolkit`.
fn compile(toolkit: &str, flags: &[&str]) -> PathBuf {
    let root = env::var_os(toolkit).expect("run the tests through tests/run");
    let object = format!("layer-{toolkit}{}.o", flags.concat());
    let object = Path::new(env!("CARGO_TARGET_TMPDIR")).join(object);
    output_of(
        Command::new(Path::new(&root).join("bin/nvcc"))
            .args(["-c", "-x", "c++", "-std=c++17", "-O2"])
            .arg("-Xcompiler=-fPIC,-Wall,-Wextra,-Werror")
            .args(flags)
            .arg(LAYER)
            .arg("-o")
            .arg(&object),
    );
    object
}

#[test]
fn it_compiles_without_warnings_under_each_toolkit_and_needs_only_libc() {
    for toolkit in [
        "CUDAKIT_TEST_TOOLKIT_12",
        "CUDAKIT_TOOLKIT",
        "CUDAKIT_TEST_TOOLKIT_NEWEST",
    ] {
        // As NVCC_APPEND_FLAGS may have it.
        let object = compile(toolkit, &["--default-stream=per-thread"]);
        let defined = symbols(&object, "--defined-only");
        assert!(defined.contains("cudaMemcpy") && defined.contains("cudaMemcpy_ptds"));
        let mut needed = symbols(&object, "--undefined-only");
        needed.retain(|it| it.starts_with("cu") || it.starts_with("_Z") || it.contains("xx_"));
        assert_eq!(Vec::from_iter(needed), ["cudakit_runtime"], "{toolkit}");
    }
}

#[test]
fn each_function_is_compared_with_cudart_and_is_in_the_manual() {
    let defined = symbols(&compile("CUDAKIT_TOOLKIT", &[]), "--defined-only");
    let cases = ["legacy.o", "per_thread.o"].map(|it| Path::new(env!("OUT_DIR")).join(it));
    let called = cases.iter().flat_map(|it| symbols(it, "--undefined-only"));
    let without_case: Vec<_> = defined.difference(&called.collect()).cloned().collect();
    assert_eq!(without_case, [""; 0]);

    let manual = fs::read_to_string(format!("{ROOT}/docs/host-code.md")).unwrap();
    let (_, list) = manual.split_once("## The functions").unwrap();
    let rows = list
        .lines()
        .take_while(|it| !it.starts_with('#'))
        .filter(|it| it.starts_with('|'));
    let listed: BTreeSet<_> = rows
        .flat_map(|it| it.split('`').skip(1).step_by(2))
        .collect();
    let public = defined.iter().filter(|it| !it.contains('_'));
    assert_eq!(listed, public.map(String::as_str).collect());
}
