//! Which PTX and cubins a build makes.

use cudakit_e2e::{bundle_files, kernel, newest_toolkit, toolkit_12};

use crate::{LIBRARY_SETTINGS, assert_says, library, project, project_with, report};

const BRANCHED: &str = "#if __CUDA_ARCH__ >= 890\n#define V 1089\n#else\n#define V 1075\n#endif\n";

#[test]
fn with_no_configuration_seven_architectures_get_cubins() {
    let built = project().unset("CUDAKIT_ARCHS").build();
    let cubins = "cubin sm_75, cubin sm_80, cubin sm_86, cubin sm_89, cubin sm_90, cubin sm_100, cubin sm_120";
    assert!(
        built
            .artifacts("a")
            .starts_with(&format!("{cubins}, ptx sm_75")),
        "{}",
        built.artifacts("a")
    );
}

#[test]
fn a_branch_on_the_architecture_makes_a_tier_and_nothing_else_does() {
    let built = project_with(&(BRANCHED.to_owned() + &kernel("a", "V")))
        .set("CUDAKIT_ARCHS", "80 86 89")
        .build();
    assert_eq!(
        built.artifacts("a"),
        "cubin sm_80, cubin sm_86, cubin sm_89, ptx sm_80, ptx sm_89"
    );
    assert!(built.ptx("a", "sm_80").contains("1075") && built.ptx("a", "sm_89").contains("1089"));
    let [_, sm_86, _, ptx_80, _] = &built.area("a").artifacts[..] else {
        unreachable!()
    };
    assert_eq!(sm_86.parent, Some(ptx_80.sha256));
}

#[test]
fn suffixed_targets_get_their_own_macros_and_plain_ones_never_do() {
    let source = "#if defined(__CUDA_ARCH_SPECIFIC__)\n#define V 1003\n#elif defined(__CUDA_ARCH_FAMILY_SPECIFIC__)\n\
                  #define V 1002\n#else\n#define V 1001\n#endif\n";
    let built = project_with(&(source.to_owned() + &kernel("a", "V")))
        .set("CUDAKIT_ARCHS", "90;9.0a;100f")
        .build();
    assert!(
        built
            .artifacts("a")
            .starts_with("cubin sm_90, cubin sm_90a, cubin sm_100f, ptx")
    );
    for (arch, value) in [("sm_90", "1001"), ("sm_90a", "1003"), ("sm_100f", "1002")] {
        assert_says(built.ptx("a", arch), &[&format!(".target {arch}\n"), value]);
    }
}

#[test]
fn real_gives_a_cubin_alone_and_virtual_gives_ptx_alone() {
    let mut project = project();
    assert_eq!(
        project
            .set("CUDAKIT_ARCHS", "80-real")
            .build()
            .artifacts("a"),
        "cubin sm_80"
    );
    assert_eq!(
        project
            .set("CUDAKIT_ARCHS", "86-virtual")
            .build()
            .artifacts("a"),
        "ptx sm_86"
    );
}

#[test]
fn a_subset_of_the_written_list_is_a_part_of_the_whole_build() {
    let mut project = project();
    project.write("cudakit.toml", "archs = [80, 86]");
    let shard = project.set("CUDAKIT_ARCHS", "86").build();
    assert_eq!(shard.artifacts("a"), "cubin sm_86, ptx sm_80");
    let whole = project.unset("CUDAKIT_ARCHS").build();
    assert_eq!(shard.area("a").artifacts, whole.area("a").artifacts[1..]);
    assert_eq!(shard.area("a").origin, whole.area("a").origin);
}

#[test]
fn each_tier_declares_the_oldest_isa_that_its_code_allows() {
    let mut project = project();
    let prefetch = r#"__global__ void b(int* p) { asm("ld.global.L2::128B.u32 %0, [%1];" : "=r"(p[0]) : "l"(p)); }"#;
    project.write("kernels/b.cu", prefetch);
    for archs in ["80", "80-virtual"] {
        let built = project
            .set("CUDAKIT_TOOLKIT", newest_toolkit())
            .set("CUDAKIT_ARCHS", archs)
            .build_afresh();
        for (area, isa, driver) in [("a", "7.0", "11.0"), ("b", "7.4", "11.4")] {
            assert_says(built.ptx(area, "sm_80"), &[&format!(".version {isa}\n")]);
            assert_eq!(
                built
                    .area(area)
                    .artifacts
                    .last()
                    .unwrap()
                    .min_driver
                    .to_string(),
                driver
            );
        }
    }
}

#[test]
fn lowering_can_be_turned_off() {
    let built = project().write("cudakit.toml", "lower-isa = false").build();
    assert_says(built.ptx("a", "sm_80"), &[".version 9.0\n"]);
}

#[test]
fn cuda_12_builds_for_volta_and_its_cubins_load_on_a_12_driver() {
    let built = project()
        .set("CUDAKIT_TOOLKIT", toolkit_12())
        .set("CUDAKIT_ARCHS", "70 90a")
        .build();
    assert_eq!(
        built.artifacts("a"),
        "cubin sm_70, cubin sm_90a, ptx sm_70, ptx sm_90a"
    );
    assert_eq!(built.area("a").artifacts[0].min_driver.to_string(), "12.0");
    assert!(built.area("a").origin.toolkit.starts_with("12.9."));
}

#[test]
fn keep_archs_keeps_the_launchers_that_a_narrower_list_would_drop_and_changes_no_shard() {
    let mut project = library();
    assert!(
        !project
            .set("CUDAKIT_ARCHS", "80")
            .build()
            .rust
            .contains("fn newer")
    );
    report(&project, "build --out without");

    let settings = format!("keep-archs = '90-virtual'\n{LIBRARY_SETTINGS}");
    let built = project.write("cudakit.toml", settings).build();
    assert_eq!(built.artifacts("a"), "cubin sm_80, ptx sm_80, ptx sm_90");
    assert_says(&built.rust, &["fn newer"]);
    report(&project, "build --out with");
    assert!(bundle_files(&project.path("with")) == bundle_files(&project.path("without")));
}
