//! Runs the compiler on the files in `rustc/`, as on a consumer's code.

use std::{env, fs, path::PathBuf, process::Command};

/// This package's library as Cargo last built it, beside the running test.
fn library() -> PathBuf {
    let test = env::current_exe().unwrap();
    let files = fs::read_dir(test.parent().unwrap()).unwrap();
    let libraries = files.map(|file| file.unwrap().path()).filter(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("liblauncher_tests-") && name.ends_with(".rlib")
    });
    let modified = |path: &PathBuf| path.metadata().unwrap().modified().unwrap();
    libraries.max_by_key(modified).unwrap()
}

/// The diagnostics for `file`, in `format`. Its only dependency is not called `cudakit`.
fn check(compiler: &str, edition: &str, file: &str, format: &str) -> String {
    let library = library();
    let output = Command::new(compiler)
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .env("OUT_DIR", env!("OUT_DIR"))
        .args([file, "--edition", edition, "--crate-type=lib"])
        .args(["--emit=metadata", "--error-format", format])
        .args(["--out-dir", env!("CARGO_TARGET_TMPDIR")])
        .arg(format!("--extern=renamed={}", library.display()))
        .arg(format!(
            "-Ldependency={}",
            library.parent().unwrap().display()
        ))
        .output()
        .unwrap_or_else(|error| panic!("cannot run {compiler}: {error}"));
    let diagnostics = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() || !diagnostics.is_empty());
    diagnostics
}

/// Asserts that just the marked lines of `file` fail, each as its comment says.
fn assert_refusals(file: &str, source: &str) {
    let diagnostics = check("rustc", "2024", file, "short");
    for (line, number) in source.lines().zip(1..) {
        let place = format!("{file}:{number}:");
        let found = diagnostics.lines().find(|it| it.starts_with(&place));
        match line.split_once("//~ ") {
            Some((_, expected)) => assert!(
                found.is_some_and(|it| it.contains(expected)),
                "line {number} should fail with {expected:?}:\n{diagnostics}"
            ),
            None => assert_eq!(found, None),
        }
    }
}

#[test]
fn each_misuse_is_refused_and_nothing_else_is() {
    assert_refusals("rustc/misuse.rs", include_str!("../../rustc/misuse.rs"));
}

#[test]
fn a_safe_launcher_takes_only_what_it_can_check_and_a_generic_one_what_was_built() {
    assert_refusals(
        "rustc/contracts.rs",
        include_str!("../../rustc/contracts.rs"),
    );
}

#[test]
fn a_generic_launcher_hides_no_trait_of_the_prelude_and_takes_no_instance_without_its_contract() {
    assert_refusals("rustc/generic.rs", include_str!("../../rustc/generic.rs"));
}

#[test]
fn safe_code_can_forge_no_argument_queue_or_area() {
    assert_refusals("rustc/sealed.rs", include_str!("../../rustc/sealed.rs"));
}

#[test]
fn the_strictest_consumer_gets_no_warning() {
    for edition in ["2021", "2024"] {
        assert_eq!(
            check("clippy-driver", edition, "rustc/strict.rs", "short"),
            "",
            "in {edition}"
        );
    }
}

#[test]
fn a_consumer_of_an_old_edition_compiles() {
    for edition in ["2015", "2018"] {
        let diagnostics = check("rustc", edition, "rustc/old_edition.rs", "short");
        assert_eq!(diagnostics, "", "in {edition}");
    }
}

#[test]
fn the_error_for_a_launcher_that_is_not_there_says_why() {
    let diagnostics = check("rustc", "2024", "rustc/missing.rs", "human");
    for part in ["see `keep-archs`", "a method `overloaded_mut_i32_"] {
        assert!(diagnostics.contains(part), "{diagnostics}");
    }
}
