//! Compilers that do not fit in memory together.

use std::fs;

use cudakit_e2e::{Project, copy_of_toolkit, kernel, toolkit};

use crate::{assert_says, project};

/// Two sources and two jobs, with a cicc that runs `before` and `after` around each real compile.
pub fn with_cicc(before: &str, after: &str) -> Project {
    let mut project = project();
    let root = copy_of_toolkit(&project.outside("toolkit"));
    let script = format!(
        "real='{}'; state='{}'\ncase \"$*\" in *unit.cup*) ;; *) exec \"$real\" \"$@\";; esac\n\
         {before}\n\"$real\" \"$@\" || exit\n{after}",
        toolkit().join("nvvm/bin/cicc").display(),
        project.outside("state").display(),
    );
    project.write_script(root.join("nvvm/bin/cicc"), &script);
    project
        .set("CUDAKIT_TOOLKIT", root)
        .set("NUM_JOBS", "2")
        .write("../state/log", "")
        .write("kernels/b.cu", kernel("b", "1002"));
    project
}

#[test]
fn a_compiler_that_is_killed_runs_again_alone_and_gives_the_same_bundle() {
    // There is room for one. The first stays until the second has come, and been killed.
    let project = with_cicc(
        "mkdir \"$state/room\" || { touch \"$state/killed\"; kill -9 $$; }\n\
         until [ -e \"$state/killed\" ]; do sleep 0.05; done",
        "rmdir \"$state/room\"",
    );
    let outcome = project.build();
    assert_says(
        &outcome.timings,
        &["Ran out of memory, and was retried alone: ptx "],
    );
    let roomy = crate::project();
    outcome.assert_same(&roomy.write("kernels/b.cu", kernel("b", "1002")).build());
}

#[test]
fn what_each_file_took_last_time_decides_whether_two_run_together() {
    // Each compile takes 1 GiB, which is more than would be guessed of so small a file.
    let mut project = with_cicc(
        "echo in >>\"$state/log\"; dd if=/dev/zero of=/dev/null bs=1G count=1 2>/dev/null",
        "echo out >>\"$state/log\"",
    );
    let first = project.set("CUDAKIT_MEMORY", "1.5GiB").build().timings;
    assert!(!first.contains("waited"), "{first}");
    let peaks = first
        .lines()
        .filter_map(|it| it.split_once(" MiB  ")?.0.rsplit(' ').next());
    let peaks = Vec::from_iter(peaks.map(|it| it.parse::<u32>().unwrap()));
    assert!(
        peaks.len() == 2 && peaks.iter().all(|it| (1024..1200).contains(it)),
        "{first}"
    );

    project.write("../state/log", "");
    project
        .write("kernels/a.cu", kernel("a", "3"))
        .write("kernels/b.cu", kernel("b", "4"));
    assert_says(
        &project.build().timings,
        &["Jobs that waited for memory: 1"],
    );
    let log = fs::read_to_string(project.outside("state/log")).unwrap();
    assert_eq!(log, "in\nout\nin\nout\n");

    let said = project.set("CUDAKIT_MEMORY", "plenty").fail();
    assert_says(&said, &["CUDAKIT_MEMORY: \"plenty\" is not a size"]);
}

#[test]
fn a_compiler_that_cannot_allocate_even_alone_ends_the_build_with_advice() {
    let project = with_cicc(
        "echo ran >>\"$state/log\"; echo 'Catastrophic error: out of memory' >&2; exit 4",
        "",
    );
    fs::remove_file(project.path("kernels/b.cu")).unwrap();
    assert_says(
        &project.fail(),
        &["cicc failed: it most likely ran out of memory"],
    );
    assert_eq!(
        fs::read(project.outside("state/log")).unwrap(),
        b"ran\nran\n"
    );
}
