//! Each snippet that is not compiled goes to the program that would read it.

use std::{fs, path::Path, process::Command};

use cudakit_core::bundle::Manifest;
use cudakit_docs::{Kind, REPOSITORY, Snippet, snippets};
use tempfile::TempDir;

/// The snippets of `kind`, of which there must be some.
fn all(kind: Kind) -> Vec<Snippet> {
    let found = Vec::from_iter(snippets().into_iter().filter(|it| it.kind == kind));
    assert!(!found.is_empty(), "no snippet was taken for {kind:?}");
    found
}

/// A package that is empty but for `file`.
fn package(file: &str, text: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("src")).unwrap();
    for (file, text) in [("Cargo.toml", ""), ("src/lib.rs", ""), (file, text)] {
        fs::write(folder.path().join(file), text).unwrap();
    }
    folder
}

/// `cargo cudakit` in `package`, which is also its home.
fn cudakit(package: &TempDir) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-cudakit-for-docs"));
    command.current_dir(package).env_clear();
    command.env("HOME", package.path());
    command
}

/// Runs `command`, and returns its complaint if it fails.
fn complaint(command: &mut Command) -> Option<String> {
    let output = command.output().unwrap();
    (!output.status.success()).then(|| String::from_utf8(output.stderr).unwrap())
}

#[test]
fn there_is_code_of_each_kind_to_compile() {
    for kind in [Kind::HostRust, Kind::DeviceRust, Kind::Cuda] {
        all(kind);
    }
}

#[test]
fn the_build_reads_each_cudakit_toml() {
    // Listing toolkits reads the settings, and needs none of the files that they name.
    let read = |text: &str| complaint(cudakit(&package("cudakit.toml", text)).arg("toolkit"));
    assert!(read("arches = [80]").is_some());
    for Snippet { place, text, .. } in all(Kind::Settings) {
        assert_eq!(read(&text), None, "{place}");
    }
}

#[test]
fn cargo_resolves_each_cargo_toml() {
    for Snippet {
        place, mut text, ..
    } in all(Kind::CargoManifest)
    {
        for name in ["cudakit", "cudakit-build", "cudakit-device"] {
            let folder = name.replace("-device", "/device");
            let by_path = format!("{name} = {{ path = '{REPOSITORY}/{folder}'");
            text = text.replace(&format!("{name} = {{ git = \"URL\""), &by_path);
        }
        if !text.contains("[package]") {
            text.push_str("[package]\nname = 'snippet'\nedition = '2024'\n");
        }
        let folder = package("Cargo.toml", &text);
        let lock = Path::new(REPOSITORY).join("Cargo.lock");
        fs::copy(lock, folder.path().join("Cargo.lock")).unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(&folder).args(["update", "--workspace"]);
        assert_eq!(complaint(&mut cargo), None, "{place}");
    }
}

#[test]
fn each_manifest_is_written_back_as_it_was_read() {
    for Snippet { place, text, .. } in all(Kind::BundleManifest) {
        // The manual shows four digits of a hash.
        let text = text.replace('…', &"0".repeat(60));
        let manifest = Manifest::parse(&text).unwrap_or_else(|error| panic!("{place}: {error}"));
        let [written, shown] = [manifest.to_toml(), text].map(|it| it.parse::<toml::Table>());
        assert_eq!(written, shown, "{place}");
    }
}

#[test]
fn the_command_understands_each_command_line() {
    // It parses its arguments, and then stops at the missing package before it does anything.
    let understands = |arguments: &str| {
        let folder = tempfile::tempdir().unwrap();
        let mut command = cudakit(&folder);
        command.args(shlex::split(arguments).unwrap());
        let said = complaint(command.args(["--manifest-path", "missing"])).unwrap();
        said.contains("the manifest path `missing`")
    };
    assert!(understands("matrix") && !understands("merge a b"));
    for Snippet { place, text, .. } in all(Kind::Shell) {
        for line in text.replace("\\\n", " ").lines() {
            if let Some((_, arguments)) = line.split_once("cargo cudakit ") {
                assert!(understands(arguments), "{place}: {line}");
            }
        }
    }
}
