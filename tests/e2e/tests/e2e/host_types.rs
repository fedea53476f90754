//! A host function takes another area's Rust type only where its own C++ type is the same.

use crate::{assert_says, host_code::with_host_code};

/// Asserts that `host`, as a `.cpp` and as a `.cu` beside the `kernels`, gives Rust with all of `expected`.
fn declares(kernels: &str, host: &str, expected: &[&str]) {
    for file in ["kernels/b.cpp", "kernels/b.cu"] {
        let project = with_host_code(kernels);
        let built = project.write(file, host).build();
        assert_says(&built.rust, expected);
        project.clean();
        assert!(project.build().runs().is_empty());
    }
}

#[test]
fn the_same_type_is_found_however_it_is_defined() {
    let types = "#include <cuda_fp16.h>
        typedef struct { int a; float b; } Unnamed;
        namespace nn { struct Last final { size_t n; __half h[2][2]; }; }
        struct Outer { struct Inner { short a; }; };
        enum Plain { First };
        enum class Mode : short { Low = -1, High };
        struct T1 { int a; };
        struct Node { Node* next; const T1* item; };
        template <class T> class Own { T a; public: Own() = default; Own(T a) : a(a) {} };
        struct Base { const float* __restrict__ q; int rows; int columns; };
        struct Derived : Base { void* out; Outer::Inner inner[2]; Mode mode; Plain plain; float2 scale; bool flag; };\n";
    let params =
        "Unnamed u, nn::Last l, Outer::Inner i, Mode m, Own<int> o, Own<T1> t, Node n, Derived d";
    declares(
        &format!("{types}__global__ void k({params}) {{}}"),
        &format!(
            "{types}extern \"C\" void f({}) {{}}",
            params.replace(" d", "* d")
        ),
        &[
            "pub fn f(u: super::a::Unnamed, l: super::a::nn_Last, i: super::a::Outer_Inner, \
           m: super::a::Mode, o: super::a::Own_i32, t: super::a::Own_T1, n: super::a::Node, \
           d: *mut super::a::Derived);",
        ],
    );
}

#[test]
fn a_type_that_differs_in_any_way_is_not_taken() {
    let pairs = [
        ("struct { float a, b; }", "struct { double a, b; }"),
        ("struct { float a, b; }", "struct { int a, b; }"),
        ("struct { float a, b; }", "struct { float b, a; }"),
        ("struct { float a, b; }", "struct { float x, y; }"),
        ("struct { float* a; }", "struct { short* a; }"),
        (
            "struct { double a; int b; }",
            "struct { double a; int b, in_padding; }",
        ),
        ("struct { T0 a; }", "struct { T0 a; }"),
        ("struct { T1 a[2]; }", "struct { T1 a[2]; }"),
        ("enum { A, B }", "enum { B, A }"),
        ("struct { int a; }", "struct Incomplete"),
        ("struct { T0* a; }", "struct { T0* a; }"),
        ("struct { int a[2][3]; }", "struct { int a[3][2]; }"),
        ("struct { float* a; }", "struct { float a[2]; }"),
        (
            "struct Built { double a; int b; }",
            "struct Built { double a; int b, in_padding; Built(double, int); }",
        ),
        (
            "struct { double a; int b; }",
            "struct { double a; int b; struct Flag { char on; Flag(int); } in_padding{1}; }",
        ),
    ];
    let (mut kernels, mut host, mut expected) = (String::new(), String::new(), Vec::new());
    for (at, (theirs, ours)) in pairs.into_iter().enumerate() {
        kernels += &format!("typedef {theirs} T{at};\n__global__ void k{at}(T{at}) {{}}\n");
        host += &format!("typedef {ours} T{at};\nextern \"C\" void f{at}(T{at}* p) {{}}\n");
        expected.push(format!("pub fn f{at}(p: *mut __core::ffi::c_void);"));
    }
    let same = "struct Same { int a; };\n";
    kernels += &format!("{same}__global__ void k(Same) {{}}");
    host += &format!("{same}extern \"C\" {{ void same(Same s) {{}} void by_value(T1) {{}} }}");
    expected.extend(["pub fn same(s: super::a::Same);", "`by_value` in"].map(String::from));
    declares(
        &kernels,
        &host,
        &Vec::from_iter(expected.iter().map(String::as_str)),
    );
}
