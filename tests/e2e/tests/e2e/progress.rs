//! Watching a build script from outside.

use std::{
    fs,
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use cudakit_e2e::Project;

use crate::{assert_says, memory::with_cicc, report};

/// Starts the build script, and returns it with the first view of it in which `b` is compiling.
fn watch_b(project: &Project) -> (Child, serde_json::Value) {
    let mut build = project.script().stdout(Stdio::null()).spawn().unwrap();
    while build.try_wait().unwrap().is_none() {
        let view: serde_json::Value = report(project, "watch --json").parse().unwrap();
        let running = &view["builds"][0]["running"];
        if running[0]["area"] == "b" && running[0]["stage"] == "ptx" && running[1].is_null() {
            return (build, view["builds"][0].clone());
        }
        thread::sleep(Duration::from_millis(200));
    }
    panic!("the build ended unseen");
}

#[test]
fn watch_shows_what_runs_and_the_time_left_until_the_build_ends_or_is_killed() {
    let project = with_cicc(
        "! grep -q 1002 unit.cup || until [ -e \"$state/go\" ] || [ ! -d \"$state\" ]; do sleep 0.1; done",
        "",
    );
    project.write("Cargo.toml", "[package]\nname = 'heavy'");
    let (mut killed, view) = watch_b(&project);
    assert_eq!((&view["done"], &view["total"]), (&1.into(), &2.into()));
    assert!(view["seconds_left"].is_u64());
    let text = report(&project, "watch --once");
    assert_says(
        &text,
        &["heavy (", "1 of 2 done, about ", "b     ptx   sm_80"],
    );
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_says(&report(&project, "watch"), &["No build"]);

    let (mut build, _) = watch_b(&project);
    thread::scope(|scope| {
        let follower = scope.spawn(|| report(&project, "watch"));
        project.write("../state/go", "");
        assert!(build.wait().unwrap().success());
        follower.join().unwrap();
    });
    let left = fs::read_dir(project.cache().join("running")).unwrap();
    assert_eq!(left.count(), 0);
}
