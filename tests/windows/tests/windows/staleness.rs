//! MSVC names headers by absolute paths, and no build may take another checkout's for its own.

use crate::{assert_says, project::Project};

const SOURCE: &str = "#include \"near.h\"\n#include \"../../far.h\"\n\
                      extern \"C\" __global__ void k(int* x) { *x = NEAR_BY + FAR_OFF + DEEP; }";

fn fill(project: &Project, [near, far, deep]: [u32; 3]) -> &Project {
    project
        .write(
            "cudakit.toml",
            "compress = false\ninclude = ['include']\nflags = ['-lineinfo']",
        )
        .write("kernels/a.cu", SOURCE)
        .write(
            "include/near.h",
            &format!("#include \"deep.h\"\n#define NEAR_BY {near}"),
        )
        .write("include/deep.h", &format!("#define DEEP {deep}"))
        .write("../far.h", &format!("#define FAR_OFF {far}"))
}

#[test]
fn each_checkout_gets_the_kernels_of_its_own_headers() {
    let first = Project::new();
    let built = fill(&first, [70000, 100, 1]).build();
    assert_says(&first.ptx(), &["70101", "\"kernels/a.cu\""]);
    assert_says(&built.manifest, &["\"include/near.h\" =", "\"../far.h\" ="]);
    assert!(!built.manifest.contains("$outside") && !first.ptx().contains("Neil"));
    assert_says(
        &built.directives.replace('\\', "/"),
        &["rerun-if-changed=include/deep.h\n"],
    );

    let second = first.checkout("second");
    assert_eq!(
        fill(&second, [70000, 100, 1]).build().manifest,
        built.manifest
    );
    for (values, sum) in [([70000, 100, 2], "70102"), ([70000, 200, 2], "70202")] {
        fill(&second, values).build();
        assert_says(&second.ptx(), &[sum]);
    }
    assert_eq!(first.build().manifest, built.manifest);

    // It comes before the one in the include folder.
    first
        .write("kernels/near.h", "#define NEAR_BY 80000\n#define DEEP 3")
        .build();
    assert_says(&first.ptx(), &["80103"]);
}

#[test]
fn cargo_watches_the_folders_where_a_file_may_appear() {
    let mut project = Project::new();
    project
        .set("CUDAKIT_ARCHS", "none")
        .write("kernels/a.cu", "__global__ void k() {}");
    let watched = |project: &Project| {
        let directives = project.build().directives;
        ["kernels", "."].map(|folder| directives.contains(&format!("rerun-if-changed={folder}\n")))
    };
    // Cargo would find its own output there, and run the script each time.
    assert_eq!(watched(&project), [true, false]);
    // In a workspace it need not miss a new cudakit.toml.
    project.out_dir = project.outside("target");
    assert_eq!(watched(&project), [true, true]);
}

#[test]
fn outside_a_developer_prompt_headers_are_still_told_from_the_systems() {
    let first = Project::new();
    let source =
        "#define FAR \"../../far.h\"\n#include FAR\n__global__ void k(int* x) { *x = VALUE; }";
    for (mut project, value) in [(first.clone(), 70001), (first.checkout("second"), 70002)] {
        project
            .set("INCLUDE", "")
            .write("cudakit.toml", "compress = false");
        project.write("../far.h", &format!("#define VALUE {value}"));
        let manifest = project.write("kernels/a.cu", source).build().manifest;
        assert_says(&project.ptx(), &[&value.to_string()]);
        assert!(
            manifest.contains("\"../far.h\" =") && !manifest.contains("corecrt"),
            "{manifest}"
        );
    }
}

#[test]
fn a_new_header_is_seen_beside_any_includer_and_in_an_earlier_system_folder() {
    let project = Project::new();
    project
        .write(
            "cudakit.toml",
            "compress = false\nflags = ['-isystem', 'early', '-isystem', 'late']",
        )
        .write(
            "kernels/a.cu",
            "#include \"../middle/m.h\"\n__global__ void k(int* x) { *x = A + B; }",
        )
        .write("middle/m.h", "#include \"../leaf/l.h\"")
        .write("leaf/l.h", "#include \"a.h\"\n#include <b.h>")
        .write("kernels/a.h", "#define A 70000");
    for (file, text, sum) in [
        ("late/b.h", "#define B 1", "70001"),
        ("middle/a.h", "#define A 80000", "80001"),
        ("early/b.h", "#define B 2", "80002"),
    ] {
        project.write(file, text).build();
        assert_says(&project.ptx(), &[sum]);
    }
}
