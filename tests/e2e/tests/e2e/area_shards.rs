//! Shards of some areas each: `matrix --shards`, `build --areas` and `merge`.

use std::fs;

use cudakit_e2e::{Project, bundle_files, kernel};

use crate::{assert_says, project_with, refusal, report};

/// Runs `line` as on a new runner, with an empty cache called `name`.
fn on_runner(project: &mut Project, name: &str, line: &str) -> String {
    let cache = project.outside(name);
    report(project.set("CUDAKIT_CACHE_DIR", cache), line)
}

#[test]
fn shards_with_host_code_merge_into_the_whole_bundle_and_no_kernel_is_compiled_twice() {
    let launcher = "extern \"C\" void run(int* out) { a<<<1, 1>>>(out); }\n";
    let mut project = project_with(&(kernel("a", "1001") + launcher));
    project
        .unset("CUDAKIT_ARCHS")
        .write("Cargo.toml", "[package]\nname = 'p'")
        .write("cudakit.toml", "archs = [80, 86]\narea.a.host-code = true")
        .write("kernels/b.cu", kernel("b", "1002"));
    let matrix = report(&project, "matrix --shards 2");
    assert_eq!(matrix, "{\"areas\":[\"a\",\"b\"]}\n");
    on_runner(&mut project, "first", "build --areas a --out shard-a");
    on_runner(&mut project, "second", "build --areas b --out shard-b");

    let cache = project.outside("third");
    project.set("CUDAKIT_CACHE_DIR", cache);
    let said = refusal(&project, "merge shard-a --out merged");
    assert_says(
        &said,
        &[
            "no shard has these artifacts",
            "area `b`: sm_80, sm_86, compute_80",
        ],
    );
    // A wrapper is put around cicc and ptxas alone.
    project.set("CUDAKIT_WRAPPER", "false");
    report(&project, "merge shard-b shard-a --out merged");
    on_runner(
        project.unset("CUDAKIT_WRAPPER"),
        "fourth",
        "build --out whole",
    );
    let [merged, whole] = ["merged", "whole"].map(|it| bundle_files(&project.path(it)));
    assert!(merged == whole);

    project.write("kernels/b.cu", kernel("b", "1003"));
    assert_says(
        &refusal(&project, "merge shard-a shard-b --out merged"),
        &["area `b`"],
    );
    let mut bytes = fs::read(project.path("shard-a/areas.shard")).unwrap();
    bytes.pop();
    project.write("shard-a/areas.shard", bytes);
    assert_says(
        &refusal(&project, "merge shard-a shard-b --out merged"),
        &["is damaged"],
    );
    assert_says(
        &refusal(&project, "build --areas aa --out x"),
        &["the nearest is `a`"],
    );
    assert_says(
        &refusal(&project, "build --areas a --out whole"),
        &["holds a bundle"],
    );
}

#[test]
fn a_large_source_gets_a_shard_to_itself() {
    let project = project_with("// small");
    project
        .write("Cargo.toml", "")
        .write("kernels/b.cu", "//".repeat(100));
    project
        .write("kernels/c.cu", "// small")
        .write("kernels/d.cu", "// small");
    let matrix = report(&project, "matrix --shards 2");
    assert_eq!(matrix, "{\"areas\":[\"b\",\"a,c,d\"]}\n");
}
