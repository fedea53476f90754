//! The crates keep to the layers that `docs/contributing.md` describes.

mod checker;

use std::{fs, path::Path, process::Command};

use cudakit_layers::{Sources, check};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Adds the Rust files below `folder`, each named by `prefix` and its path from there.
fn read_sources(folder: &Path, prefix: &str, sources: &mut Sources) {
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = format!("{prefix}{}", path.file_name().unwrap().display());
        if path.is_dir() {
            read_sources(&path, &format!("{name}/"), sources);
        } else if name.ends_with(".rs") {
            sources.insert(name, fs::read_to_string(path).unwrap());
        }
    }
}

fn assert_keeps_to_its_layers(src: &str) {
    let root = Path::new(REPOSITORY);
    let page = fs::read_to_string(root.join("docs/contributing.md")).unwrap();
    let mut sources = Sources::new();
    read_sources(&root.join(src), "", &mut sources);
    let problems = check(&page, src, &sources);
    assert!(problems.is_empty(), "\n{}\n", problems.join("\n"));
}

#[test]
fn the_core_keeps_to_its_layers() {
    assert_keeps_to_its_layers("cudakit/core/src");
}

#[test]
fn the_build_keeps_to_its_layers() {
    assert_keeps_to_its_layers("cudakit-build/src");
}

#[test]
fn the_runtime_keeps_to_its_layers() {
    assert_keeps_to_its_layers("cudakit/src");
}

#[test]
fn the_build_does_not_depend_on_the_runtime() {
    let output = Command::new(env!("CARGO"))
        .current_dir(REPOSITORY)
        .args(["tree", "--locked", "--all-features", "--prefix=none"])
        .args(["--package=cudakit-build"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let tree = String::from_utf8(output.stdout).unwrap();
    let has = |name| tree.lines().any(|it| it.split(' ').next() == Some(name));
    assert!(has("cudakit-core"), "{tree}");
    assert!(
        !has("cudakit"),
        "cudakit-build depends on cudakit; move what both need into cudakit-core"
    );
}
