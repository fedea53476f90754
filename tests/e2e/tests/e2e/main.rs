//! Real projects, built with the real nvcc. One binary, so that it is linked once.

mod area_shards;
mod cache;
mod cargo;
mod characters;
mod command;
mod configuration;
mod contracts;
mod contracts_cpp;
mod diagnostics;
mod downloads;
mod editor;
mod faults;
mod fetch;
mod format_1;
mod format_2;
mod headers;
mod hidden_inputs;
mod host_bundles;
mod host_code;
mod host_links;
mod host_types;
mod hosts;
mod incremental;
mod layouts;
mod limits;
mod links;
mod made;
mod memory;
mod model;
mod no_archs;
mod prebuilt;
mod progress;
mod random_edits;
mod random_structs;
mod ready;
mod reproducible;
mod revision;
mod rust;
mod shards;
mod shims;
mod show;
mod signatures;
mod staleness;
mod tiers;
mod toolkits;
mod variants;
mod wrapper;

use std::{fs, os::unix::fs::symlink, path::Path};

use cudakit_e2e::{Project, kernel};

/// An empty package in a folder called `name`.
fn project_in(name: &str) -> Project {
    Project::new(name, env!("CARGO_BIN_EXE_build-script"))
}

/// A package whose `kernels/a.cu` holds `source`.
fn project_with(source: &str) -> Project {
    let project = project_in("package");
    project.write("kernels/a.cu", source);
    project
}

/// The same with a `Cargo.toml`, which `cargo cudakit` needs.
fn package_with(source: &str) -> Project {
    let project = project_with(source);
    project.write("Cargo.toml", "[package]\nname = 'package'");
    project
}

/// A package with one small kernel.
fn project() -> Project {
    project_with(&kernel("a", "1001"))
}

/// A package with one small kernel, and a prebuilt bundle that matches it.
fn with_prebuilt() -> Project {
    let project = package_with(&kernel("a", "1001"));
    project.write("cudakit.toml", "prebuilt = 'prebuilt'");
    report(&project, "build --out prebuilt");
    project
}

/// Makes `link` lead to `target`, in place of whatever it led to.
fn point(link: &Path, target: impl AsRef<Path>) {
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    _ = fs::remove_file(link);
    symlink(target, link).unwrap();
}

/// Asserts that `text` has each of `parts`.
#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Runs `cargo cudakit` with the words of `line`. Returns its exit code, report and messages.
fn cudakit(project: &Project, line: &str) -> (i32, String, String) {
    let mut command = project.command(env!("CARGO_BIN_EXE_cargo-cudakit-under-test"));
    let output = command
        .env_remove("OUT_DIR")
        .arg("cudakit")
        .args(line.split_whitespace())
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

/// The report of a command that must succeed.
#[track_caller]
fn report(project: &Project, line: &str) -> String {
    let (code, report, messages) = cudakit(project, line);
    assert_eq!(code, 0, "{report}{messages}");
    report
}

/// The messages of a command that must fail as Cargo's do.
#[track_caller]
fn refusal(project: &Project, line: &str) -> String {
    let (code, report, messages) = cudakit(project, line);
    assert_eq!(code, 101, "{report}{messages}");
    messages
}

/// A library's package: two tiers over three architectures, and an area for one GPU alone.
fn library() -> Project {
    let newer = format!("#if __CUDA_ARCH__ >= 900\n{}#endif\n", kernel("newer", "1"));
    let mut project = project_with(&format!("#include \"v.h\"\n{}{newer}", kernel("a", "V")));
    project
        .unset("CUDAKIT_ARCHS")
        .write("include/v.h", "#define V 1001\n")
        .write("kernels/hopper.cu", kernel("h", "1"));
    project
        .write("Cargo.toml", "[package]\nname = 'library'")
        .write("cudakit.toml", LIBRARY_SETTINGS);
    project
}

const LIBRARY_SETTINGS: &str = "archs = [80, 86, 90]\ninclude = ['include']\nprebuilt = 'prebuilt'\narea.hopper.archs = ['90a']\n";
