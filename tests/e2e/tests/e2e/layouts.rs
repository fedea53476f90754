//! Generated structs have the layout that nvcc gives them, or else no type.

use std::fs;

use cudakit_core::interface::Shape;
use cudakit_e2e::{Outcome, newest_toolkit, toolkit, toolkit_12};

use crate::{assert_says, project_with};

/// The shape of the type `name` in the area `a`.
fn shape(built: &Outcome, name: &str) -> String {
    let shape = built.area("a").interface.shape(name);
    shape.map(Shape::to_string).unwrap_or_default()
}

#[test]
fn structs_that_c_would_lay_out_otherwise_have_nvccs_layout_in_each_toolkit() {
    let mut project = project_with(
        "struct Relu {}; struct P { Relu op; bool negate; float scale; };
        struct Rng { unsigned __int128 state = (unsigned __int128)1 << 64; unsigned counter; };
        #pragma pack(1)
        struct S { char a; alignas(8) int b; };
        struct V { char a; alignas(4) short b; };
        __device__ V variable;
        __global__ void k(P p, Rng* rng, S* s) { s[1].b = p.negate + rng[1].counter + variable.b; }\n",
    );
    for (toolkit, arch) in [
        (toolkit_12(), "80"),
        (toolkit(), "90"),
        (newest_toolkit(), "100"),
    ] {
        project
            .set("CUDAKIT_TOOLKIT", toolkit)
            .set("CUDAKIT_ARCHS", arch);
        let built = project.build();
        assert_eq!(
            ["P", "Rng", "S", "V"].map(|name| shape(&built, name)),
            [
                "struct(8,4) 0 op: {Relu}; 1 negate: bool; 4 scale: f32",
                "struct(32,16) 0 state: u128; 16 counter: u32",
                "struct(16,8) 0 a: i8; 8 b: i32",
                "struct(8,4) 0 a: i8; 4 b: i16",
            ]
        );
    }
}

#[test]
fn a_struct_is_confirmed_however_it_is_named_and_whatever_it_hides() {
    let project = project_with(
        "enum class Mode : char { Add = 7 };
        template <Mode M, class T, auto N> struct Tag { int x; };
        typedef struct { short x; } Typedef;
        struct hidden { int x; }; int hidden(int);
        namespace { struct Local { char x; }; }
        struct Names { int größe, seed_uface; };
        struct Number { int x; void operator&() const; };
        class Outer : Local { struct Inner { Number n; } inner; protected: __int128_t* wide; };
        __global__ void k(Tag<Mode::Add, volatile float (*)[4], 1L>, Typedef, struct hidden, Outer, Names) {}\n",
    );
    project.write(
        "cudakit.toml",
        "flags = ['-std=c++17', '-Werror=all-warnings']",
    );
    let built = project.build();
    let types = &built.area("a").interface.types;
    assert!(
        types
            .iter()
            .all(|it| matches!(it.shape, Shape::Struct { .. })),
        "{types:?}"
    );
    assert_eq!(types.len(), 8);
    assert_eq!(
        shape(&built, "Outer"),
        "struct(16,8) 0 base: {Local}; 4 inner: {Outer::Inner}; 8 wide: *mut i128"
    );
}

#[test]
fn a_struct_that_nvcc_cannot_confirm_is_untyped_with_the_reason_and_spoils_no_other() {
    let built = project_with(
        "struct View { int n; float& x; };
        namespace n { struct Twin { int x; }; namespace { struct Twin { char x[3]; }; typedef Twin Mine; } }
        struct Plain { int x; View view; };
        __global__ void k(View v, n::Mine* twin, Plain p) { v.x = twin->x[1] + p.x; }\n",
    )
    .build();
    assert_says(
        &shape(&built, "View"),
        &["opaque", "`x`, whose offset nvcc does not tell"],
    );
    assert_says(&shape(&built, "n::Twin"), &["opaque", "cannot be asked"]);
    assert_says(
        &shape(&built, "Plain"),
        &["struct(24,8) 0 x: i32; 8 view: opaque(16,8)"],
    );
    assert_says(&built.rust, &["`v` takes any argument of 16 bytes"]);
}

#[test]
fn a_struct_whose_code_contradicts_its_sizeof_is_untyped() {
    // `sizeof` is 48 and `offsetof(Derived, first)` is 36, but kernels stride by 56 and read at 44.
    let built = project_with(
        "struct __attribute__((packed)) Base { bool a; short3 b; double2 c = {}; alignas(8) double d; char4 e; };
        struct Derived : Base { short3 first; char4 second; };
        __global__ void k(Derived* p) { p[0] = p[1]; }\n",
    )
    .build();
    assert_says(
        &shape(&built, "Derived"),
        &["opaque", "and another in its code"],
    );
}

#[test]
fn no_flag_and_no_kernel_keeps_a_layout_from_being_confirmed() {
    // The first braces after the second `__global__` are not its body, and cannot be emptied.
    let project = project_with(
        "struct A { char a; }; struct B { int b; }; struct P : A, B { short c; };
        template <int> struct Void { typedef void type; };
        __global__ void k(P) {}
        __global__ Void<1 / B{1}.b>::type other(P) {}\n",
    );
    for flags in ["", "'-G'", "'-Xcicc', '-O0'", "'-Ofc=max', '-lineinfo'"] {
        project.write("cudakit.toml", format!("flags = [{flags}]"));
        assert_eq!(
            shape(&project.build(), "P"),
            "struct(12,4) 0 base: {A}; 4 base_2: {B}; 8 c: i16",
            "with [{flags}]"
        );
    }
}

#[test]
fn a_pointer_is_untyped_if_one_tier_cannot_confirm_its_struct() {
    let mut project = project_with(
        "#if __CUDA_ARCH__ >= 900
        struct Cell { long long x : 40; };
        #else
        struct Cell { int x; };
        #endif
        __global__ void k(Cell* cell) { cell->x *= 2; }\n",
    );
    assert_says(
        &project.set("CUDAKIT_ARCHS", "80 90").build().rust,
        &[
            "`cell` takes an untyped pointer: `Cell` has bit fields",
            "\"*mut void\"",
        ],
    );
}

#[test]
fn only_a_new_tier_with_a_struct_is_compiled_twice() {
    let mut project = project_with("__global__ void k(float4* x, int n) { x->x = n; }\n");
    let log = project.outside("log");
    let body = format!("echo \"$1\" >> '{}'\nexec \"$@\"", log.display());
    let wrapper = project.write_script(project.outside("counter"), &body);
    project.set("CUDAKIT_WRAPPER", wrapper);
    let runs = || {
        project.build();
        fs::read_to_string(&log).unwrap().matches("/cicc\n").count()
    };
    assert_eq!(runs(), 1);
    project.write(
        "kernels/a.cu",
        "struct P { int n; }; __global__ void k(P) {}\n",
    );
    assert_eq!(runs(), 3);
    project.clean();
    assert_eq!(runs(), 3);
}

#[test]
fn a_compiler_that_dies_while_it_is_asked_fails_the_build_and_caches_nothing() {
    let mut project = project_with("struct P { int n; }; __global__ void k(P) {}\n");
    let body = "grep -qs __cudakit_answer_ unit.cup && exit 1\nexec \"$@\"";
    let wrapper = project.write_script(project.outside("dying"), body);
    assert_says(
        &project.set("CUDAKIT_WRAPPER", wrapper).fail(),
        &["kernels/a.cu"],
    );
    let built = project.unset("CUDAKIT_WRAPPER").build();
    assert_eq!(shape(&built, "P"), "struct(4,4) 0 n: i32");
}
