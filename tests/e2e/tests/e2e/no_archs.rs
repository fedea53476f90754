//! `CUDAKIT_ARCHS=none`: every launcher, and no device code.

use crate::{assert_says, library, refusal, report};

#[test]
fn every_tiers_kernels_get_launchers_and_the_result_passes_for_no_real_build() {
    let mut project = library();
    let pair = "template <class T> struct Pair { T x, y; };\n\
                extern \"C\" __global__ void h(Pair<float>* out) { out->x = 1; }";
    project.write("kernels/hopper.cu", pair);
    let outline = project.set("CUDAKIT_ARCHS", "none").build();
    let kernels = &outline.area("a").interface.kernels;
    assert_eq!(
        Vec::from_iter(kernels.iter().map(|it| &it.name)),
        ["a", "newer"]
    );
    assert_eq!(outline.files.len(), 1);
    assert!(outline.runs().iter().all(|it| !it.starts_with("cubin")));
    assert_says(
        &outline.rust,
        &[
            ".without_device_code()",
            "fn newer",
            "fn h",
            "struct Pair_f32",
        ],
    );
    assert_says(
        &report(&project, "inspect target/out/cudakit"),
        &["no device code"],
    );
    assert_says(
        &refusal(&project, "build --out bundle"),
        &["would be empty"],
    );

    project.write("prebuilt/manifest.toml", &outline.files["manifest.toml"]);
    let real = project.unset("CUDAKIT_ARCHS").build();
    assert!(real.stores("a", 1001));
    assert_eq!(real.area("a").interface, outline.area("a").interface);

    // A bundle that matches gives the launchers with no toolkit.
    report(&project, "build --out prebuilt");
    project
        .set("CUDAKIT_ARCHS", "none")
        .set("CUDAKIT_TOOLKIT", "none");
    assert_eq!(project.build().rust, outline.rust);
}
