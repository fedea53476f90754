//! Host code: what is compiled, what the archive shares, and what is refused.

use std::process::Command;

use cudakit_e2e::{Outcome, Project, newest_toolkit, toolkit_12};

use crate::{assert_says, cargo::succeed, project_with};

pub const LAUNCHER: &str = "namespace { __global__ void fill(int* x) { *x = 1001; } }
extern \"C\" int launch(int* x, cudaStream_t stream) { fill<<<1, 1, 0, stream>>>(x); return cudaGetLastError(); }\n";

/// A package with host code, whose `kernels/a.cu` holds `source`.
pub fn with_host_code(source: &str) -> Project {
    let project = project_with(source);
    project.write("Cargo.toml", "[package]\nname = 'host'\nversion = '1.0.0'");
    project.write("cudakit.toml", "host-code = true");
    project
}

/// The runs of the host compiler and the linker, as `host a` and `link all`.
fn host_runs(built: &Outcome) -> Vec<String> {
    let runs = built
        .runs()
        .into_iter()
        .filter(|it| it.starts_with("host") || it.starts_with("link"));
    runs.map(|it| it.rsplit_once(' ').unwrap().0.to_owned())
        .collect()
}

/// The global symbols that the project's archive defines, with `PREFIX` for its prefix.
fn exports(project: &Project, built: &Outcome) -> Vec<String> {
    let folder = project.out_dir().join("cudakit.lib");
    let archive = folder.read_dir().unwrap().next().unwrap().unwrap().path();
    let listed = succeed(
        Command::new("nm")
            .args(["-g", "--defined-only", "-P"])
            .arg(archive),
    );
    let listed = listed.replace(&built.manifest.archives[0].prefix, "PREFIX");
    let symbols = listed
        .lines()
        .skip(1)
        .map(|it| Vec::from_iter(it.split(' ').take(2)).join(" "));
    symbols.collect()
}

#[test]
fn the_host_half_is_compiled_once_and_cached() {
    let mut project = with_host_code(LAUNCHER);
    let cold = project.set("CUDAKIT_ARCHS", "80 90").build();
    assert_eq!(host_runs(&cold), ["host a", "link all"]);
    assert_eq!(
        cold.runs()
            .iter()
            .filter(|it| it.starts_with("ptx"))
            .count(),
        2
    );
    assert_says(&cold.directives, &["cargo:rustc-link-search=native="]);

    project.clean();
    let warm = project.build();
    assert!(warm.runs().is_empty() && warm.files == cold.files);
    // The source's hash is part of the archive's prefix.
    project.write("kernels/a.cu", format!("// A comment.\n{LAUNCHER}"));
    assert_eq!(host_runs(&project.build()), ["link all"]);
    project.write("kernels/a.cu", LAUNCHER.replace("<<<1,", "<<<2,"));
    assert_eq!(host_runs(&project.build()), ["host a", "link all"]);
    project.build().assert_same(&project.build_afresh());
}

#[test]
fn a_header_that_only_host_code_reads_is_an_input() {
    let project = with_host_code("#ifndef __CUDA_ARCH__\n#include \"host.h\"\n#endif\n");
    for name in ["first", "second"] {
        project.write("kernels/host.h", format!("extern \"C\" void {name}() {{}}"));
        let built = project.build();
        assert_says(&built.rust, &[&format!("pub fn {name}();")]);
        assert_says(&built.directives, &["rerun-if-changed=kernels/host.h\n"]);
    }
}

#[test]
fn files_call_each_other_and_the_archive_exports_only_their_c_functions() {
    let shared = "inline int& calls() { static int count; return count; }
        template <class T> __global__ void set(T* x) { *x = 1; }
        extern \"C\" __global__ void twin() {}\nint helper(int);\n";
    let mut project = with_host_code(&format!(
        "{shared}int total;\nextern \"C\" int launch(int* x) {{ set<<<1, 1>>>(x); twin<<<1, 1>>>(); return helper(calls()++); }}"
    ));
    project.write(
        "kernels/b.cu",
        format!("{shared}void other(int* x) {{ set<<<1, 1>>>(x); }}"),
    );
    project.write(
        "kernels/a.cpp",
        "#include <vector>\nint helper(int n) { return std::vector<int>(n).size(); }",
    );
    for toolkit in [toolkit_12(), newest_toolkit()] {
        let built = project.set("CUDAKIT_TOOLKIT", toolkit).build();
        assert_eq!(built.areas(), ["a", "a_cpp", "b"]);
        assert_eq!(
            exports(&project, &built),
            ["PREFIX_ffi_launch T", "launch W"]
        );
        assert!(
            !built.rust.contains("ACpp"),
            "plain C++ has no module to load"
        );
    }
}

#[test]
fn declarations_have_the_compilers_types_or_say_why_they_are_missing() {
    let project = with_host_code(
        "#include <cuda_fp16.h>
        #include <string>
        struct Params { int n; float scale; };
        struct Padded { float a; alignas(8) float b; };
        struct Unused { int n; };
        struct Counted { Counted(const Counted&); };
        enum class Mode : short { Add };
        enum Other : unsigned char { One };
        typedef float real;
        __global__ void k(Params p, Padded q, Mode m, float* x) { *x = p.scale + q.b + int(m); }
        namespace nn { extern \"C\" {
            size_t scalars(real type, const __half* const* x, unsigned long long, bool b, cudaStream_t s) { return 0; }
            Params structs(Params p, const Params& q, Unused* r, Mode m, Other o, dim3 grid) { return p; }
            void padded(Padded) {}
            void unused(Unused) {}
            void counted(Counted) {}
            void text(std::string) {}
            void variadic(int, ...) {}
            void wide(long double) {}
        } }
        extern \"C\" void overloaded(int) {}
        void overloaded(float);\n",
    );
    let built = project.build();
    assert_says(
        &built.rust,
        &[
            "pub fn scalars(r#type: f32, x: *const *const __cudakit::types::F16, arg2: u64, b: bool, s: *mut __core::ffi::c_void) -> usize;",
            "pub fn structs(p: super::a::Params, q: *const super::a::Params, r: *mut __core::ffi::c_void, \
             m: super::a::Mode, o: u8, grid: __cudakit::types::U32x3) -> super::a::Params;",
            "`padded` in `kernels/a.cu`: it passes `Padded` by value, whose empty",
            "`unused` in `kernels/a.cu`: it passes `Unused` by value, and no kernel takes",
            "`counted` in `kernels/a.cu`: it passes `Counted` by value, which is not trivially",
            "`text` in `kernels/a.cu`: it takes or returns a type of the",
            "`variadic` in `kernels/a.cu`: it takes a variable number",
            "`wide` in `kernels/a.cu`: it passes `long double`",
            "`overloaded` in `kernels/a.cu`",
        ],
    );
    assert!(exports(&project, &built).contains(&"variadic W".to_owned()));
}

#[test]
fn a_call_that_the_layer_does_not_serve_fails_the_build() {
    let project = with_host_code(LAUNCHER);
    let call = "#include <cuda_runtime.h>\nint f(cudaMipmappedArray_t a) { return cudaFreeMipmappedArray(a); }";
    project.write("kernels/plain.cpp", call);
    assert_says(
        &project.fail(),
        &["kernels/plain.cpp calls `cudaFreeMipmappedArray`"],
    );
}

#[test]
fn a_function_in_two_files_names_them_both() {
    let project = with_host_code(LAUNCHER);
    project.write("kernels/b.cu", LAUNCHER);
    assert_says(
        &project.fail(),
        &["kernels/a.cu, kernels/b.cu defines `launch`"],
    );
}

#[test]
fn a_kernel_that_host_code_can_launch_must_be_in_every_tier() {
    let mut project = with_host_code("");
    project.set("CUDAKIT_ARCHS", "80 90");
    for (condition, tier) in [
        ("< 900", "compute_90"),
        (">= 900", "the lowest architecture"),
    ] {
        let source = format!(
            "#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ {condition}\n__global__ void some() {{}}\n\
             void launch() {{ some<<<1, 1>>>(); }}\n#endif\n"
        );
        assert_says(
            &project.write("kernels/a.cu", source).fail(),
            &["kernel `some`", tier],
        );
    }
}

#[test]
fn kernels_that_host_code_does_not_see_may_depend_on_the_tier() {
    let newer =
        |arch| format!("#if __CUDA_ARCH__ >= {arch}\n__global__ void newer() {{}}\n#endif\n");
    // The definition that comes first in one tier alone must not rename the anonymous kernel.
    let mut project = with_host_code(&(newer(900) + LAUNCHER));
    project.write("kernels/alone.cu", newer(800));
    let built = project.set("CUDAKIT_ARCHS", "80 90").build();
    assert_eq!(built.area("a").interface.kernels.len(), 2);

    project.write("kernels/a.cu", newer(800) + LAUNCHER);
    assert_says(&project.fail(), &["that the host code does not see"]);
}

#[test]
fn a_define_for_one_architecture_may_not_change_host_code() {
    let mut project = with_host_code(
        "__global__ void k(int* x) {\n#if defined(__CUDA_ARCH__) && FAST\n*x = 1;\n#endif\n}\n",
    );
    project.set("CUDAKIT_ARCHS", "80 90").write(
        "cudakit.toml",
        "host-code = true\narch.sm_90.defines.FAST = 1",
    );
    project.build();
    project.write(
        "kernels/a.cu",
        "#if FAST\nextern \"C\" void fast() {}\n#endif\n",
    );
    assert_says(
        &project.fail(),
        &["for sm_80 and for sm_90 give different host code"],
    );
}

#[test]
fn every_pass_sees_one_list_of_architectures_and_host_code_that_reads_it_assumes_its_tier() {
    let mut project = with_host_code(
        "template <int... N> __global__ void k(int* x) { *x = __CUDA_ARCH__; }
         void launch(int* x) { k<__CUDA_ARCH_LIST__><<<1, 1>>>(x); }\n"
            .replace(
                "__CUDA_ARCH__;",
                "\n#ifdef __CUDA_ARCH__\n__CUDA_ARCH__ +\n#endif\n0;",
            )
            .as_str(),
    );
    project
        .write("kernels/b.cu", LAUNCHER)
        .write("cudakit.toml", "host-code = true\narchs = [80, '90a']");
    let built = project.set("CUDAKIT_ARCHS", "80").build();
    assert_eq!(built.area("a").interface.kernels[0].name, "k<800, 900>");
    assert_says(
        &built.rust,
        &[
            "__A => &[(__cudakit::Arch::new(8, 0), ",
            "ArchVariant::Specific",
            "__B => &[];",
        ],
    );
}

#[test]
fn an_error_in_host_code_names_its_line_and_gets_no_advice_on_architectures() {
    let said =
        with_host_code("\n#ifndef __CUDA_ARCH__\nint f() { return missing; }\n#endif\n").fail();
    assert_says(
        &said,
        &[
            "kernels/a.cu(3)",
            "could not compile kernels/a.cu for x86_64",
        ],
    );
    assert!(!said.contains("min-arch"), "{said}");
}

#[test]
fn host_code_is_refused_where_it_cannot_work() {
    let mut project = with_host_code(LAUNCHER);
    assert_says(
        &project.set("TARGET", "x86_64-pc-windows-msvc").fail(),
        &["works on Linux"],
    );
    project.set("TARGET", "riscv64gc-unknown-linux-gnu");
    assert_says(&project.fail(), &["CXX_riscv64gc_unknown_linux_gnu"]);
    assert_says(
        &project.set("TARGET_CXX", "g++").fail(),
        &["makes code for x86_64"],
    );
    project.write("a.ptx", "").write(
        "cudakit.toml",
        "[area.a]\nsource = 'a.ptx'\nhost-code = true",
    );
    assert_says(
        &project.fail(),
        &["`host-code`, which applies only beside a C++ `source`"],
    );
}

#[test]
fn device_functions_are_no_host_definitions() {
    let helpers = "__device__ float sigmoid(float x) { return x; }
        extern \"C\" __device__ float twice(float x) { return 2 * x; }
        __device__ float2 operator+(float2 a, float2) { return a; }\n";
    let project = with_host_code(&format!("{helpers}{LAUNCHER}"));
    project.write(
        "kernels/b.cu",
        format!("{helpers}#if __CUDA_ARCH__ >= 800\n__global__ void newer() {{}}\n#endif\n"),
    );
    for flag in ["-O0", "-O3"] {
        let built = project
            .write(
                "cudakit.toml",
                format!("host-code = true\nflags = ['{flag}']"),
            )
            .build();
        assert_eq!(
            exports(&project, &built),
            ["PREFIX_ffi_launch T", "launch W"]
        );
    }
}

#[test]
fn an_assumed_tier_holds_for_every_file_on_the_way_to_the_launch() {
    let project =
        with_host_code("int middle(int);\nint pick() { return middle(__CUDA_ARCH_LIST__); }");
    project
        .write(
            "kernels/b.cpp",
            "int last(int);\nint middle(int arch) { return last(arch); }",
        )
        .write(
            "kernels/c.cu",
            "__global__ void k() {}\nint last(int arch) { k<<<arch, 1>>>(); return 0; }",
        )
        .write("kernels/d.cu", LAUNCHER);
    assert_says(&project.build().rust, &["__C => &[(", "__D => &[];"]);
}

#[test]
fn an_assumed_tier_holds_through_inline_and_template_launchers() {
    let inline = "static __global__ void k() {}\ninline void go(int n) { k<<<n, 1>>>(); }\n";
    let project = with_host_code(&format!("{inline}void plain() {{ go(1); }}"));
    let picks = "template <class T> void run(int);
        void picks() { go(__CUDA_ARCH_LIST__); run<float>(__CUDA_ARCH_LIST__); }";
    let template = "__global__ void other() {}
        template <class T> void run(int n) { other<<<n, 1>>>(); }\ntemplate void run<float>(int);";
    project
        .write("kernels/b.cu", format!("{inline}{picks}"))
        .write("kernels/c.cu", template)
        .write("kernels/d.cu", LAUNCHER);
    assert_says(
        &project.build().rust,
        &["__A => &[(", "__C => &[(", "__D => &[];"],
    );
}

#[test]
fn including_cub_does_not_pass_on_an_assumed_tier() {
    let cub = "#include <cub/util_device.cuh>
        __attribute__((used)) static int tier() { int it = 0; cub::PtxVersion(it); return it; }\n";
    let project = with_host_code(&format!("{cub}int list[] = {{__CUDA_ARCH_LIST__}};"));
    project.write("kernels/b.cu", format!("{cub}{LAUNCHER}"));
    let built = project.build();
    assert_says(&built.rust, &["EmptyKernel", "__A => &[(", "__B => &[];"]);
}

#[test]
fn host_code_that_compiles_only_when_optimised_gets_its_declarations() {
    let project = with_host_code("");
    project.write("cudakit.toml", "host-code = true\nflags = ['-O2']\ndefines = ['_FORTIFY_SOURCE=2']").write(
        "kernels/b.cpp",
        "#include <fcntl.h>\nextern \"C\" int opened(const char* path) { return open(path, O_RDONLY); }",
    );
    assert_says(
        &project.build().rust,
        &["pub fn opened(path: *const __core::ffi::c_char) -> i32;"],
    );
}
