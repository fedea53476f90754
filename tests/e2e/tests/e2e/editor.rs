//! `cargo cudakit editor`. `tests/compat/run clangd` gives what it writes to the real clangd.

use std::{fs, os::unix::fs::symlink};

use cudakit_e2e::Project;
use serde_json::Value;

use crate::{assert_says, package_with, refusal, report};

/// The arguments for `file`, one to a line.
fn arguments(project: &Project, file: &str) -> String {
    let text = fs::read(project.path("compile_commands.json")).unwrap();
    let entries: Vec<Value> = serde_json::from_slice(&text).unwrap();
    let path = project.path(file);
    let entry = entries
        .iter()
        .find(|it| it["file"].as_str() == path.to_str());
    let words = entry.expect(file)["arguments"].as_array().unwrap().iter();
    String::from_iter(words.flat_map(|it| [it.as_str().unwrap(), "\n"]))
}

#[test]
fn each_source_and_header_gets_its_areas_settings_though_nothing_compiles() {
    let project = package_with("#include \"not written yet\"");
    for file in [
        "kernels/b.cu",
        "kernels/b.cuh",
        "kernels/c.cpp",
        "my include/deep/d.h",
    ] {
        project.write(file, "");
    }
    let settings = r#"
        host-code = true
        include = ["my include"]
        defines.TEXT = '"a, $b"'
        flags = ["--std c++20", "--use_fast_math", "-Xcompiler=-Wall,-DPASSED", "--include-path more"]
        arch.sm_90.defines.HOPPER = 1
        area.b.defines.ONLY_B = 1
    "#;
    project.write("cudakit.toml", settings);
    report(&project, "editor");

    let (a, header) = ("kernels/a.cu", "my include/deep/d.h");
    for file in [a, header] {
        let words = arguments(&project, file);
        assert_says(
            &words,
            &["-xcuda\n", "--cuda-gpu-arch=sm_80\n", "--cuda-path=/"],
        );
        assert_says(&words, &["-Imy include\n", "-Imore\n", "-std=c++20\n"]);
        assert_says(&words, &["-DTEXT=\"a, $b\"\n", "-DPASSED\n"]);
        for absent in ["fast_math", "-Wall", "__NVCC__", "HOPPER", "ONLY_B"] {
            assert!(!words.contains(absent), "{words}");
        }
    }
    assert_says(&arguments(&project, "kernels/b.cuh"), &["-DONLY_B=1\n"]);
    assert_says(&arguments(&project, "kernels/c.cpp"), &["-xc++\n"]);

    report(&project, "editor --arch 90a");
    assert_says(&arguments(&project, a), &["=sm_90a\n", "-DHOPPER=1\n"]);
    project.write("cudakit.toml", "flags = ['--no-such-flag']");
    assert_says(&refusal(&project, "editor"), &["area `a`", "no-such-flag"]);
}

#[test]
fn a_database_that_someone_else_wrote_is_left_alone() {
    let project = package_with("");
    let path = project.path("compile_commands.json");
    report(&project, "editor");
    let ours = fs::read_to_string(&path).unwrap();
    let theirs = r#"{"directory": "/", "file": "x.c", "arguments": ["cc", "x.c"]}"#;
    for text in [&ours.replacen('[', &format!("[{theirs},"), 1), "notes"] {
        project.write(&path, text);
        assert_says(&refusal(&project, "editor"), &["left as it is", "--out"]);
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }

    fs::remove_file(&path).unwrap();
    symlink("build/compile_commands.json", &path).unwrap();
    refusal(&project, "editor");
    report(&project, "editor --out kernels");
    assert!(path.is_symlink());
    let moved = fs::read_to_string(project.path("kernels/compile_commands.json"));
    assert_eq!(moved.unwrap(), ours);
}

#[test]
fn every_path_in_line_information_opens_from_the_source_root() {
    let project = package_with(
        "#include <cuda_fp16.h>\n#include <far.h>\n\
         __global__ void a(__half* x) { x[0] = __hadd(x[1], far(x)); }",
    );
    let far = project.outside("far");
    project.write(
        far.join("far.h"),
        "__device__ inline __half far(__half* x) { return x[2]; }",
    );
    project.write(
        "cudakit.toml",
        format!("sources = ['**/*.cu']\nflags = ['-lineinfo']\ninclude = [{far:?}]"),
    );
    report(&project, "editor");
    // The second run replaces the links of the first, and its glob does not follow them.
    let written: Value = serde_json::from_str(&report(&project, "editor --json")).unwrap();
    assert_eq!(written["files"], 1);
    let root = project.path(written["source_root"].as_str().unwrap());

    let ptx = report(&project, "show a --ptx");
    let files = ptx.lines().filter(|it| it.starts_with(".file"));
    let mut paths = Vec::from_iter(files.map(|it| it.split('"').nth(1).unwrap()));
    paths.sort_unstable();
    assert_eq!(
        paths,
        [
            "$external1/far.h",
            "$toolkit/include/cuda_fp16.hpp",
            "kernels/a.cu"
        ]
    );
    assert!(paths.iter().all(|it| root.join(it).is_file()));
}
