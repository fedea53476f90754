//! `cargo cudakit show`: one kernel, by any of its names.

use cudakit_e2e::{Project, kernel};
use serde_json::Value;

use crate::{assert_says, cudakit, package_with, refusal, report};

const SOURCE: &str = r#"
extern "C" __global__ void twice(int* out) { *out = 1001; }
__global__ void twice(float* out) { *out = 2; }
namespace nn {
template <class T, int N> __global__ void scale(T* x) { *x = N; }
template __global__ void scale<unsigned, 1004>(unsigned*);
template __global__ void scale<int, 1005>(int*);
__global__ void relu(int* x) { *x = 1006; }
}
"#;

fn shown(project: &Project, line: &str) -> Value {
    serde_json::from_str(&report(project, &format!("show {line} --json"))).unwrap()
}

#[test]
fn a_kernel_is_found_by_each_of_its_names_and_a_doubtful_name_lists_the_candidates() {
    let project = package_with(SOURCE);
    project.write(
        "kernels/b.cu",
        "__global__ void twice(int* x) { *x = 1007; }",
    );

    let ptx = report(&project, "show relu --ptx");
    assert!(ptx.starts_with(".visible .entry _ZN2nn4reluEPi("), "{ptx}");
    assert!(ptx.contains(", 1006;") && ptx.ends_with("}\n") && !ptx.contains("twice"));
    for (name, method) in [
        ("_ZN2nn4reluEPi", "A::nn_relu"),
        ("nn::relu", "A::nn_relu"),
        ("nn_relu", "A::nn_relu"),
        ("scale<int,1005>", "A::nn_scale_i32_1005"),
        ("nn::scale<unsignedint,1004>", "A::nn_scale_u32_1004"),
        ("B::twice", "B::twice"),
        ("twice --area a", "A::twice"),
        ("twice_mut_f32", "A::twice_mut_f32"),
    ] {
        assert_eq!(shown(&project, &format!("{name} --rust"))["method"], method);
    }
    let rust = report(&project, "show relu --rust");
    let method = rust.strip_prefix("impl A {\n").unwrap().strip_suffix("}\n");
    assert_says(&rust, &["pub unsafe fn nn_relu<"]);

    // The build script finds all of it in the cache, and writes the same launcher.
    let built = project.build();
    assert!(!built.runs().iter().any(|it| it.starts_with("ptx ")));
    assert_says(&built.rust, &[method.unwrap()]);
    assert_says(built.ptx("a", "sm_80"), &[&ptx]);

    for (name, parts) in [
        ("twice", ["names 2 kernels", "A::twice ", "B::twice "]),
        ("scale", ["names 2 kernels", "_u32_1004", "_i32_1005"]),
        (
            "rleu",
            ["no kernel \"rleu\" for sm_80", "--arch", "nn::relu"],
        ),
        ("relu --area c", ["no area", "\"c\"", "nearest"]),
    ] {
        assert_says(&refusal(&project, &format!("show {name} --ptx")), &parts);
    }
    assert_eq!(cudakit(&project, "show relu").0, 1);
    assert_eq!(cudakit(&project, "show relu --ptx --rust").0, 1);
}

#[test]
fn the_architecture_is_the_newest_of_the_kernels_own_area_unless_one_is_named() {
    let mut project = package_with(&kernel("a", "__CUDA_ARCH__"));
    project
        .unset("CUDAKIT_ARCHS")
        .write("kernels/hopper.cu", kernel("h", "1"))
        .write(
            "cudakit.toml",
            "archs = [80, 120]\narea.hopper.archs = ['90a']",
        );
    assert_eq!(shown(&project, "h --ptx")["arch"], "sm_90a");
    assert_says(&report(&project, "show a --ptx"), &[", 1200;"]);
    assert_says(&report(&project, "show a --ptx --arch 8.0"), &[", 800;"]);
    assert_says(
        &refusal(&project, "show h --ptx --arch 80"),
        &["the area `hopper` is not built for sm_80"],
    );
}

/// `tests/compat/run wheels` does the same with the real cuobjdump.
#[test]
fn machine_code_comes_from_cuobjdump_even_over_budget_and_its_absence_is_explained() {
    let mut project = package_with(&kernel("a", "1"));
    let tools = project.outside("tools");
    project.write("cudakit.toml", "budget.registers = 1");
    project.set("PATH", format!("{}:/usr/bin:/bin", tools.display()));
    let advice = "components = [\"cuobjdump\"]";
    assert_says(
        &refusal(&project, "show a --sass"),
        &["`cuobjdump`", advice],
    );

    let echo = r#"echo "$1 $2 $3 $(head -c 4 "$4" | tail -c 3) $NVDISASM_PATH""#;
    project.write_script(tools.join("cuobjdump"), echo);
    assert_says(&refusal(&project, "show a --sass"), &["`nvdisasm`", advice]);
    project.write_script(tools.join("nvdisasm"), "");
    assert_eq!(
        report(&project, "show a --sass"),
        format!("-sass -fun a ELF {}\n", tools.display())
    );

    project.write_script(tools.join("cuobjdump"), "echo too old >&2; exit 1");
    assert_says(
        &refusal(&project, "show a --sass"),
        &["too old", "CUDA 13.0"],
    );
}
