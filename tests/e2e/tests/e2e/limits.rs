//! Past each limit of `docs/configuration.md`, the refusal is clear, and takes little time and memory.

use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    path::Path,
    process::Command,
};

use cudakit_e2e::Project;

use crate::{assert_says, project, with_prebuilt};

/// Asserts that a build fails with `words`, in 1 GiB of address space and 60 s of CPU time.
///
/// The last is a guard against work without end, not a measurement.
#[track_caller]
fn assert_refused(project: &Project, words: &[&str]) {
    assert_refused_within(1, project, words);
}

#[track_caller]
fn assert_refused_within(gibibytes: u32, project: &Project, words: &[&str]) {
    let space = gibibytes << 20;
    let capped = format!(r#"ulimit -v {space} && ulimit -t 60 && exec timeout 600 "$0""#);
    let mut shell = project.command("sh");
    let script = env!("CARGO_BIN_EXE_build-script");
    let output = shell.args(["-c", &capped, script]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{said}");
    assert_says(&said, words);
    assert!(said.len() < 4096, "the message has {} bytes", said.len());
}

/// Makes `path` a file of 100 GiB that takes no space.
fn make_huge(path: &Path) {
    File::create(path).unwrap().set_len(100 << 30).unwrap();
}

/// Tries a huge file, a pipe that nobody writes to and a device without end in place of `file`.
#[track_caller]
fn assert_only_small_files(project: &Project, file: &str, too_large: &str, irregular: &str) {
    let path = project.path(file);
    make_huge(&path);
    assert_refused(project, &[file, too_large]);
    fs::remove_file(&path).unwrap();
    let made = Command::new("mkfifo").arg(&path).status();
    assert!(made.unwrap().success());
    assert_refused(project, &[file, irregular]);
    fs::remove_file(&path).unwrap();
    symlink("/dev/zero", &path).unwrap();
    assert_refused(project, &[file, irregular]);
    fs::remove_file(&path).unwrap();
}

#[test]
fn only_regular_files_within_their_limits_are_read() {
    let project = project();
    for (settings, file, limit, irregular) in [
        ("", "cudakit.toml", "1 MiB", "not a regular file"),
        ("", "kernels/b.cu", "256 MiB", "not a file"),
        ("area.b.source = 'b.ptx'", "b.ptx", "1 GiB", "not a file"),
    ] {
        project.write("cudakit.toml", settings);
        assert_only_small_files(&project, file, &format!("limit of {limit}"), irregular);
    }
    make_huge(&project.path("weights"));
    project.write(
        "cudakit.toml",
        "area.b = { command = 'true', inputs = 'weights' }",
    );
    assert_refused(&project, &["weights", "limit of 1 GiB"]);
}

#[test]
fn a_macro_that_runs_away_is_cut_off() {
    let doubled = (1..=40).map(|at| format!("#define M{at} M{0} M{0}\n", at - 1));
    let word = "x".repeat(60_000);
    let source = format!("#define M0 {word}\n{}M40", String::from_iter(doubled));
    assert_refused(
        project().write("kernels/a.cu", source),
        &["kernels/a.cu", "limit of 256 MiB"],
    );
}

#[test]
fn a_command_that_prints_for_ever_is_cut_off() {
    let project = project();
    project.write(
        "cudakit.toml",
        "area.a = { command = 'yes', inputs = 'kernels' }",
    );
    // The buffer doubles as it grows past the limit.
    assert_refused_within(3, &project, &["limit of 1 GiB"]);
}

#[test]
fn a_header_that_includes_itself_is_refused_by_the_preprocessor() {
    let project = project();
    project.write("kernels/a.cu", "#include \"a.cu\"\n");
    assert_says(&project.fail(), &["#include nested"]);
}

#[test]
fn areas_kernels_names_and_parameters_are_bounded() {
    let project = project();
    let areas = (0..10_000).map(|at| format!("area.b{at}.source = 'kernels/a.cu'\n"));
    project.write("cudakit.toml", String::from_iter(areas));
    assert_refused(&project, &["10001 areas", "limit of 10000"]);

    let kernels = String::from_iter((0..=100_000).map(|at| format!(".entry k{at} {{}}\n")));
    project
        .write("cudakit.toml", "sources = 'b.ptx'")
        .write("b.ptx", format!(".version 7.0\n.target sm_80\n{kernels}"));
    assert_refused(&project, &["b.ptx", "limit of 100000 kernels"]);
    let wide = ".version 7.0 .target sm_80 .entry k(.param .b8 p[1048577]) {}";
    assert_refused(
        project.write("b.ptx", wide),
        &["far larger than any GPU takes"],
    );

    project.write(format!("kernels/{}.cu", "n".repeat(201)), "");
    assert_refused(project.write("cudakit.toml", ""), &["up to 200 letters"]);
}

#[test]
fn a_glob_follows_neither_a_maze_of_links_nor_endless_folders() {
    let project = project();
    for at in 0..30 {
        project.write(format!("maze/{at}/empty"), "");
        for name in ["left", "right"] {
            let link = project.path(&format!("maze/{at}/{name}"));
            symlink(format!("../{}", at + 1), link).unwrap();
        }
    }
    project.write("cudakit.toml", "sources = 'maze/**/*.cu'");
    assert_refused(&project, &["links to folders", "limit of 10000"]);

    project.write(format!("kernels/{}empty", "d/".repeat(101)), "");
    assert_refused(
        project.write("cudakit.toml", ""),
        &["nested past the limit of 100"],
    );
}

#[test]
fn deep_toml_does_not_overflow_the_stack() {
    let project = project();
    let key = ["a"; 70].join(".");
    for text in [
        format!("flags = {}", "[".repeat(500_000)),
        format!("{} = 1", ["a"; 400_000].join(".")),
        format!(
            "a = {}1{}",
            format!("{{ {key} = ").repeat(70),
            "}".repeat(70)
        ),
    ] {
        assert_refused(project.write("cudakit.toml", &text), &["cudakit.toml"]);
        project.write("cudakit.toml", "prebuilt = 'prebuilt'");
        assert_refused(
            project.write("prebuilt/manifest.toml", text),
            &["manifest.toml"],
        );
    }
}

#[test]
fn a_bundle_is_refused_before_it_is_unpacked() {
    let project = with_prebuilt();
    let cubin = project.build().area("a").artifacts[0].clone();
    let (file, manifest) = (format!("prebuilt/{}", cubin.file), "prebuilt/manifest.toml");
    let text = fs::read_to_string(project.path(manifest)).unwrap();

    // A frame of 10 GiB of zeros, in blocks of four bytes that each stand for 128 KiB.
    let mut bomb = b"\x28\xb5\x2f\xfd\x00\x58".to_vec();
    bomb.extend(b"\x02\x00\x10\x00".repeat(80 << 10));
    bomb.extend(b"\x01\x00\x00");
    let sized = |size: u64| {
        text.replacen(
            &format!("size = {}", cubin.size),
            &format!("size = {size}"),
            1,
        )
    };
    project.write(&file, bomb).write(manifest, sized(1 << 20));
    assert_refused(&project, &[&file, "does not unpack to its recorded size"]);
    assert_refused(
        project.write(manifest, sized(10 << 30)),
        &["limit of 1 GiB"],
    );

    let area = sized(1 << 30).replacen("format = 1", "", 1);
    let copies = |count: usize, area: &str| {
        let areas =
            (0..count).map(|at| area.replacen("name = \"a\"", &format!("name = \"a{at}\""), 1));
        format!("format = 1\n{}", String::from_iter(areas))
    };
    assert_refused(
        project.write(manifest, copies(33, &area)),
        &["limit of 32 GiB"],
    );
    let empty = "[[area]]\nname = \"a\"\norigin = {}\n";
    assert_refused(
        project.write(manifest, copies(10_001, empty)),
        &["limit of 10000 areas"],
    );
    let deep = text.replace("*mut ", &"*mut ".repeat(100_000));
    assert_refused(project.write(manifest, deep), &["is not a type"]);

    let irregular = "not a regular file";
    assert_only_small_files(&project, manifest, "limit of 64 MiB", irregular);
    assert_only_small_files(
        project.write(manifest, text),
        &file,
        "larger than it can be",
        irregular,
    );
}
