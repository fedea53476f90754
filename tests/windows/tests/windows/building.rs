//! What nvcc and MSVC print on Windows, and what they need to be told.

use std::{fs, thread};

use crate::{assert_says, project::Project};

const FILL: &str = "extern \"C\" __global__ void fill(int* x) { *x = 1; }\n";

#[test]
fn a_valid_kernel_builds_quietly_with_its_isa_raised_and_its_resource_use() {
    let mut project = Project::new();
    let prefetch = r#"__global__ void k(int* p) { asm("ld.global.L2::128B.u32 %0, [%1];" : "=r"(p[0]) : "l"(p)); }"#;
    project
        .write("kernels/café.cu", prefetch)
        .write("cudakit.toml", "archs = [80]");
    let said = project
        .set("CUDAKIT_ARCHS", "")
        .command(&["build", "--out", "bundle"]);
    assert!(!said.contains("warning"), "{said}");
    let manifest = fs::read_to_string(project.root.join("bundle/manifest.toml")).unwrap();
    assert_says(
        &manifest,
        &["isa = \"7.4\"", "registers=", "\"kernels/café.cu\" ="],
    );
    project.command(&["verify", "bundle"]);
}

#[test]
fn each_compilers_error_has_its_text_and_its_place() {
    let project = Project::new();
    for (source, words) in [
        (
            "\n#include \"où.h\"",
            ["café.cu(2)", "Cannot open include file: 'où.h'"],
        ),
        (
            "\n__global__ void k() { missing(); }",
            ["kernels/café.cu(2)", "\"missing\" is undefined"],
        ),
        (
            "__global__ void k() { asm(\"nonsense;\"); }",
            ["kernels/café.cu: ptxas", "nonsense"],
        ),
    ] {
        assert_says(&project.write("kernels/café.cu", source).fail(), &words);
    }
}

#[test]
fn a_warning_is_given_once_with_its_place() {
    let project = Project::new();
    let built = project
        .write("kernels/a.cu", "\n__global__ void k() { int unused; }")
        .build();
    let warnings = built
        .directives
        .lines()
        .filter(|it| it.starts_with("cargo:warning="));
    let warnings = Vec::from_iter(warnings.filter(|it| !it.contains("=  ")));
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    assert_says(warnings[0], &["kernels/a.cu(2)", "\"unused\""]);
}

#[test]
fn defines_and_include_folders_arrive_as_they_were_written() {
    let project = Project::new();
    let settings = r#"
        compress = false
        include = ["my, headers"]
        defines = { TEXT = '"a\\b \"c\" %PATH% ^&|<>, d\\"', PAIR = "1, 2" }
    "#;
    let source = r#"
        #include <size.h>
        constexpr char text[] = TEXT, wanted[] = "a\\b \"c\" %PATH% ^&|<>, d\\";
        constexpr bool is_same(int at) { return text[at] == wanted[at] && (!text[at] || is_same(at + 1)); }
        static_assert(is_same(0), "");
        __global__ void k(int* x) { int pair[] = {PAIR}, archs[] = {__CUDA_ARCH_LIST__}; *x = SIZE + pair[1] + archs[0]; }
    "#;
    project
        .write("cudakit.toml", settings)
        .write("my, headers/size.h", "#define SIZE 70000");
    project.write("kernels/a.cu", source).build();
    assert_says(&project.ptx(), &["70902"]);
}

#[test]
fn builds_at_once_share_a_cache_from_folders_past_260_characters() {
    let first = Project::new();
    let manifests = thread::scope(|scope| {
        let builds = ["a", "b"].map(|name| {
            let mut project = first.checkout(name);
            project
                .out_dir
                .extend(["x".repeat(100), "y".repeat(100), "z".repeat(100)]);
            scope.spawn(move || project.write("kernels/a.cu", FILL).build().manifest)
        });
        builds.map(|it| it.join().unwrap())
    });
    assert_eq!(manifests[0], manifests[1]);
}

#[test]
fn a_launcher_is_put_around_cicc_and_ptxas() {
    let mut project = Project::new();
    let wrapper = project.outside("wrapper.exe");
    fs::copy(env!("CARGO_BIN_EXE_pretend"), &wrapper).unwrap();
    let built = project
        .set("CUDAKIT_WRAPPER", &wrapper)
        .write("kernels/a.cu", FILL)
        .build();
    assert_says(&built.manifest, &["registers="]);
    assert_says(
        &fs::read_to_string(wrapper.with_extension("log")).unwrap(),
        &["cicc.exe", "ptxas.exe"],
    );
}

#[test]
fn an_edit_compiles_its_kernel_alone() {
    let mut project = Project::new();
    project
        .set("CUDAKIT_INCREMENTAL", "1")
        .write("cudakit.toml", "compress = false");
    for value in [70001, 70002] {
        let source =
            format!("{FILL}extern \"C\" __global__ void edited(int* x) {{ *x = {value}; }}\n");
        project.write("kernels/a.cu", &source).build();
    }
    assert_says(&project.ptx(), &["70002", ".entry fill"]);
    assert_says(
        &fs::read_to_string(project.out_dir.join("cudakit.timings.txt")).unwrap(),
        &["1 of 2 kernels"],
    );
}

#[test]
fn host_code_is_refused_with_the_reason() {
    let mut project = Project::new();
    project
        .set("TARGET", "x86_64-pc-windows-msvc")
        .write("cudakit.toml", "host-code = true");
    let said = project
        .write(
            "kernels/a.cu",
            &format!("{FILL}extern \"C\" void run(int* x) {{ fill<<<1, 1>>>(x); }}"),
        )
        .fail();
    assert_says(&said, &["works on Linux", "C++ symbols"]);
}

#[test]
fn neither_nvccs_own_warning_nor_a_comment_gets_in_the_way_of_an_export() {
    let mut project = Project::new();
    project
        .set("NVCC_APPEND_FLAGS", "-std=c++20")
        .write("cudakit.toml", "flags = ['-std=c++17']");
    let source = format!(
        "#define A 1\n#define B 2\n  #  pragma cudakit export A /* first */, B // both\n{FILL}"
    );
    let built = project.write("kernels/a.cu", &source).build();
    assert_says(
        &built.directives,
        &["cargo:warning=", "incompatible redefinition"],
    );
    assert_says(
        &built.rust,
        &["pub const A: i32 = 1", "pub const B: i32 = 2"],
    );
}

#[test]
fn a_folder_that_the_code_page_cannot_spell_is_named_as_the_cause() {
    let project = Project::new().checkout("проект");
    assert_says(
        &project.write("kernels/a.cu", FILL).fail(),
        &["ANSI code page"],
    );
}
