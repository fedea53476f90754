//! Which kernels an edit recompiles, where it falls back, and where its results may go.

use std::fs;

use cudakit_e2e::{Outcome, Project, copy_of_toolkit, kernel, toolkit};

use crate::{assert_says, project_with, random_edits::assert_equivalent, refusal, report};

fn source(head: &str, a: &str) -> String {
    format!("{head}\n{}{}", kernel("a", a), kernel("b", "2002"))
}

/// A dev build of two kernels, built once.
fn built(head: &str, settings: &str) -> Project {
    let mut project = project_with(&source(head, "1001"));
    project
        .write("cudakit.toml", settings)
        .write("Cargo.toml", "");
    assert_eq!(project.set("PROFILE", "debug").build().compiled("a"), None);
    project
}

fn edit(project: &Project, head: &str, a: &str) -> Outcome {
    project.write("kernels/a.cu", source(head, a)).build()
}

#[test]
fn an_edit_compiles_one_kernel_and_its_result_stays_in_the_dev_build() {
    let mut project = built("", "");
    let first = edit(&project, "", "1002");
    assert!(first.stores("a", 1002) && first.stores("a", 2002));
    assert_says(
        &first.timings,
        &["Incremental: a sm_80, with 1 of 2 kernels compiled: a"],
    );
    let second = edit(&project, "", "1003");
    assert_says(
        &second.timings,
        &["cubin      a sm_80    incremental; compiler runs: 1"],
    );
    assert!(project.build().runs().is_empty());
    let said = report(&project, "inspect target/out/cudakit");
    assert_says(&said, &["built incrementally, with 1 kernel compiled: a"]);

    // No build takes it for a prebuilt bundle, or finds it in the cache.
    project.write("prebuilt/manifest.toml", &second.files["manifest.toml"]);
    project
        .set("CUDAKIT_PREBUILT", "prebuilt")
        .set("CUDAKIT_TOOLKIT", "none");
    assert_says(&project.fail(), &["`incremental` is"]);
    project
        .unset("CUDAKIT_PREBUILT")
        .set("CUDAKIT_TOOLKIT", toolkit());
    let release = project
        .set("PROFILE", "release")
        .set("CUDAKIT_INCREMENTAL", "1")
        .build();
    assert_eq!(release.runs(), ["cubin a sm_80", "ptx a sm_80"]);
    assert_eq!(assert_equivalent(&second, &release), (2, 2));
    // Once there is a whole result, a dev build takes that too.
    project
        .set("PROFILE", "debug")
        .build()
        .assert_same(&release);
}

#[test]
fn a_build_is_whole_after_a_clean_and_when_turned_off_and_edits_go_on_from_the_cache() {
    let mut project = built("", "incremental = false");
    assert_eq!(edit(&project, "", "1002").compiled("a"), None);
    project.set("CUDAKIT_INCREMENTAL", "1").clean();
    assert_eq!(edit(&project, "", "1003").compiled("a"), None);
    project.clean();
    assert!(project.build().runs().is_empty());
    assert_eq!(edit(&project, "", "1004").compiled("a").unwrap(), "a");
    let said = project.set("CUDAKIT_INCREMENTAL", "maybe").fail();
    assert_says(
        &said,
        &["CUDAKIT_INCREMENTAL: \"maybe\" is neither 1 nor 0"],
    );
}

#[test]
fn errors_are_those_of_a_whole_build() {
    let mut project = built("extern __device__ int elsewhere();", "");
    for value in ["undeclared", "elsewhere()"] {
        project.write(
            "kernels/a.cu",
            source("extern __device__ int elsewhere();", value),
        );
        let incremental = project.set("CUDAKIT_INCREMENTAL", "1").fail();
        assert_eq!(incremental, project.set("CUDAKIT_INCREMENTAL", "0").fail());
    }
}

#[test]
fn what_cannot_be_compiled_apart_is_compiled_whole_and_the_timings_say_why() {
    let reader = "__device__ int& state() { static int it = 7; return it; }\n\
                  __global__ void reader(int* out) { *out = state(); }";
    let table = "__device__ int one() { return 1; }\n__device__ int (*table)() = one;";
    let sized = "template <int N> __device__ int sized[N];\n\
                 __global__ void sizes(int* out) { *out = sizeof(sized<2>); }";
    for (head, settings, value, reason) in [
        (sized, "", "1002", "a variable is in none"),
        (reader, "", "state()++", "static variable"),
        (table, "", "table()", "the address of a function"),
        ("", "budget.registers = 64", "1002", "a budget"),
        ("", "flags = '-G'", "1002", "debug information"),
    ] {
        let outcome = edit(&built(head, settings), head, value);
        assert_eq!(outcome.compiled("a"), None);
        assert_says(
            &outcome.timings,
            &["Not incremental: a sm_80, since", reason],
        );
    }
}

#[test]
fn a_change_of_a_nans_payload_is_not_missed() {
    let head = |bits: &str| {
        format!(
            "constexpr float TAG = __builtin_bit_cast(float, {bits});\n\
             extern \"C\" __global__ void tags(float* out) {{ *out = TAG; }}"
        )
    };
    let mut project = built(&head("0x7fc00000u"), "");
    let outcome = edit(&project, &head("0xffffffffu"), "1001");
    assert_eq!(outcome.compiled("a").unwrap(), "tags");
    assert_equivalent(&outcome, &project.build_afresh());
}

#[test]
fn a_tier_that_the_command_built_does_not_end_incremental_builds() {
    let project = built("", "");
    report(
        project.write("kernels/a.cu", source("", "1002")),
        "build --out bundle",
    );
    assert_eq!(project.build().compiled("a"), None);
    assert_eq!(edit(&project, "", "1003").compiled("a").unwrap(), "a");
    assert_says(
        &refusal(&project, "merge target/out/cudakit --out merged"),
        &["built incrementally"],
    );
}

#[test]
fn a_link_that_fails_leads_to_a_whole_build() {
    let mut project = project_with(&source("", "1001"));
    // The copy has no nvlink.
    let root = copy_of_toolkit(&project.outside("toolkit"));
    project
        .set("CUDAKIT_TOOLKIT", root)
        .set("PROFILE", "debug")
        .build();
    let outcome = edit(&project, "", "1002");
    assert!(outcome.stores("a", 1002) && outcome.compiled("a").is_none());
    assert_says(&outcome.timings, &["nvlink failed"]);
}

#[test]
fn host_code_and_each_cubin_of_a_tier_follow_an_edit_and_no_part_reaches_a_wrapper() {
    let launcher = "extern \"C\" __global__ void b(int*);\n\
                    extern \"C\" void run(int* out) { b<<<1, 1>>>(out); }";
    let mut project = project_with(&source(launcher, "1001"));
    project.write("cudakit.toml", "host-code = true");
    let before = project
        .set("CUDAKIT_ARCHS", "80 86")
        .set("PROFILE", "debug")
        .build();
    let after = edit(project.set("CUDAKIT_WRAPPER", "false"), launcher, "1002");
    assert_eq!(after.compiled("a").unwrap(), "a");
    assert_eq!(after.artifacts("a"), "cubin sm_80, cubin sm_86, ptx sm_80");
    assert_ne!(after.cubin("a", "sm_86"), before.cubin("a", "sm_86"));
    assert_eq!(after.area("a").host, before.area("a").host);
    assert_eq!(
        fs::read_dir(project.out_dir().join("cudakit.lib"))
            .unwrap()
            .count(),
        1
    );
}
