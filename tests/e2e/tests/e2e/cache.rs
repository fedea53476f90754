//! What does not have to be built again.

use std::fs;

use cudakit_e2e::{Outcome, Project, kernel, toolkit};

use crate::{project, project_in, project_with};

/// Runs the build script. Returns its outcome, and how many other processes started.
fn build_and_count(project: &mut Project) -> (Outcome, usize) {
    // The dynamic loader writes one log for each process.
    let logs = tempfile::tempdir().unwrap();
    project
        .set("LD_DEBUG", "libs")
        .set("LD_DEBUG_OUTPUT", logs.path().join("log"));
    (project.build(), fs::read_dir(&logs).unwrap().count() - 1)
}

#[test]
fn no_process_starts_after_a_clean_in_another_checkout_or_under_another_path() {
    let source = format!(
        "#include <cassert>\n#include \"v.h\"\n{}",
        kernel("a", "(assert(out), V)")
    );
    let mut first = project_with(&source);
    let bin = toolkit().join("bin").display().to_string();
    first
        .unset("CUDAKIT_TOOLKIT")
        .set("PATH", format!("{bin}:/usr/bin:/bin"))
        .write("kernels/v.h", "#define V 1001");
    let (cold, started) = build_and_count(&mut first);
    assert!(started > 0);
    let assert_warm = |project: &mut Project| {
        let (built, started) = build_and_count(project);
        built.assert_same(&cold);
        assert_eq!(started, 0);
    };

    first.clean();
    first.write("kernels/notes.txt", "unrelated");
    assert_warm(&mut first);

    let mut second = project_in("elsewhere");
    second
        .write("kernels/a.cu", &source)
        .write("kernels/v.h", "#define V 1001");
    second
        .unset("CUDAKIT_TOOLKIT")
        .set("PATH", format!("/editor/bin:{bin}:/bin:/usr/bin"))
        .set("CUDAKIT_CACHE_DIR", first.cache());
    assert_warm(second.set("PROFILE", "release"));

    // The same holds where the build chooses a release that works on the host.
    second.write("cudakit.toml", "toolkit.fetch = true").build();
    assert_warm(&mut second);
}

#[test]
fn a_comment_or_an_unused_define_costs_preprocessing_alone() {
    let project = project_with(&format!(
        "#include <cooperative_groups.h>\n#include \"v.h\"\n{}",
        kernel("a", "value()")
    ));
    let header = "__device__ int value() { return 1001; }\n";
    let cold = project.write("kernels/v.h", header).build();
    for built in [
        project
            .write(
                "kernels/v.h",
                format!("/* a\n{}note */  {header}", "long\n".repeat(30)),
            )
            .build(),
        project.write("cudakit.toml", "defines.UNUSED = 1").build(),
    ] {
        assert_eq!(built.runs(), ["preprocess a sm_80"]);
        assert_eq!(built.area("a").artifacts, cold.area("a").artifacts);
    }
}

#[test]
fn moved_lines_are_rebuilt_where_the_code_can_tell() {
    for (value, settings) in [
        ("__LINE__", ""),
        ("__builtin_LINE()", ""),
        ("1", "flags = ['-lineinfo']"),
    ] {
        let project = project_with(&kernel("a", value));
        let before = project.write("cudakit.toml", settings).build();
        let after = project
            .write("kernels/a.cu", format!("\n{}", kernel("a", value)))
            .build();
        assert_ne!(before.ptx("a", "sm_80"), after.ptx("a", "sm_80"), "{value}");
    }
}

#[test]
fn adding_an_architecture_builds_only_what_is_new() {
    let mut project = project();
    project.build();
    assert_eq!(
        project.set("CUDAKIT_ARCHS", "80 86").build().runs(),
        ["cubin a sm_86", "preprocess a sm_86"]
    );
}

#[test]
fn truncated_entries_and_outputs_are_rebuilt() {
    let project = project();
    let cold = project.build();
    let outputs = cold
        .files
        .keys()
        .map(|name| project.out_dir().join("cudakit").join(name));
    for path in project.cache_entries().into_iter().chain(outputs) {
        let bytes = fs::read(&path).unwrap();
        fs::write(&path, &bytes[..bytes.len() - 1]).unwrap();
    }
    let rebuilt = project.build();
    rebuilt.assert_same(&cold);
    assert_eq!(rebuilt.runs(), cold.runs());
    assert!(project.build().runs().is_empty());
}

#[test]
fn a_cache_that_cannot_be_written_only_slows_the_build() {
    let mut project = project();
    let cold = project.build();
    // Not even the superuser can create anything below a file.
    project.write(project.outside("file"), "");
    let home = project.outside("file/home");
    let built = project.unset("CUDAKIT_CACHE_DIR").set("HOME", home).build();
    built.assert_same(&cold);
    assert_eq!(built.runs(), cold.runs());
}

#[test]
fn the_cache_stays_within_its_limit() {
    let mut project = project();
    project.set("CUDAKIT_CACHE_SIZE", "10kB").build();
    let size: u64 = project
        .cache_entries()
        .iter()
        .map(|it| it.metadata().unwrap().len())
        .sum();
    assert!((1..=10_000).contains(&size), "{size}");
    assert!(project.build().stores("a", 1001));
}

#[test]
fn builds_that_share_a_cache_at_one_time_agree() {
    let mut projects = [project(), project(), project()];
    let cache = projects[0].cache();
    let built = std::thread::scope(|scope| {
        let running = projects
            .each_mut()
            .map(|it| scope.spawn(|| it.set("CUDAKIT_CACHE_DIR", &cache).build()));
        running.map(|thread| thread.join().unwrap())
    });
    built.iter().for_each(|it| it.assert_same(&built[0]));
}
