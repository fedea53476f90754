//! The command, on this checkout. `tests/compat/run registry` publishes what it writes.

use std::{
    fs,
    path::Path,
    process::{Command, Output},
};

fn rename(name: &str, folder: &Path, options: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cudakit-rename"));
    command.args(options).args(["--", name]).arg(folder);
    command.output().unwrap()
}

#[track_caller]
fn assert_refused(output: Output, reason: &str) {
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{said}");
    assert!(said.contains(reason), "{said}");
}

#[test]
fn the_five_packages_are_renamed_and_their_libraries_are_not() {
    let folder = tempfile::tempdir().unwrap();
    let output = rename(
        "kit",
        folder.path(),
        &["--repository", "https://example.org/kit"],
    );
    assert!(output.status.success(), "{output:?}");

    let output = Command::new(env!("CARGO"))
        .args(["tree", "--workspace", "--depth=0", "--edges=normal"])
        .arg("--format={p} {lib} {r}")
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let tree = String::from_utf8(output.stdout).unwrap();
    let packages = tree.lines().filter(|line| !line.is_empty()).map(|line| {
        let words = Vec::from_iter(line.split(' '));
        let [package, .., library, "https://example.org/kit"] = words[..] else {
            panic!("{line}");
        };
        (package, library)
    });
    let expected = [
        ("kit", "cudakit"),
        ("kit-build", "cudakit_build"),
        ("kit-core", "cudakit_core"),
        ("kit-device", "cudakit_device"),
        ("kit-device-macros", "cudakit_device_macros"),
    ];
    assert_eq!(Vec::from_iter(packages), expected);

    let readme = fs::read_to_string(folder.path().join("README.md")).unwrap();
    assert!(readme.contains(r#"cudakit = { package = "kit", version = ""#));
    assert!(
        !readme.contains("git = ") && !readme.contains("--git"),
        "{readme}"
    );
}

#[test]
fn a_bad_name_is_refused_before_anything_is_written() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("new");
    for name in [
        "", "9kit", "-kit", "my kit", "kit.rs", "../kit", "kït", "a\"b",
    ] {
        assert_refused(
            rename(name, &folder, &[]),
            "cannot be the name of a package",
        );
    }
    assert_refused(
        rename(&"k".repeat(51), &folder, &[]),
        "k-device-macros` has more than 64 characters",
    );
    assert_refused(
        rename("kit", &folder, &["--registry", "https://example.org"]),
        "cannot be the name of a registry",
    );
    assert!(!folder.exists());
}

#[test]
fn a_folder_in_use_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("Cargo.toml");
    fs::write(&file, "mine").unwrap();
    assert_refused(rename("kit", folder.path(), &[]), "it is not empty");
    assert_refused(rename("kit", &file, &[]), "name a new or empty folder");
    assert_eq!(fs::read_to_string(&file).unwrap(), "mine");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn without_cargo_it_does_not_guess_the_checkout() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_cudakit-rename"));
    command
        .env_remove("CARGO_MANIFEST_DIR")
        .arg("kit")
        .arg(folder.path());
    assert_refused(command.output().unwrap(), "cargo run -p cudakit-rename");
}
