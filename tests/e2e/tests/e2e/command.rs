//! `cargo cudakit`: its manners and its reports.

use std::fs;

use cudakit_e2e::{Project, bundle_files, kernel, toolkit};
use serde_json::{Value, json};

use crate::{assert_says, cudakit, library, project, refusal, report};

fn package() -> Project {
    let project = project();
    project.write("Cargo.toml", "[package]\nname = 'package'");
    project
}

fn json(project: &Project, line: &str) -> Value {
    serde_json::from_str(&cudakit(project, &format!("{line} --json")).1).unwrap()
}

#[test]
fn exit_codes_quiet_and_colour_follow_cargo() {
    let mut project = package();
    assert_says(
        &report(&project, "--help"),
        &["Usage: cargo cudakit", "merge"],
    );
    assert_eq!(cudakit(&project, "bild").0, 1);
    assert_says(
        &refusal(&project, "matrix --manifest-path gone/Cargo.toml"),
        &["error: the manifest path"],
    );
    assert_eq!(
        cudakit(&project, "build --out b --quiet"),
        (0, String::new(), String::new())
    );
    assert_says(
        &cudakit(&project, "build --out b").2,
        &[
            "   Compiling 1 area of package",
            "    Finished b (2 artifacts",
        ],
    );

    assert!(report(project.set("CLICOLOR_FORCE", "1"), "inspect b").contains('\u{1b}'));
    assert!(!report(project.set("NO_COLOR", "1"), "inspect b").contains('\u{1b}'));
    assert!(report(&project, "inspect b --color always").contains('\u{1b}'));
}

#[test]
fn the_command_and_the_build_script_share_their_work() {
    let project = package();
    report(&project, "build --out b");
    let built = project.build();
    assert!(built.runs().is_empty() && built.files == bundle_files(&project.path("b")));
}

#[test]
fn out_never_destroys_what_is_not_a_bundle_and_a_failure_leaves_the_old_one() {
    let project = package();
    project
        .write("notes/todo.txt", "mine")
        .write("file", "mine");
    project.write("julia/manifest.toml", "julia_version = '1'");
    for out in ["notes", "julia", "kernels", ".", "file"] {
        refusal(&project, &format!("build --out {out}"));
    }
    assert_eq!(
        [1, 1],
        ["notes", "julia"].map(|it| bundle_files(&project.path(it)).len())
    );

    report(&project, "build --out b");
    let old = bundle_files(&project.write("b/README.md", "mine").path("b"));
    assert!(
        refusal(
            project.write("kernels/a.cu", "broken"),
            "build --out b --quiet"
        )
        .starts_with("kernels/a.cu(1): error")
    );
    assert!(bundle_files(&project.path("b")) == old);

    report(
        project.write("kernels/a.cu", kernel("a", "2")),
        "build --out b",
    );
    let new = bundle_files(&project.path("b"));
    assert!(new != old && new.len() == old.len() && new.contains_key("README.md"));
    assert_eq!(
        json(&project, "verify b"),
        json!({ "ok": true, "artifacts": 2, "sources_checked": true, "problems": [] })
    );
}

#[test]
fn inspect_shows_contents_explains_a_choice_and_extracts() {
    let project = library();
    report(&project, "build --out b");
    assert_says(
        &report(&project, "inspect b"),
        &[
            "a: 2 kernels from kernels/a.cu",
            "cubin sm_86",
            "newer",
            "2 areas, 7 artifacts",
        ],
    );
    let area = &json(&project, "inspect b --area a")["areas"][0];
    assert_eq!(area["tiers"], json!(["sm_80", "sm_90"]));
    assert!(area["kernels"][0]["usage"]["sm_86"]["registers"].as_u64() > Some(0));

    let chosen = |line: &str| {
        let areas = json(&project, &format!("inspect b {line}"))["areas"].clone();
        [0, 1].map(|at| {
            format!(
                "{} {}",
                areas[at]["chosen"]["kind"], areas[at]["chosen"]["arch"]
            )
            .replace('"', "")
        })
    };
    assert_eq!(chosen("--gpu 9.0"), ["cubin sm_90", "cubin sm_90a"]);
    assert_eq!(chosen("--gpu sm_120"), ["ptx sm_90", "null null"]);
    assert_eq!(
        chosen("--gpu 8.6 --driver 12.4"),
        ["ptx sm_80", "null null"]
    );
    assert_says(
        &report(&project, "inspect b --area a --gpu 8.6 --driver 12.4"),
        &["cubin sm_86", "13.0"],
    );

    let extracted = json(&project, "inspect b --area a --extract sm_86 --out a.cubin");
    assert_eq!(extracted["sha256"], area["artifacts"][1]["sha256"]);
    assert_eq!(
        format!(
            "{:x}",
            cudakit_core::hash::ArtifactHash::of(&fs::read(project.path("a.cubin")).unwrap())
        ),
        area["artifacts"][1]["sha256"]
    );
    assert_says(
        &refusal(&project, "inspect b --area a --extract compute_86 --out x"),
        &["sm_90, compute_80, compute_90"],
    );
    assert_says(
        &refusal(&project, "inspect b --extract sm_90 --out x"),
        &["--area", "a, hopper"],
    );
}

#[test]
fn diff_tells_added_removed_and_changed_kernels_from_untouched_ones() {
    let project = package();
    let same = kernel("same", "1");
    report(
        project.write(
            "kernels/a.cu",
            [same.clone(), kernel("gone", "1"), kernel("edited", "1")].concat(),
        ),
        "build --out old",
    );
    report(
        project.write(
            "kernels/a.cu",
            [
                same,
                kernel("fresh", "1"),
                kernel("edited", "out[1] / out[2]"),
            ]
            .concat(),
        ),
        "build --out new",
    );

    let changes = json(&project, "diff old new");
    let kernels = changes["kernels"].as_array().unwrap();
    let found: Vec<_> = kernels
        .iter()
        .map(|it| (it["id"].as_str().unwrap(), it["change"].as_str().unwrap()))
        .collect();
    assert_eq!(
        found,
        [
            ("edited", "changed"),
            ("fresh", "added"),
            ("gone", "removed")
        ]
    );
    let size = |side: &str| {
        kernels[0][side]["cubins"]["sm_80"]["size"]
            .as_u64()
            .unwrap()
    };
    assert!(0 < size("before") && size("before") < size("after"));
    assert_says(
        &report(&project, "diff old new"),
        &["changed a: edited", "registers 8 -> ", "spills 0"],
    );
    assert_eq!(report(&project, "diff new new"), "no differences\n");
}

#[test]
fn doctor_gives_each_problem_its_cure() {
    let mut project = package();
    project.set("CUDA_VISIBLE_DEVICES", "-1");
    assert_says(
        &report(&project, "doctor"),
        &[
            "ok  toolkit        CUDA 13.0.",
            "ok  host compiler",
            "note  driver",
        ],
    );

    let gcc = project.write_script(
        project.outside("gcc-99"),
        "exec gcc -U__GNUC__ -D__GNUC__=99 \"$@\"",
    );
    let (code, found, _) = cudakit(
        project
            .set("NVCC_CCBIN", gcc)
            .write("cudakit.toml", "flag = 1"),
        "doctor",
    );
    assert_eq!(code, 101);
    assert_says(
        &found,
        &[
            "problem  package",
            "nearest known key",
            "problem  host compiler",
            "name an older",
        ],
    );
    assert_eq!(
        json(project.set("CUDAKIT_TOOLKIT", "/no/such"), "doctor")["checks"][1]["status"],
        "problem"
    );
}

#[test]
fn doctor_and_native_see_the_drivers_gpus() {
    let mut project = package();
    let driver = cudakit_stand_in::Machine::new().install();
    let mut probe = project.command("true");
    driver.apply(&mut probe);
    for (name, value) in probe
        .get_envs()
        .filter_map(|(name, value)| Some((name.to_str()?, value?)))
    {
        project.set(name, value);
    }
    assert_says(
        &report(&project, "doctor"),
        &["ok  driver", "compute capability 9.0"],
    );
    assert_eq!(
        project
            .set("CUDAKIT_ARCHS", "native")
            .build()
            .artifacts("a"),
        "cubin sm_90, ptx sm_90"
    );
}

#[test]
fn toolkits_are_listed_and_none_is_fetched_offline() {
    let project = package();
    let first = &json(&project, "toolkit list")["found"][0];
    assert_eq!(
        (&first["selected"], &first["nvcc"]),
        (&json!(true), &json!(toolkit().join("bin/nvcc")))
    );
    assert_says(
        &refusal(&project, "toolkit install 13.2 --offline"),
        &["CUDA 13.2", "`--offline` forbids"],
    );
}

#[test]
fn the_cache_is_shown_and_pruned() {
    let project = package();
    project.build();
    assert_eq!(
        json(&project, "cache")["entries"],
        project.cache_entries().len()
    );
    assert_eq!(
        json(&project, "cache prune")["entries"],
        project.cache_entries().len()
    );
    assert!(!project.cache_entries().is_empty());
    assert_eq!(json(&project, "cache prune --max-size 0")["bytes"], 0);
    assert!(project.cache_entries().is_empty());
}

#[test]
fn what_a_bundle_cannot_vouch_for_is_said_when_it_is_built() {
    let mut project = package();
    let folder = project.outside("headers");
    project.write(folder.join("v.h"), "").write(
        "kernels/a.cu",
        format!("#include <v.h>\n{}", kernel("a", "1")),
    );
    let (_, _, said) = cudakit(project.set("CPATH", folder), "build --out b");
    assert_says(
        &said,
        &["outside the project", "v.h", "limits this bundle to sm_80"],
    );
    assert_says(
        &cudakit(&project, "verify b").2,
        &["outside the project", "Verified"],
    );
}
