//! Contracts, instances, exports and comments: what a build stores of them, and what it refuses.

use cudakit_e2e::Outcome;

use crate::{assert_says, project_with, report};

const AXPY: &str = "extern \"C\" __global__ void axpy(float a, const float* x, float* y, int n) { if (n) *y = a * *x; }\n";
const CLAUSES: &str = "threads(n) len(x, n) len(y, n)";

/// Each kernel's name, with its contract in the lowest tier.
pub fn contracts(built: &Outcome) -> Vec<String> {
    let kernels = built.area("a").interface.kernels.iter();
    let line = |kernel: &cudakit_core::interface::Kernel| {
        let contract = kernel.contracts.values().next().map(ToString::to_string);
        format!("{}: {}", kernel.name, contract.unwrap_or_default())
    };
    kernels.map(line).collect()
}

pub fn docs(built: &Outcome) -> Vec<String> {
    let kernels = built.area("a").interface.kernels.iter();
    kernels.map(|it| it.doc.clone()).collect()
}

pub fn constants(built: &Outcome) -> Vec<String> {
    let constants = built.area("a").interface.constants.iter();
    constants
        .map(|it| format!("{}: {} = {}", it.name, it.scalar.name(), it.value()))
        .collect()
}

#[test]
fn a_wrong_contract_fails_the_build_with_its_file_and_line() {
    let project = project_with("");
    let prelude = "union Either { int i; float f; };\nstruct Pair { float* p; int n; }; constexpr float HALF = 0.5f;\n";
    for (clauses, declaration, message) in [
        (
            "threads(m)",
            "k(int n)",
            "`m` is unknown: it is neither a parameter (n)",
        ),
        ("threads(HALF)", "k(int n)", "`HALF` is unknown"),
        (
            "threads(s.m) len(s.p, 1)",
            "k(Pair s)",
            "`s` has no such member",
        ),
        (
            "threads(s.n)",
            "k(Pair s)",
            "the pointer `s.p` has no length",
        ),
        ("threads(a)", "k(float a)", "`a` is a floating-point number"),
        (
            "threads(x) len(x, 1)",
            "k(int* x)",
            "its length is `len(x)`",
        ),
        ("threads(1)", "k(Either e)", "the parameter `e` is untyped"),
        (
            "threads(1) len(p, 1)",
            "k(void* p)",
            "the parameter `p` is untyped",
        ),
        (
            "threads(1) len(p, 1)",
            "k(float** p)",
            "`p` leads to pointers in device memory",
        ),
        (
            "grid(1) block(256)",
            "__launch_bounds__(128) k()",
            "256 threads contradict the launch bounds",
        ),
        ("grid(1)", "k()", "`grid` needs `block"),
        (
            "threads(1) grid(1) block(1)",
            "k()",
            "`threads` has given that already",
        ),
        (
            "threads(1) require(sizeof(Pair) == 4)",
            "k()",
            "no launch can succeed: 16 == 4 is false",
        ),
        ("threads(n", "k(int n)", "expected `)`"),
        (
            "threads(1) len(p, 1)",
            "k(const Pair* p)",
            "use one of its fields in a kernel",
        ),
        (
            "threads(Tr<int>::N)",
            "k()",
            "as with the template parameter `int N = Traits<T>::N`",
        ),
    ] {
        let source = format!(
            "{prelude}#pragma cudakit contract {clauses}\n__global__ void {declaration} {{}}\n"
        );
        assert_says(
            &project.write("kernels/a.cu", source).fail(),
            &["kernels/a.cu(3): error", "`k`", message],
        );
    }
}

#[test]
fn a_misplaced_or_misspelt_pragma_is_refused() {
    let project = project_with("");
    for (source, message) in [
        (
            "#pragma cudakit contract threads(1)\n__global__ void k();",
            "right before the definition",
        ),
        (
            "#pragma cudakit contarct threads(1)\n__global__ void k() {}",
            "there is no `#pragma cudakit contarct`",
        ),
        (
            "#pragma cudakit instances U(int)\ntemplate <class T> __global__ void k() {}",
            "`U` is unknown",
        ),
        (
            "#pragma cudakit instances T(nothing)\ntemplate <class T> __global__ void k() {}",
            "\"nothing\" is undefined",
        ),
        (
            "#pragma cudakit export LATER\nconstexpr int LATER = 1;",
            "`LATER` is unknown here",
        ),
        ("#pragma cudakit export N=1", "takes the names of constants"),
    ] {
        project
            .write("kernels/a.cu", "#include \"a.h\"\n")
            .write("kernels/a.h", format!("\n{source}\n"));
        assert_says(&project.fail(), &["kernels/a.h(2): error", message]);
    }
}

#[test]
fn the_error_names_the_pragma_that_has_the_clause() {
    let source =
        format!("#pragma cudakit contract {CLAUSES}\n#pragma cudakit contract require(m)\n{AXPY}");
    assert_says(
        &project_with(&source).fail(),
        &["kernels/a.cu(2): error", "in `require(m)`"],
    );
}

#[test]
fn a_macro_has_the_value_that_it_has_where_it_is_named() {
    let kernel = |name| {
        format!(
            "#pragma cudakit contract grid(1) block(BLOCK)\nextern \"C\" __global__ void {name}() {{}}\n"
        )
    };
    let source = format!(
        "#define BLOCK (2 * SIDE)\n#pragma cudakit export BLOCK\n{}#undef BLOCK\n#define BLOCK 3\n{}#undef BLOCK\n",
        kernel("a"),
        kernel("b")
    );
    let project = project_with(&source);
    for side in [16, 32] {
        let built = project
            .write("cudakit.toml", format!("defines.SIDE = '{side}u'"))
            .build();
        let first = format!("a: grid(1) block(BLOCK); BLOCK={}", 2 * side);
        assert_eq!(
            contracts(&built),
            [&first, "b: grid(1) block(BLOCK); BLOCK=3"]
        );
        assert_eq!(constants(&built), [format!("BLOCK: u32 = {}", 2 * side)]);
    }
}

#[test]
fn architectures_that_disagree_about_an_exported_macro_share_no_tier() {
    let source =
        format!("#define STAGES (__CUDA_ARCH__ / 300)\n#pragma cudakit export STAGES\n{AXPY}");
    let mut project = project_with(&source);
    let built = project.set("CUDAKIT_ARCHS", "80 90").build();
    assert_eq!(constants(&built), ["STAGES: i32 = 2", "STAGES: i32 = 3"]);
    assert!(!built.rust.contains("pub const STAGES") && built.rust.contains("pub fn STAGES"));

    let partial =
        format!("#if __CUDA_ARCH__ >= 900\n#pragma cudakit contract {CLAUSES}\n#endif\n{AXPY}");
    assert_says(
        &project.write("kernels/a.cu", partial).fail(),
        &["whether the kernel `axpy` has a contract differs"],
    );
}

#[test]
fn settings_give_contracts_and_exports_to_a_file_that_has_none() {
    let project = project_with(&format!(
        "#define BLOCK 64\nnamespace tile {{ constexpr long ROWS = -3; }}\n{AXPY}\
         template <int N> __global__ void fill_rows(int* out) {{ out[N + tile::ROWS] = 1; }}\n\
         template __global__ void fill_rows<5>(int*);\n"
    ));
    let settings = |clauses| {
        format!(
            "[area.a]\nexport = ['BLOCK', 'tile::ROWS']\n[area.a.contracts]\n\
             'fill_*' = ['grid(1) block(BLOCK)', 'len(out, N)']\naxpy = '{clauses}'\n"
        )
    };
    let built = project.write("cudakit.toml", settings(CLAUSES)).build();
    let fill = "fill_rows<5>: grid(1) block(BLOCK) len(out, N); BLOCK=64; N=5";
    assert_eq!(contracts(&built), [fill, &format!("axpy: {CLAUSES}")]);
    assert_eq!(
        constants(&built),
        ["BLOCK: i32 = 64", "tile::ROWS: i64 = -3"]
    );

    let stricter = format!("{CLAUSES} require(n > 0)");
    let built = project.write("cudakit.toml", settings(&stricter)).build();
    assert_eq!(contracts(&built)[1], format!("axpy: {stricter}"));
    assert!(
        built.runs().iter().all(|it| it.starts_with("preprocess")),
        "{:?}",
        built.runs()
    );

    for (settings, message) in [
        (
            settings("threads(n) len(x, n)"),
            "the pointer `y` has no length",
        ),
        (settings("threads(n))"), "expected a clause"),
        (
            settings(CLAUSES).replace("axpy", "apxy"),
            "no kernel `apxy` to give a contract; the nearest is `axpy`",
        ),
    ] {
        assert_says(
            &project.write("cudakit.toml", settings).fail(),
            &["cudakit.toml, line 5", message],
        );
    }
}

#[test]
fn a_comment_is_found_after_a_line_that_ends_in_a_lone_cr() {
    let project = project_with("// a\r// b\n/// One.\r__global__ void k() {}\r");
    assert_eq!(docs(&project.build()), ["One."]);
}

#[test]
fn an_edited_comment_reaches_rust_and_compiles_no_kernel() {
    let overloads = |first| {
        format!(
            "\u{feff}/// {first}\r\n__global__ void k(int) {{}}\r\n/** Two é. */\r\n__global__ void k(float) {{}}\r\n"
        )
    };
    let project = project_with(&overloads("One."));
    assert_eq!(docs(&project.build()), ["Two é.", "One."]);
    let built = project
        .write("kernels/a.cu", overloads("See [`it`] <b>."))
        .build();
    assert!(
        built.rust.contains("    /// See \\[`it`\\] \\<b\\>.\n"),
        "{}",
        built.rust
    );
    assert!(
        built.runs().iter().all(|it| it.starts_with("preprocess")),
        "{:?}",
        built.runs()
    );
}

#[test]
fn other_kinds_of_build_have_the_same_contracts_and_instances() {
    let source = |value| {
        format!(
            "#pragma cudakit contract {CLAUSES}\n{AXPY}\
             #pragma cudakit instances T(int, float)\n#pragma cudakit contract threads(1) len(out, sizeof(T))\n\
             template <class T> static __global__ void store(T* out) {{ *out = {value}; }}\n\
             extern \"C\" void launch(int* out) {{ store<<<1, 1>>>(out); }}\n"
        )
    };
    let mut project = project_with(&source(1));
    let expected = contracts(&project.set("CUDAKIT_INCREMENTAL", "1").build());
    assert_eq!(
        expected[0],
        "store<float>: threads(1) len(out, sizeof(T)); sizeof(T)=4"
    );
    assert_eq!(expected.len(), 3);

    let edited = project.write("kernels/a.cu", source(2)).build();
    assert_eq!(
        (contracts(&edited), edited.compiled("a").is_some()),
        (expected.clone(), true)
    );
    assert_eq!(
        contracts(&project.set("CUDAKIT_ARCHS", "none").build()),
        expected
    );
    project.write(
        "cudakit.toml",
        "host-code = true\nflags = ['-Xcompiler=-Wall,-Werror']",
    );
    assert_eq!(
        contracts(&project.set("CUDAKIT_ARCHS", "80").build()),
        expected
    );
}

#[test]
fn diff_shows_a_contract_that_changed_though_no_artifact_did() {
    let project = project_with(AXPY);
    project.write("Cargo.toml", "[package]\nname = 'package'");
    for (folder, clauses) in [("old", CLAUSES), ("new", "threads(n) len(x, 1) len(y, 1)")] {
        project.write(
            "cudakit.toml",
            format!("area.a.contracts.axpy = '{clauses}'"),
        );
        report(&project, &format!("build --out {folder}"));
    }
    assert_says(
        &report(&project, "diff old new"),
        &[
            "changed a: axpy",
            "len(y, n)] -> contract [threads(n) len(x, 1)",
        ],
    );
}
