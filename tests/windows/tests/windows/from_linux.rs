//! Beside a build of the same sources on Linux, which `CUDAKIT_TEST_FROM_LINUX` has: the package, with its
//! `OUT_DIR` as `out`.

use std::fs;

use crate::project::{Project, given};

/// A package with the same kernels, whose lines end in CR LF.
fn copy() -> Project {
    let project = Project::new();
    for entry in fs::read_dir(given("CUDAKIT_TEST_FROM_LINUX").join("kernels")).unwrap() {
        let path = entry.unwrap().path();
        project.write(
            project.root.join("kernels").join(path.file_name().unwrap()),
            &fs::read_to_string(&path).unwrap(),
        );
    }
    project.write("cudakit.toml", "archs = [90]\nflags = ['-std=c++17']");
    project
}

/// The lines of generated Rust that a caller sees: items, parameters, fields and constants.
fn interface(rust: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut is_signature = false;
    for line in rust.lines().map(str::trim) {
        is_signature |= line.starts_with("pub ") || line.starts_with("#[repr");
        lines.extend(is_signature.then(|| line.to_owned()));
        is_signature &=
            line.ends_with(['(', '<']) || (line.ends_with(',') && !line.starts_with("pub "));
    }
    lines
}

fn linux_interface() -> Vec<String> {
    let lines = interface(
        &fs::read_to_string(given("CUDAKIT_TEST_FROM_LINUX").join("out/cudakit.rs")).unwrap(),
    );
    for typed in [
        "quad: self::types::Quad",
        "TextureObject",
        "narrow_on_windows: i64",
        "pub const THREADS",
    ] {
        assert!(lines.iter().any(|it| it.contains(typed)), "{typed}");
    }
    lines
}

#[test]
fn the_launchers_are_those_of_linux_but_for_long() {
    let narrowed = linux_interface()
        .into_iter()
        .map(|it| it.replace("narrow_on_windows: i64", "narrow_on_windows: i32"));
    let (wanted, found) = (Vec::from_iter(narrowed), interface(&copy().build().rust));
    assert_eq!(found.iter().zip(&wanted).find(|(a, b)| a != b), None);
    assert_eq!(found.len(), wanted.len());
}

#[test]
fn a_bundle_from_linux_serves_with_no_toolkit() {
    let mut project = copy();
    project.set("CUDAKIT_TOOLKIT", "none").set(
        "CUDAKIT_PREBUILT",
        given("CUDAKIT_TEST_FROM_LINUX").join("out/cudakit"),
    );
    assert!(interface(&project.build().rust) == linux_interface());
}
