//! What a failed or noisy build says.

use cudakit_e2e::{copy_of_toolkit, kernel};

use crate::{assert_says, project, project_with, refusal};

const UNUSED: &str =
    "extern \"C\" __global__ void a(int* out) { int idle; *out = __CUDA_ARCH__; }\n";

#[test]
fn a_syntax_error_comes_first_and_once() {
    let said = project_with(&format!(
        "\n{}",
        kernel("a", "sizeof(\"Killed\") + __CUDA_ARCH__ +")
    ))
    .set("CUDAKIT_ARCHS", "80 86")
    .fail();
    assert!(
        said.starts_with("kernels/a.cu(2): error: expected an expression\n"),
        "{said}"
    );
    assert_eq!(said.matches("expected an expression").count(), 1);
    assert!(
        !said.contains("help:") && !said.contains("unit.cup"),
        "{said}"
    );
}

#[test]
fn a_missing_header_is_reported_where_it_is_included() {
    let said = project_with("#include \"a.h\"")
        .write("kernels/a.h", "\n#include \"gone.h\"")
        .fail();
    assert!(
        said.starts_with("kernels/a.h:2:10: fatal error: gone.h"),
        "{said}"
    );
}

#[test]
fn a_warning_is_shown_once_and_on_a_cache_hit_too() {
    let mut project = project_with(&format!("#warning old\n{UNUSED}"));
    let built = project.set("CUDAKIT_ARCHS", "80 86").build();
    let heads: Vec<_> = built
        .warnings()
        .into_iter()
        .filter(|line| !line.starts_with(' '))
        .collect();
    assert_eq!(
        heads,
        [
            "kernels/a.cu:1:2: warning: #warning old [-Wcpp]",
            "kernels/a.cu(2): warning #177-D: variable \"idle\" was declared but never referenced"
        ]
    );
    project.clean();
    project.build().assert_same(&built);
}

#[test]
fn a_replayed_warning_shows_todays_line() {
    let project = project_with(UNUSED);
    project.build();
    let built = project
        .write("kernels/a.cu", "// note\n".repeat(20) + UNUSED)
        .build();
    assert_eq!(built.runs(), ["preprocess a sm_80"]);
    assert!(built.warnings()[0].starts_with("kernels/a.cu(21): warning"));
}

#[test]
fn what_only_ptxas_rejects_fails_the_build() {
    let source = "__global__ void big(char* p) { __shared__ char s[400000]; s[p[0]] = 1; __syncthreads(); p[1] = s[p[2]]; }";
    let said = project_with(source).fail();
    assert!(said.starts_with("kernels/a.cu: ptxas error"), "{said}");
    assert_says(&said, &["too much shared data"]);
    assert!(!said.contains("min-arch"), "{said}");
}

#[test]
fn a_template_instance_is_named_as_in_the_source() {
    let source = "template <class T, int N> __global__ void big(T* p) {\n\
                  __shared__ T s[N]; s[int(p[0])] = 1; __syncthreads(); p[1] = s[int(p[2])]; }\n\
                  template __global__ void big<float, 100000>(float*);";
    assert_says(
        &project_with(source).fail(),
        &[
            "'big<float, 100000>(float*)' uses too much shared data",
            "`extern __shared__`",
        ],
    );
}

#[test]
fn a_warning_of_ptxas_names_its_kernel_as_in_the_source() {
    let source = "namespace nn { __global__ void __launch_bounds__(1024, 64) tight(int*) {} }";
    assert_says(
        project_with(source).build().warnings()[0],
        &["nn::tight(int*)"],
    );
}

#[test]
fn code_that_needs_linking_gets_advice_that_applies() {
    let elsewhere = "namespace nn { __device__ int helper(int); }\n";
    let project = project_with(&format!("{elsewhere}{}", kernel("a", "nn::helper(1)")));
    assert_says(
        &project.fail(),
        &["'nn::helper(int)'", "help: ", "into a header"],
    );
    for call in [
        "inner<<<1, 1>>>()",
        "cudaStream_t s; cudaStreamCreateWithFlags(&s, 1)",
    ] {
        let source = format!("__global__ void inner() {{}}\n__global__ void a() {{ {call}; }}");
        let said = project.write("kernels/a.cu", source).fail();
        assert_says(
            &said,
            &["dynamic parallelism", "Launch both kernels from Rust"],
        );
    }
}

#[test]
fn a_temporary_folder_that_is_not_there_is_named_with_its_variable() {
    let mut project = project();
    project.set("TMPDIR", "/no/such").write("Cargo.toml", "");
    for said in [project.fail(), refusal(&project, "build --out bundle")] {
        assert_says(&said, &["/no/such", "set TMPDIR"]);
    }
    assert!(project.set("TMPDIR", "").build().stores("a", 1001));
}

#[test]
fn code_that_needs_a_newer_gpu_points_to_min_arch() {
    let mut project =
        project_with("__global__ void a() { asm volatile(\"cp.async.commit_group;\"); }");
    let said = project.set("CUDAKIT_ARCHS", "75 80").fail();
    assert_says(
        &said,
        &[
            "requires .target sm_80",
            "for sm_75",
            "[area.a]\n    min-arch = \"sm_80\"",
        ],
    );

    project.write("cudakit.toml", "[area.a]\nmin-arch = 'sm_80'");
    assert_eq!(project.build().artifacts("a"), "cubin sm_80, ptx sm_80");

    // With nothing left to embed, the launchers are still there for host code to name.
    let built = project.set("CUDAKIT_ARCHS", "75").build();
    assert_eq!(built.artifacts("a"), "");
    assert_says(&built.rust, &["fn a"]);
}

#[test]
fn a_compiler_that_dies_is_named_with_the_signal_and_its_likely_cause() {
    let mut project = project();
    for (folder, tool) in [("nvvm/bin", "cicc"), ("bin", "ptxas")] {
        let toolkit = copy_of_toolkit(&project.outside(tool));
        let real = cudakit_e2e::toolkit().join(folder).join(tool);
        let body = format!(
            "case \"$*\" in *--version*) ;; *unit.*) kill -$SIGNAL $$;; esac\nexec '{}' \"$@\"",
            real.display()
        );
        project.write_script(toolkit.join(folder).join(tool), &body);
        project.set("CUDAKIT_TOOLKIT", toolkit);
        for (signal, cause) in [("9", "out of memory"), ("11", "(SIGSEGV): it crashed")] {
            let said = project.set("SIGNAL", signal).fail();
            assert_says(&said, &[&format!("{tool} died of signal {signal} "), cause]);
        }
    }
}

#[test]
fn a_host_compiler_that_is_too_new_is_named_as_the_cause() {
    let mut project = project();
    let gcc = project.write_script(
        project.outside("gcc-99"),
        "exec gcc -U__GNUC__ -D__GNUC__=99 \"$@\"",
    );
    assert_says(
        &project.set("NVCC_CCBIN", gcc).fail(),
        &["unsupported GNU version", "host compiler is too new"],
    );
}

#[test]
fn a_c_library_that_is_too_new_is_named_as_the_cause() {
    // glibc 2.41 declares `cospi` in a way that older toolkits contradict.
    let mut project = project();
    let header = project.outside("glibc/bits/mathcalls.h");
    project.write(
        &header,
        "#include_next <bits/mathcalls.h>\nextern \"C\" char cospi(double);\n",
    );
    let folder = project.outside("glibc");
    assert_says(
        &project.set("CPLUS_INCLUDE_PATH", folder).fail(),
        &["glibc) is too new"],
    );
}
