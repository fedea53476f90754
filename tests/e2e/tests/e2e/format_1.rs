//! What the first release stored, and a program written against it, work in this version.

use std::{fs, path::Path, process::Command};

use cudakit_core::bundle::Folder;
use cudakit_core::hash::ArtifactHash;
use cudakit_e2e::{Project, bundle_files};
use serde_json::{Value, json};

use crate::{assert_says, cargo, project_in, refusal, report};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/format-1");

/// A copy of one of the packages, on a machine with no toolkit.
fn package(name: &str) -> Project {
    let mut project = project_in(name);
    let mut copy = Command::new("cp");
    cargo::succeed(
        copy.arg("-r")
            .arg(Path::new(FIXTURES).join(name))
            .arg(project.outside("")),
    );
    let cpath = project.path("cpath");
    project
        .unset("CUDAKIT_ARCHS")
        .set("CUDAKIT_TOOLKIT", "none")
        .set("CARGO_FEATURE_HUNGRY", "1")
        .set("DEP_VENDOR_INCLUDE", "vendor")
        .set("FIXTURE_SET", "64")
        .set("CPATH", cpath)
        .write("Cargo.toml", "");
    project
}

fn json(project: &Project, line: &str) -> Value {
    serde_json::from_str(&report(project, &format!("{line} --json"))).unwrap()
}

#[test]
fn the_reader_drops_nothing_of_a_bundle_that_nobody_has_rebuilt() {
    for (name, hash, artifacts) in [
        ("packed", "6a744d574ec89591", 12),
        ("plain", "c1e587249d6f50c7", 3),
    ] {
        let path = Path::new(FIXTURES).join(name).join("prebuilt");
        let text = fs::read_to_string(path.join("manifest.toml")).unwrap();
        assert_eq!(format!("{:.16x}", ArtifactHash::of(text.as_bytes())), hash);

        let folder = Folder::open(&path).unwrap();
        assert_eq!(folder.manifest().to_toml(), text);
        let read = folder.manifest().artifacts().map(|it| folder.read(it));
        assert_eq!(read.map(Result::unwrap).count(), artifacts);
    }
}

/// The cache's keys change with every edit of cudakit-build, and this must not.
#[test]
fn the_bundles_still_match_their_sources_and_settings() {
    let mut packed = package("packed");
    assert!(packed.build().files == bundle_files(&packed.path("prebuilt")));
    let said = packed
        .unset("FIXTURE_SET")
        .write("gpu/tables/b.csv", "")
        .fail();
    assert_says(
        &said,
        &["gpu/tables/b.csv is new", "FIXTURE_SET has changed"],
    );

    let mut plain = package("plain");
    let built = plain.build();
    assert_eq!(built.artifacts("one"), "cubin sm_80, ptx sm_80");
    assert_says(&built.rust, &["fn one", "Image::cubin(", "Image::ptx("]);
    let said = plain.set("CARGO_FEATURE_UNVOUCHED", "1").fail();
    assert_says(&said, &["area `unvouched`: two.h"]);
}

#[test]
fn each_command_takes_the_bundles() {
    let project = package("packed");
    let verdict = json(&project, "verify prebuilt");
    assert_eq!([&verdict["ok"], &verdict["sources_checked"]], [true; 2]);
    assert_eq!(
        json(&project, "matrix")["arch"],
        json!(["sm_80", "sm_86-real", "sm_90", "sm_100f-virtual"])
    );

    let hungry = &json(&project, "inspect prebuilt")["areas"][0];
    let usage = &hungry["kernels"][0]["usage"]["sm_90a"];
    let figures = [
        "registers",
        "shared",
        "stack",
        "spill_stores",
        "spill_loads",
    ];
    assert_eq!(figures.map(|key| &usage[key]), [24, 128, 136, 132, 132]);
    let choice = json(&project, "inspect prebuilt --area hungry --gpu 10.3");
    assert_eq!(choice["areas"][0]["chosen"]["arch"], "sm_100f");
    report(
        &project,
        "inspect prebuilt --area made --extract compute_80 --out made.ptx",
    );
    let [extracted, source] = ["made.ptx", "made/source.ptx"].map(|it| fs::read(project.path(it)));
    assert_eq!(extracted.unwrap(), source.unwrap());

    let plain = package("plain");
    assert_says(&refusal(&plain, "verify prebuilt"), &["two.h"]);
    for project in [project, plain] {
        report(&project, "merge prebuilt prebuilt --out merged");
        assert!(bundle_files(&project.path("merged")) == bundle_files(&project.path("prebuilt")));
        assert_eq!(json(&project, "diff prebuilt merged")["kernels"], json!([]));
    }
}

#[test]
fn a_program_that_uses_every_generated_name_still_builds() {
    let project = package("packed");
    let [runtime, build, lock] = ["cudakit", "cudakit-build", "Cargo.lock"]
        .map(|it| fs::canonicalize(Path::new(cargo::REPOSITORY).join(it)).unwrap());
    project.write("Cargo.lock", fs::read(lock).unwrap()).write(
        "Cargo.toml",
        format!(
            "package = {{ name = 'format-1', edition = '2024' }}\n\
             features = {{ default = ['hungry'], hungry = [] }}\n\
             dependencies.cudakit = {{ path = {runtime:?}, features = ['bundle'] }}\n\
             build-dependencies.cudakit-build.path = {build:?}\n"
        ),
    );
    let said = cargo::succeed(
        cargo::cargo_with(&project, "run")
            .env_remove("CUDAKIT_ARCHS")
            .env("CUDAKIT_TOOLKIT", "none")
            .env("FIXTURE_SET", "64")
            .env("DEP_VENDOR_INCLUDE", "vendor"),
    );
    assert_says(
        &said,
        &[
            "hungry has 1 cubins",
            "types has 3 cubins",
            "5 areas are on disk",
        ],
    );
}
