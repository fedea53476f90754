//! Contracts, instances and comments amid the less common parts of C++.

use cudakit_e2e::variable;

use crate::{
    assert_says,
    contracts::{constants, contracts, docs},
    project_with,
};

#[test]
fn a_field_is_the_one_that_cpp_means() {
    let source = |ty: &str, field: &str| {
        format!(
            "struct Dims {{ int n; }}; struct Other {{ int n; }};\n\
             struct P : Dims {{ Dims base_shape; }}; struct Q {{ Dims base_shape, base; }};\n\
             struct Both : Dims, Other {{}}; struct Hides : Both {{ int n; }};\n\
             struct Padded {{ int n; char c = 0; }}; struct Flat : Other, Padded {{ char d; }};\n\
             #pragma cudakit contract threads(p.{field})\nextern \"C\" __global__ void k({ty} p) {{}}\n"
        )
    };
    let project = project_with("");
    for (ty, field, offset) in [
        ("P", "n", 0),
        ("Hides", "n", 8),
        ("Flat", "c", 8),
        ("Both", "base_2.n", 4),
    ] {
        let built = project.write("kernels/a.cu", source(ty, field)).build();
        let interface = &built.area("a").interface;
        let kernel = &interface.kernels[0];
        let (&tier, contract) = kernel.contracts.first_key_value().unwrap();
        let bound = interface.bind(kernel, tier, contract).unwrap().to_string();
        assert!(bound.ends_with(&format!("@0+{offset}")), "{ty}: {bound}");
    }
    for (ty, message) in [
        ("Q", "`p` has no such member"),
        ("Both", "`p.n` is ambiguous"),
        ("Flat", "`p.n` is ambiguous"),
    ] {
        assert_says(
            &project.write("kernels/a.cu", source(ty, "n")).fail(),
            &[message],
        );
    }
}

#[test]
fn a_char_that_the_kernel_reads_without_a_sign_must_not_be_negative() {
    let project = project_with(
        "enum class Mode : char { A }; struct P { int n; char tags[2]; int* out; };\n\
         #pragma cudakit contract threads(p.n) len(p.out, 1) require(c + s + p.tags[1] < 9 && m != 1)\n\
         extern \"C\" __global__ void a(char c, signed char s, P p, Mode m, char unused) {}\n\
         extern \"C\" __global__ void b(char c, char d) {}\n\
         struct B { char c; int n; }; struct D : B { int* out; };\n\
         #pragma cudakit contract threads(d.base.n) require(d.base.c < 9) len(d.out, 9)\n\
         extern \"C\" __global__ void c(D d) {}\n",
    );
    let build = |compiler: &str| {
        let settings = format!(
            "toolkit.host-compiler = '{compiler}'\narea.a.contracts.b = 'threads(c + d) require(d >= 0)'"
        );
        contracts(&project.write("cudakit.toml", settings).build())
    };
    let written = [
        "a: threads(p.n) len(p.out, 1) require(c + s + p.tags[1] < 9 && m != 1)",
        "b: threads(c + d) require(d >= 0)",
        "c: threads(d.base.n) require(d.base.c < 9) len(d.out, 9)",
    ];
    assert_eq!(build("g++"), written);
    assert_eq!(
        build(variable("CUDAKIT_TEST_AARCH64_CXX").to_str().unwrap()),
        [
            format!(
                "{} require(c >= 0) require(p.tags[1] >= 0) require(m >= 0)",
                written[0]
            ),
            format!("{} require(c >= 0)", written[1]),
            format!("{} require(d.base.c >= 0)", written[2]),
        ]
    );
}

#[test]
fn a_macro_that_operators_could_tear_apart_is_no_operand() {
    let source = |clauses: &str| {
        format!(
            "#define PAD 4 + 4\n#define LESS -(1 + 1)\n#pragma cudakit contract {clauses}\n\
             extern \"C\" __global__ void k(int n) {{}}\n"
        )
    };
    let project = project_with(&source("threads(n - PAD)"));
    assert_says(
        &project.fail(),
        &[
            "a.cu(3): error",
            "`PAD` becomes `4 + 4`",
            "put parentheses around its definition",
        ],
    );
    let built = project
        .write(
            "kernels/a.cu",
            source("threads(n - (PAD) - LESS) block(PAD)"),
        )
        .build();
    assert_eq!(
        contracts(&built),
        ["k: threads(n - PAD - LESS) block(PAD); PAD=8; LESS=-2"]
    );
}

#[test]
fn a_macro_that_is_restored_never_has_a_stale_value() {
    let source = |name: &str| {
        format!(
            "constexpr int N = 1;\n#define N 2\n#define TWICE (2 * N)\n#pragma push_macro(\"N\")\n#undef N\n#define N 3\n\
             #pragma pop_macro(\"N\")\nconstexpr int COPY = N;\n#pragma cudakit contract threads({name})\n\
             extern \"C\" __global__ void k() {{}}\n"
        )
    };
    let project = project_with(&source("TWICE"));
    assert_says(
        &project.fail(),
        &[
            "a.cu(9): error",
            "`N` is restored by `pop_macro`",
            "`constexpr`",
        ],
    );
    let built = project.write("kernels/a.cu", source("COPY")).build();
    assert_eq!(contracts(&built), ["k: threads(COPY); COPY=2"]);
}

#[test]
fn a_requires_expression_is_not_taken_for_a_body() {
    let project = project_with(
        "/// Integers.\n#pragma cudakit contract threads(1) len(x, sizeof(T))\n\
         template <class T> __global__ void k(T* x) requires requires(T a) { a % a; } { x[0] = 1; }\n\
         /// Floats.\ntemplate <class T> __global__ void k(T* x, int) requires (sizeof(T) == 4) { x[0] = 2; }\n\
         template __global__ void k<int>(int*);\ntemplate __global__ void k<float>(float*, int);\n",
    );
    let built = project
        .write("cudakit.toml", "flags = ['-std=c++20']")
        .build();
    assert_eq!(docs(&built), ["Floats.", "Integers."]);
    assert_eq!(
        contracts(&built)[1],
        "k<int>: threads(1) len(x, sizeof(T)); sizeof(T)=4"
    );
}

#[test]
fn a_comment_fails_no_build() {
    // The braces in the first kernel's result look like its body.
    let overloads = "template <int> using Void = void;\n/// One.\n\
         __global__ auto k(int) -> Void<int{1}> {}\n/// Two.\n__global__ void k(float) {}\n";
    let project = project_with(overloads);
    assert_eq!(contracts(&project.build()), ["k: ", "k: "]);
    let more =
        format!("{overloads}#pragma cudakit contract threads(1)\n__global__ void z() {{}}\n");
    assert_eq!(
        contracts(&project.write("kernels/a.cu", more).build())[2],
        "z: threads(1)"
    );
}

#[test]
fn an_instance_that_only_another_kernel_names_has_its_contract() {
    let project = project_with(
        "#pragma cudakit contract threads(1) len(x, sizeof(T))\n\
         template <class T> __global__ void inner(T* x) { *x = 1; }\n\
         #pragma cudakit contract threads(1) len(p, 1)\n\
         __global__ void outer(size_t* p) { *p = (size_t)inner<float>; }\n",
    );
    assert_eq!(
        contracts(&project.build()),
        [
            "inner<float>: threads(1) len(x, sizeof(T)); sizeof(T)=4",
            "outer: threads(1) len(p, 1)"
        ]
    );
}

#[test]
fn a_template_may_have_operators_in_its_head_and_its_lists() {
    let source = |list: &str, param: &str, result: &str| {
        format!(
            "#include <type_traits>\n#pragma cudakit instances N({list})\n#pragma cudakit contract threads(n + M)\n\
             template <int N, {param}> __global__ {result} k(int n) {{}}\n"
        )
    };
    let params = "int M = N << 1, std::enable_if_t<N <= 32, int> = 0";
    let project = project_with(&source("1 << 4, 1 << 5", params, "void"));
    assert_eq!(
        contracts(&project.build()),
        [
            "k<16, 32, 0>: threads(n + M); M=32",
            "k<32, 64, 0>: threads(n + M); M=64"
        ]
    );
    for (source, parts) in [
        (
            source("1", "bool M = N < 4", "void"),
            ["a.cu(2): error", "put parentheses"],
        ),
        (
            source("64 >> 1", "int M = 0", "void"),
            ["a.cu(2): error", "put parentheses"],
        ),
        (
            source("1", "int M = 0", "std::enable_if_t<(N > 0)>"),
            ["a.cu(3): error", "is spelled `void`"],
        ),
    ] {
        assert_says(&project.write("kernels/a.cu", source).fail(), &parts);
    }
}

#[test]
fn an_instance_may_be_named_twice() {
    let template = "#include <cstdint>\n#pragma cudakit instances T(size_t, uint64_t, int)\n\
         template <class T> __global__ void k(T* x) { *x = 1; }\n";
    let project = project_with(&format!(
        "{template}template __global__ void k<int>(int*);\n"
    ));
    assert_eq!(
        contracts(&project.build()),
        ["k<int>: ", "k<unsigned long>: "]
    );

    let overload = format!("template <class T> __global__ void k(T*, int) {{}}\n{template}");
    assert_says(
        &project.write("kernels/a.cu", overload).fail(),
        &["a.cu(3): error", "overloaded"],
    );
}

#[test]
fn a_constant_that_only_a_pragma_or_a_setting_names_is_not_unused() {
    let kernel = "extern \"C\" __global__ void k(int* x) { *x = 1; }\n";
    let source = format!(
        "__device__ inline int f() {{ return 1; }} constexpr int A = 1; static const int B{{2}};\nnamespace tile {{ constexpr int C = 3; }}\n\
         #define OF_C (tile::C)\n#pragma cudakit export A\n#pragma cudakit contract threads(OF_C) len(x, 1)\n{kernel}"
    );
    let settings =
        "flags = ['-Werror=all-warnings', '-Xcompiler=-Wall,-Werror']\narea.a.export = ['B']\n";
    let project = project_with(&source);
    let built = project.write("cudakit.toml", settings).build();
    assert_eq!(constants(&built), ["A: i32 = 1", "B: i32 = 2"]);
    assert_eq!(
        built.ptx("a", "sm_80"),
        project_with(kernel).build().ptx("a", "sm_80")
    );

    // The toolkit's header has constructors and conversions that are called as the type is.
    let source = source
        + "#include <cuda_fp16.h>\nnamespace {\n#pragma cudakit instances T(__half)\n\
           template <class T> __global__ void t(T*) {}\n}\n";
    assert_eq!(
        constants(&project.write("kernels/a.cu", &source).build()),
        constants(&built)
    );
    project.write("kernels/a.cu", source.clone() + "constexpr int D = 4;\n");
    assert_says(
        &project.fail(),
        &["a.cu(12)", "\"D\" was declared but never referenced"],
    );

    project.write("kernels/a.cu", source);
    project.write("cudakit.toml", format!("host-code = true\n{settings}"));
    assert_eq!(constants(&project.build()), constants(&built));
}
