//! What a build makes of signatures that change with the architecture.

use crate::{assert_says, project_with};

const REAL: &str =
    "#if __CUDA_ARCH__ >= 900\n#define REAL double\n#else\n#define REAL float\n#endif\n";

#[test]
fn a_signature_that_differs_between_tiers_fails_the_build() {
    for source in [
        "extern \"C\" __global__ void scale(REAL* x) { *x *= 2; }",
        "__global__ void scale(REAL* x) { *x *= 2; }",
        "struct Cell { REAL x; };\n__global__ void scale(Cell* cell) { cell->x *= 2; }",
    ] {
        let mut project = project_with(&format!("{REAL}{source}\n"));
        assert_says(
            &project.set("CUDAKIT_ARCHS", "80 90").fail(),
            &[
                "kernels/a.cu",
                "`scale`",
                "differs between tiers",
                "compute_80",
                "f32",
                "compute_90",
                "f64",
            ],
        );
    }
}

#[test]
fn a_tier_may_leave_a_kernel_empty_and_change_its_bounds() {
    let source = "struct Cell { float x; };
        #if __CUDA_ARCH__ >= 900
        __global__ void __launch_bounds__(64) scale(Cell* cell) { cell->x *= 2; }
        #else
        __global__ void scale(Cell*) {}
        #endif\n";
    let built = project_with(source).set("CUDAKIT_ARCHS", "80 90").build();
    let interface = &built.area("a").interface;
    let [kernel] = &interface.kernels[..] else {
        panic!("{interface:?}")
    };
    assert_eq!((kernel.tiers.len(), kernel.bounds.len()), (2, 1));
    assert_eq!(kernel.params[0].to_string(), "cell: *mut {Cell}");
    assert_eq!(
        interface.shape("Cell").unwrap().to_string(),
        "struct(4,4) 0 x: f32"
    );
}

#[test]
fn a_field_name_means_the_member_that_it_means_in_the_source() {
    let project = crate::project_with(
        "struct Plain { int x; };\n\
         struct Whole : Plain { float base; float base_2; };\n\
         struct Padded { int x; char c; Padded() {} };\n\
         struct Flat : Padded { char x; };\n\
         __global__ void k(Whole w, Flat f, float* out) { *out = w.base + f.x; }\n",
    );
    crate::assert_says(
        &project.build().rust,
        &[
            "offset_of!(Whole, base_3) == 0",
            "offset_of!(Whole, base) == 4",
            "offset_of!(Whole, base_2) == 8",
            "offset_of!(Flat, x_2) == 0",
            "offset_of!(Flat, x) == 5",
        ],
    );
}
