//! Bundles with host code: shards, other targets, the commands, and use without a compiler.

use cudakit_e2e::{Project, bundle_files, toolkit, toolkit_12, variable};

use crate::{
    assert_says,
    host_code::{LAUNCHER, with_host_code},
    refusal, report,
};

const AARCH64: &str = "aarch64-unknown-linux-gnu";

fn library() -> Project {
    let newer = "#if __CUDA_ARCH__ >= 900\n__global__ void newer() {}\n#endif\n";
    let mut project = with_host_code(&format!("{newer}{LAUNCHER}"));
    project.write(
        "cudakit.toml",
        "host-code = true\narchs = [80, 90]\nprebuilt = 'prebuilt'",
    );
    project
        .unset("CUDAKIT_ARCHS")
        .set("TARGET_CXX", variable("CUDAKIT_TEST_AARCH64_CXX"));
    project
}

#[test]
fn shards_add_up_to_the_whole_build_which_then_needs_no_compiler() {
    let mut project = library();
    for arch in ["90", "80"] {
        let cache = project.outside(arch);
        project
            .set("CUDAKIT_ARCHS", arch)
            .set("CUDAKIT_CACHE_DIR", cache);
        report(&project, &format!("build --out {arch}"));
    }
    report(project.unset("CUDAKIT_ARCHS"), "build --out whole");
    report(&project, "merge 80 90 --out prebuilt");
    let merged = bundle_files(&project.path("prebuilt"));
    assert!(merged == bundle_files(&project.path("whole")));
    assert!(merged["manifest.toml"].starts_with(b"format = 2\n"));
    report(&project, "verify prebuilt");

    let built = project
        .set("CUDAKIT_TOOLKIT", "none")
        .set("PATH", "/nowhere")
        .build();
    assert!(built.files == merged);
    assert_eq!(
        project
            .out_dir()
            .join("cudakit.lib")
            .read_dir()
            .unwrap()
            .count(),
        1
    );

    let archive = &built.manifest.archives[0].file;
    project.write(format!("prebuilt/{archive}"), "damaged");
    assert_says(&refusal(&project, "verify prebuilt"), &[archive, "damaged"]);
    assert_says(&project.fail(), &[archive, "damaged"]);
}

#[test]
fn a_bundle_holds_an_archive_for_each_target() {
    let mut project = library();
    report(&project, "build --out prebuilt");
    report(&project, &format!("build --target {AARCH64} --out arm"));
    project
        .set("CUDAKIT_TOOLKIT", "none")
        .set("TARGET", AARCH64);
    assert_says(&project.fail(), &[&format!("and none for {AARCH64}")]);

    report(&project, "merge prebuilt arm --out prebuilt");
    assert_says(
        &report(&project, "inspect prebuilt"),
        &[AARCH64, "x86_64-", "launch(x: *mut i32; stream: "],
    );
    let prebuilt = project.build();
    assert_eq!(
        Vec::from_iter(prebuilt.manifest.archives.iter().map(|it| &it.target)),
        [AARCH64]
    );

    // A build script cross-compiles too, also with a toolkit that has no folder for the target.
    project.write("cudakit.toml", "host-code = true\narchs = [80, 90]");
    assert!(project.set("CUDAKIT_TOOLKIT", toolkit()).build().files == prebuilt.files);
    project.set("CUDAKIT_TOOLKIT", toolkit_12()).build();
    let archive = project
        .out_dir()
        .join("cudakit.lib")
        .read_dir()
        .unwrap()
        .next();
    let bytes = std::fs::read(archive.unwrap().unwrap().path()).unwrap();
    let elf = bytes.windows(4).position(|it| it == b"\x7fELF").unwrap();
    assert_eq!(bytes[elf + 18], 183, "the machine of an ELF file for Arm");
}

#[test]
fn diff_and_merge_see_a_change_of_host_code() {
    let mut project = library();
    report(&project, "build --out before");
    project.write(
        "kernels/a.cu",
        LAUNCHER.replace("stream)", "stream, int rows)"),
    );
    report(&project, "build --out after");
    assert_says(
        &report(&project, "diff before after"),
        &["rows: i32) -> i32", "changed host code: archive x86_64"],
    );

    project.write("cudakit.toml", "host-code = true");
    for arch in ["80", "90"] {
        report(
            project.set("CUDAKIT_ARCHS", arch),
            &format!("build --out {arch}"),
        );
    }
    assert_says(
        &refusal(&project, "merge 80 90 --out both"),
        &["one list of `archs`"],
    );
}
