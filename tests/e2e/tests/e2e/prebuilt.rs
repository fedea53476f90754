//! Building from a bundle, with no toolkit.

use std::{env, fs, os::unix::fs::symlink};

use cudakit_e2e::{Project, bundle_files, kernel, toolkit};

use crate::{
    LIBRARY_SETTINGS, assert_says, library, project, project_with, refusal, report, with_prebuilt,
};

/// The library with its bundle, on a machine with no toolkit and an empty cache.
fn shipped() -> Project {
    let mut project = library();
    report(&project, "build --out prebuilt");
    let cache = project.outside("empty");
    project
        .set("CUDAKIT_TOOLKIT", "none")
        .set("CUDAKIT_CACHE_DIR", cache);
    project
}

#[test]
fn a_matching_bundle_serves_whole_or_in_part_also_after_a_crlf_checkout() {
    let mut project = shipped();
    let whole = project.build();
    assert_says(&whole.rust, &["fn newer", "PtrMut<i32"]);

    for file in [
        "kernels/a.cu",
        "include/v.h",
        "cudakit.toml",
        "prebuilt/manifest.toml",
    ] {
        project.write(
            file,
            fs::read_to_string(project.path(file))
                .unwrap()
                .replace('\n', "\r\n"),
        );
    }
    project
        .set("TARGET", "aarch64-unknown-linux-gnu")
        .set("NVCC_PREPEND_FLAGS", "-w")
        .build()
        .assert_same(&whole);

    let part = project.set("CUDAKIT_ARCHS", "86").build();
    assert_eq!(
        (part.artifacts("a"), part.artifacts("hopper")),
        ("cubin sm_86, ptx sm_80".into(), String::new())
    );
    assert_eq!(part.files.len(), 3);
    assert_says(&part.rust, &["fn newer"]);
    assert_says(
        &project.set("CUDAKIT_ARCHS", "89").fail(),
        &[
            "area `a`: the bundle lacks sm_89",
            "CUDAKIT_ARCHS",
            "it has sm_80",
        ],
    );
}

#[test]
fn a_stale_bundle_is_an_error_that_names_the_change_unless_there_is_a_toolkit() {
    let mut project = shipped();
    for (file, content, change) in [
        (
            "include/v.h",
            "#define V 1002".into(),
            "area `a`: include/v.h has changed",
        ),
        ("kernels/v.h", String::new(), "area `a`: kernels/v.h is new"),
        (
            "kernels/b.cu",
            kernel("b", "1"),
            "area `b`: the bundle does not have it",
        ),
        (
            "cudakit.toml",
            format!("{LIBRARY_SETTINGS}flags = ['-O3']"),
            "`flags` is [\"-O3\"]",
        ),
        (
            "cudakit.toml",
            format!("{LIBRARY_SETTINGS}toolkit.version = 12"),
            "pinned to 12",
        ),
    ] {
        let before = fs::read(project.path(file));
        assert_says(
            &project.write(file, content).fail(),
            &[change, "cargo cudakit build", "CUDAKIT_TOOLKIT=none"],
        );
        assert_says(&refusal(&project, "verify prebuilt"), &[change]);
        match before {
            Ok(before) => _ = project.write(file, before),
            Err(_) => fs::remove_file(project.path(file)).unwrap(),
        }
    }

    fs::remove_file(project.path("kernels/hopper.cu")).unwrap();
    project.write(
        "cudakit.toml",
        LIBRARY_SETTINGS.split("area.").next().unwrap(),
    );
    assert_eq!(project.build().areas(), ["a"]);
    assert_says(
        &refusal(&project, "verify prebuilt"),
        &["area `hopper`: the project no longer has it"],
    );

    project.write("include/v.h", "#define V 1002");
    let documented = project.set("DOCS_RS", "1").build();
    assert!(documented.artifacts("a").is_empty() && documented.rust.contains("fn newer"));
    assert!(
        project
            .unset("DOCS_RS")
            .set("CUDAKIT_TOOLKIT", toolkit())
            .set("CUDAKIT_ARCHS", "80")
            .build()
            .stores("a", 1002)
    );
}

#[test]
fn a_damaged_hostile_or_newer_bundle_is_an_error_even_with_a_toolkit() {
    let project = with_prebuilt();
    let cubin = project.build().area("a").artifacts[0].clone();
    let (file, size) = (
        format!("prebuilt/{}", cubin.file),
        format!("size = {}", cubin.size),
    );

    let manifest = fs::read_to_string(project.path("prebuilt/manifest.toml")).unwrap();
    for (from, to, cause) in [
        (
            "format = 1",
            "format = 3\narea = 'new'",
            "format 3, which is newer",
        ),
        ("format = 1", "format = ", "not a valid bundle manifest"),
        (&cubin.file, "../kernels/a.cu", "not a plain file name"),
        (&cubin.file, "/etc/hostname", "not a plain file name"),
        (&size, "size = 99999999999", "over the limit"),
        (&size, "size = 1500", "damaged"),
        ("name = \"a\"", "name = \"a; fn x() {}\"", "letters, digits"),
    ] {
        let text = if to.contains("format = 3") {
            to.into()
        } else {
            manifest.replacen(from, to, 1)
        };
        assert_says(
            &project.write("prebuilt/manifest.toml", text).fail(),
            &[cause],
        );
    }
    project.write("prebuilt/manifest.toml", &manifest);

    let bytes = fs::read(project.path(&file)).unwrap();
    assert_says(
        &project.write(&file, &bytes[..bytes.len() - 9]).fail(),
        &[&cubin.file, "damaged"],
    );
    assert_says(
        &refusal(&project, "verify prebuilt --hashes-only"),
        &["damaged"],
    );
    fs::remove_file(project.path(&file)).unwrap();
    assert_says(&project.fail(), &[&cubin.file, "cannot read"]);
    symlink(
        project.write("elsewhere", bytes).path("elsewhere"),
        project.path(&file),
    )
    .unwrap();
    assert_says(&project.fail(), &["a link"]);
}

#[test]
fn uncompressed_ptx_survives_a_crlf_checkout() {
    let mut project = project();
    project
        .write("Cargo.toml", "")
        .write("cudakit.toml", "prebuilt = 'prebuilt'\ncompress = false");
    report(&project, "build --out prebuilt");
    let built = project.set("CUDAKIT_TOOLKIT", "none").build();
    let file = format!("prebuilt/{}", built.area("a").artifacts[1].file);
    project
        .write(file, built.ptx("a", "sm_80").replace('\n', "\r\n"))
        .build()
        .assert_same(&built);
}

#[test]
fn a_header_from_cpath_is_compared_and_one_that_cannot_be_makes_the_bundle_stale() {
    let mut project = project_with(&format!("#include <lib/v.h>\n{}", kernel("a", "V")));
    let [first, second] = ["first", "second"].map(|name| project.outside(name));
    let header = second.join("lib/v.h");
    project
        .set("CPATH", env::join_paths([&first, &second]).unwrap())
        .set("CUDAKIT_PREBUILT", "prebuilt")
        .write("Cargo.toml", "")
        .write(&header, "#define V 1001");
    report(&project, "build --out prebuilt");
    assert!(
        project
            .set("CUDAKIT_TOOLKIT", "none")
            .build()
            .stores("a", 1001)
    );

    for changed in [first.join("lib/v.h"), header.clone()] {
        let said = project.write(&changed, "#define V 1002").fail();
        assert_says(&said, &["$CPATH/lib/v.h has changed"]);
        fs::remove_file(changed).unwrap();
    }
    assert_says(&project.unset("CPATH").fail(), &["$CPATH/lib/v.h is gone"]);

    project
        .set("CUDAKIT_TOOLKIT", toolkit())
        .set("NVCC_APPEND_FLAGS", format!("-I{}", second.display()))
        .write(&header, "#define V 1001");
    report(&project, "build --out prebuilt");
    assert_says(
        &refusal(&project, "verify prebuilt"),
        &["v.h came from outside"],
    );
    assert!(
        project
            .write(&header, "#define V 1002")
            .build()
            .stores("a", 1002)
    );
}

#[test]
fn a_source_that_keeps_being_saved_is_named_and_leaves_the_old_bundle_in_place() {
    let mut project = project();
    report(project.write("Cargo.toml", ""), "build --out prebuilt");
    let before = bundle_files(&project.path("prebuilt"));

    let edit = format!("echo '{}' >kernels/a.cu", kernel("a", "1002"));
    let gcc = format!("gcc \"$@\" && case $* in *kernels/a.cu*) {edit};; esac");
    let gcc = project.write_script(project.outside("bin/g++"), &gcc);
    assert_says(
        &refusal(project.set("NVCC_CCBIN", gcc), "build --out prebuilt"),
        &["kernels/a.cu keeps being written"],
    );
    assert!(bundle_files(&project.path("prebuilt")) == before);

    // A build script goes on, and its bundle does not vouch for the source.
    project.build();
    fs::rename(project.out_dir().join("cudakit"), project.path("own")).unwrap();
    assert_says(
        &refusal(&project, "verify own"),
        &["kernels/a.cu has changed"],
    );
}

#[test]
fn a_source_that_is_touched_once_during_the_build_gives_a_bundle_that_matches() {
    let mut project = project();
    let touch = "[ -e done ] || touch done kernels/a.cu";
    let gcc = format!("gcc \"$@\" && case $* in *kernels/a.cu*) {touch};; esac");
    let gcc = project.write_script(project.outside("bin/g++"), &gcc);
    project.set("NVCC_CCBIN", gcc).write("Cargo.toml", "");
    report(&project, "build --out prebuilt");
    assert!(project.path("done").exists());
    report(&project, "verify prebuilt");
}

#[test]
fn any_new_header_makes_a_bundle_stale_only_where_the_project_asks_for_one_by_a_macro() {
    let ask = "#define NAME \"extra.h\"\n#if __has_include(NAME)\n#endif\n";
    let mut project = project_with(&format!("{ask}{}", kernel("a", "1")));
    let system = project.outside("system");
    project
        .set("CPLUS_INCLUDE_PATH", &system)
        .write(system.join("asks.h"), ask)
        .write(
            "kernels/b.cu",
            format!("#include <asks.h>\n{}", kernel("b", "1")),
        )
        .write("kernels/unread.h", "")
        .write("Cargo.toml", "")
        .write("cudakit.toml", "include = ['.', '../inc']");
    // The bundle itself lies in a folder of `include`.
    for _ in 0..2 {
        report(&project, "build --out prebuilt");
        report(&project, "verify prebuilt");
    }
    for file in ["kernels/extra.h", "extra.h", "../inc/extra.h"] {
        let said = refusal(project.write(file, ""), "verify prebuilt");
        assert_says(&said, &[&format!("area `a`: {file} is new")]);
        assert!(!said.contains("area `b`"), "{said}");
        fs::remove_file(project.path(file)).unwrap();
    }
    fs::remove_file(project.path("kernels/unread.h")).unwrap();
    assert_says(&refusal(&project, "verify prebuilt"), &["unread.h is gone"]);
}

#[test]
fn keep_archs_asks_nothing_of_a_bundle_and_nothing_beyond_archs() {
    let mut project = shipped();
    let keep = |archs| format!("keep-archs = '{archs}'\n{LIBRARY_SETTINGS}");
    project.set("CUDA_COMPUTE_CAP", "80");
    let part = project.write("cudakit.toml", keep("90")).build();
    assert_eq!(part.artifacts("a"), "cubin sm_80, ptx sm_80");
    assert_says(&part.rust, &["fn newer"]);

    let said = project.write("cudakit.toml", keep("100")).fail();
    assert_says(&said, &["`keep-archs` has sm_100", "add that to `archs`"]);
}
