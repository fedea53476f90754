//! Settings, and the files and folders that people really have.

use std::fs;

use cudakit_e2e::kernel;

use crate::{assert_says, project, project_in, project_with};

#[test]
fn areas_are_named_by_their_paths_and_get_valid_rust_names() {
    let project = project_in("package");
    for file in ["a/k", "b/k", "my k", "2d", "type", "experimental/x"] {
        project.write(format!("kernels/{file}.cu"), kernel("k", "1"));
    }
    let built = project
        .write("cudakit.toml", "exclude = ['kernels/experimental/**']")
        .build();
    assert_eq!(built.areas(), ["2d", "a_k", "b_k", "my_k", "type"]);
    assert_says(&built.rust, &["MyK", "AK", "BK"]);

    project.write("kernels/my-k.cu", kernel("k", "1"));
    assert_says(
        &project.fail(),
        &["kernels/my k.cu", "kernels/my-k.cu", "`my_k`"],
    );
}

#[test]
fn odd_folders_a_byte_order_mark_and_crlf_change_nothing() {
    let source = format!("#include \"sub dir/é.h\"\n{}", kernel("a", "V"));
    let clean = project_with(&source);
    let clean = clean
        .write("kernels/sub dir/é.h", "#define V 1001\n")
        .build();

    let odd = project_in("my pâckage, $HOME `false` [1]");
    odd.write(
        "kernels/a.cu",
        format!("\u{feff}{}", source.replace('\n', "\r\n")),
    );
    odd.write("kernels/sub dir/é.h", "\u{feff}#define V 1001\r\n")
        .build()
        .assert_same(&clean);
}

#[test]
fn a_source_in_utf_16_is_named_as_such() {
    let project = project();
    let text = format!("\u{feff}{}", kernel("a", "1"));
    project.write(
        "kernels/a.cu",
        Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)),
    );
    assert_says(&project.fail(), &["kernels/a.cu is saved as UTF-16"]);
}

#[test]
fn a_define_reaches_the_preprocessor_as_text() {
    let project = project_with(&format!(
        "constexpr char text[] = TEXT;\nstatic_assert(sizeof text == sizeof R\"x($(touch ran) `id`, \\ \" ')x\");\n{}",
        kernel("a", "ADD(1000, 1)")
    ));
    let defines = r#"[defines]
TEXT = '''"$(touch ran) `id`, \\ \" '"'''
"ADD(a, b)" = "(a + b)""#;
    assert!(
        project
            .write("cudakit.toml", defines)
            .build()
            .stores("a", 1001)
    );
    assert!(!project.path("ran").exists());
}

#[test]
fn a_path_that_nvccs_shell_would_read_is_refused() {
    assert_says(
        &project().write("kernels/$(b).cu", "").fail(),
        &["$(b).cu", "rename it"],
    );
}

#[test]
fn an_area_and_an_architecture_can_have_their_own_settings() {
    let mut project = project_with(&kernel("a", "V"));
    project.write("other/b.cu", kernel("b", "V")).write(
        "cudakit.toml",
        "archs = [80, 86]\ndefines = { V = 1001 }\n[arch.sm_86]\ndefines = { V = 1002 }\n\
         [area.b]\nsource = 'other/b.cu'\narchs = [80]\ndefines = { V = 1003 }\n\
         [area.c]\nsource = 'other/b.cu'\nrequired-features = ['flash-attn']",
    );
    let built = project.unset("CUDAKIT_ARCHS").build();
    assert_eq!(built.areas(), ["a", "b"]);
    assert!(
        built.stores("a", 1001)
            && built.ptx("a", "sm_86").contains("1002")
            && built.stores("b", 1003)
    );
    assert_eq!(built.artifacts("b"), "cubin sm_80, ptx sm_80");
    assert_eq!(
        project.set("CARGO_FEATURE_FLASH_ATTN", "1").build().areas(),
        ["a", "b", "c"]
    );
}

#[test]
fn an_include_folder_can_come_from_a_dependency() {
    let mut project = project_with(&format!("#include <dep.h>\n{}", kernel("a", "V")));
    let folder = project.outside("it's, a dep");
    project
        .write("cudakit.toml", "include = ['$DEP_X_ROOT/include']")
        .write(folder.join("include/dep.h"), "#define V 1001");
    assert_says(&project.fail(), &["$DEP_X_ROOT", "is not set"]);
    let built = project.set("DEP_X_ROOT", folder).build();
    assert!(built.stores("a", 1001));
    assert!(
        built
            .area("a")
            .origin
            .inputs
            .contains_key("$DEP_X_ROOT/include/dep.h")
    );
}

#[test]
fn cuda_compute_cap_counts_only_while_cudakit_archs_is_unset() {
    let mut project = project();
    project.set("CUDA_COMPUTE_CAP", "90");
    assert_eq!(project.build().artifacts("a"), "cubin sm_80, ptx sm_80");
    assert_eq!(
        project.unset("CUDAKIT_ARCHS").build().artifacts("a"),
        "cubin sm_90, ptx sm_90"
    );
}

#[test]
fn a_mistake_in_the_settings_is_named_with_its_place() {
    let mut project = project();
    for (file, parts) in [
        (
            "\nflag = ['-O3']",
            &["error: cudakit.toml, line 2", "`flags`"],
        ),
        (
            "[area.aa]\nmin-arch = 80",
            &["`aa` has settings but no source", "nearest area is `a`"],
        ),
        (
            "sources = ['src/*.cu']",
            &["no file matches `src/*.cu`", "`sources`"],
        ),
        (
            "area.a.min-arch = '90a'",
            &["takes no suffix", "archs = [\"sm_90a\"]"],
        ),
        ("flags = ['-arch=sm_80']", &["-arch=sm_80", "set `archs`"]),
    ] {
        assert_says(&project.write("cudakit.toml", file).fail(), parts);
    }
    project.write("cudakit.toml", "");
    assert_says(
        &project.set("NVCC_APPEND_FLAGS", "-rdc=true").fail(),
        &["NVCC_APPEND_FLAGS: cannot pass"],
    );
    assert_says(
        &project.set("CUDAKIT_ARCHS", "80,hopper").fail(),
        &["CUDAKIT_ARCHS: `hopper` is not"],
    );
    fs::remove_dir_all(project.path("kernels")).unwrap();
    assert_says(&project.fail(), &["no kernels to build", "kernels/"]);
}

#[test]
fn native_without_a_gpu_says_what_to_set_instead() {
    let said = project()
        .set("CUDAKIT_ARCHS", "native")
        .set("CUDA_VISIBLE_DEVICES", "-1")
        .fail();
    assert_says(&said, &["cannot build for `native`", "CUDAKIT_ARCHS=sm_89"]);
}

#[test]
fn uncompressed_bundles_hold_the_same_artifacts() {
    let project = project();
    let compressed = project.build();
    let plain = project.write("cudakit.toml", "compress = false").build();
    let ptx = &plain.area("a").artifacts[1];
    assert_eq!(
        plain.files[&ptx.file],
        compressed.ptx("a", "sm_80").as_bytes()
    );
    assert_eq!(plain.files.len(), 3, "the compressed files are gone");
    assert!(plain.runs().is_empty());
}

#[test]
fn a_kernel_over_its_budget_fails_the_build_by_name() {
    let project = project_with(
        "__global__ void tile(int* p) { __shared__ int s[256]; s[p[0]] = 1; __syncthreads(); p[1] = s[p[2]]; }",
    );
    let built = project
        .write(
            "cudakit.toml",
            "budget = { shared-memory = 1024, spills = 0 }",
        )
        .build();
    let usage = built.area("a").artifacts[0].usage["_Z4tilePi"];
    assert!(usage.shared == 1024 && usage.registers > 0);
    let said = project
        .write("cudakit.toml", "[area.a.budget]\nshared-memory = 1023")
        .fail();
    assert_says(
        &said,
        &["kernels/a.cu: `tile` on sm_80 has shared-memory = 1024, and the budget is 1023"],
    );
}

#[test]
fn docs_rs_builds_with_no_toolkit_and_nothing_else_does() {
    let mut project = project();
    assert_says(
        &project.set("CUDAKIT_TOOLKIT", "none").fail(),
        &["needs a CUDA toolkit"],
    );
    assert!(!project.out_dir().join("cudakit.rs").exists());
    let built = project.set("DOCS_RS", "1").build();
    assert_eq!(built.artifacts("a"), "");
    assert_says(
        built.warnings()[0],
        &["no launchers or types: a.", "`prebuilt`"],
    );
    assert_says(&built.rust, &["pub struct A( // With DOCS_RS"]);
}

#[test]
fn cross_compiling_gives_the_same_bundle_and_the_sources_are_never_written() {
    let mut project = project();
    let native = project.build();
    project
        .set("TARGET", "aarch64-unknown-linux-gnu")
        .set("CARGO_CFG_TARGET_ARCH", "aarch64");
    project
        .set("CXX", "aarch64-linux-gnu-g++")
        .build_afresh()
        .assert_same(&native);

    let names = |folder| {
        Vec::from_iter(
            fs::read_dir(project.path(folder))
                .unwrap()
                .map(|it| it.unwrap().file_name()),
        )
    };
    assert_eq!(
        (names("").len(), names("kernels").len()),
        (2, 1),
        "only `kernels` and `target`"
    );
    assert!(!project.outside("home").exists());
}
