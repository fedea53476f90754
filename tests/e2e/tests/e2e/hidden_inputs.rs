//! Inputs that the preprocessor's line markers do not show.

use std::{
    ffi::OsStr,
    fs::{self, File},
    os::unix::{ffi::OsStrExt, fs::symlink},
    time::{Duration, SystemTime},
};

use cudakit_e2e::{Project, kernel};

use crate::{assert_says, project, project_with, refusal, report};

/// Gives a file the date of `seconds` after 1970.
fn date(project: &Project, file: &str, seconds: u64) {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
    let file = File::open(project.path(file)).unwrap();
    file.set_modified(time).unwrap();
}

/// A package that the command can build, whose kernel stores `V` after `prelude`.
fn storing_v(prelude: &str) -> Project {
    let project = project_with(&format!("{prelude}\n{}", kernel("a", "V")));
    project.write("Cargo.toml", "");
    project
}

#[test]
fn a_header_that_answers_a_probe_is_noticed_however_the_probe_is_spelled() {
    const PASTE: &str = "#define CAT(a, b) a ## b\n#if CAT(__has_, include)(<new.h>)";
    const ALIAS: &str = "#define HAS __has_include\n#if HAS(\"../far/new.h\")";
    for (probe, define, header) in [
        ("#if __has_include_next(<v.h>)", "", "second/v.h"),
        ("#if __has_\\\ninclude/**/(<new.h>)", "", "second/new.h"),
        (PASTE, "", "second/new.h"),
        (ALIAS, "", "far/new.h"),
        ("#if HAS", "__has_include(<new.h>)", "second/new.h"),
    ] {
        let project = storing_v("#include <v.h>");
        let settings = format!("include = ['first', 'second']\ndefines.HAS = '{define}'");
        let text = format!("{probe}\n#define V 1002\n#else\n#define V 1001\n#endif\n");
        project
            .write("cudakit.toml", settings)
            .write("first/v.h", text);
        report(&project, "build --out prebuilt");
        report(&project, "verify prebuilt");

        project.write(header, "");
        assert_says(&refusal(&project, "verify prebuilt"), &[header, "is new"]);
        assert!(project.build().stores("a", 1002), "{probe}");
    }
}

#[test]
fn a_hidden_probe_in_a_system_header_is_asked_again() {
    let mut project = storing_v("#include <v.h>");
    let system = project.outside("system");
    let text = "#define NAME <new.h>\n#if __has_include(NAME)\n#define V 1002\n#else\n#define V 1001\n#endif\n";
    project
        .set("CPLUS_INCLUDE_PATH", &system)
        .write(system.join("v.h"), text);
    let watch = format!("rerun-if-changed={}/\n", system.display());
    assert_says(&project.build().directives, &[&watch]);
    let built = project.write(system.join("new.h"), "").build();
    assert!(built.stores("a", 1002));
}

#[test]
fn nvidias_headers_and_plain_probes_keep_the_fast_path_and_shared_tiers() {
    let mut project = storing_v(
        "#include <cuda_fp16.h>\n#define NAME <climits>\n\
         #include NAME\n#if defined(__has_include) && !__has_include(<new.h>)\n#define V 1\n#endif",
    );
    let cub = "#include <cub/warp/warp_reduce.cuh>\n";
    project
        .write("kernels/b.cu", cub.to_owned() + &kernel("b", "1"))
        .write("cudakit.toml", "archs = [80, 86]\narea.b.archs = [80]");
    let built = project.unset("CUDAKIT_ARCHS").build();
    assert_eq!(built.artifacts("a"), "cubin sm_80, cubin sm_86, ptx sm_80");
    assert_eq!(built.warnings(), [""; 0]);
    assert_eq!(project.build().runs(), [""; 0]);
}

#[test]
fn a_header_that_is_skipped_as_the_twin_of_another_is_noticed() {
    const BY_MACROS: &str =
        "#define A \"../x/v.h\"\n#define B \"../y/v.h\"\n#include A\n#include B";
    for (prelude, flags) in [(BY_MACROS, ""), ("", "-include x/v.h -include y/v.h")] {
        let project = storing_v(prelude);
        project.write("cudakit.toml", format!("flags = ['{flags}']"));
        for file in ["x/v.h", "y/v.h"] {
            date(
                project.write(file, "#pragma once\n#define V 1001\n"),
                file,
                1,
            );
        }
        report(&project, "build --out prebuilt");
        project.write("y/v.h", "#pragma once\n#undef V\n#define V 1002\n");
        assert!(project.build().stores("a", 1002), "{flags}");
        assert_says(
            &refusal(&project, "verify prebuilt"),
            &["y/v.h has changed"],
        );
    }
}

#[test]
fn a_header_behind_imacros_is_noticed() {
    let project = storing_v("");
    project
        .write("cudakit.toml", "flags = ['-Xcompiler=-imacros,m/outer.h']")
        .write("m/outer.h", "#include \"inner.h\"");
    for value in [1001, 1002] {
        let text = format!("#define V {value}");
        assert!(project.write("m/inner.h", text).build().stores("a", value));
    }
}

#[test]
fn whatever_turns_the_line_markers_off_is_refused() {
    let mut project = project();
    for flag in ["-Xcompiler -P", "-Xcompiler=--no-line-commands"] {
        project.write("cudakit.toml", format!("flags = ['{flag}']"));
        assert_says(&project.fail(), &["kernels/a.cu", "line markers"]);
    }
    project.write("cudakit.toml", "");
    project.set("NVCC_APPEND_FLAGS", "-Xcompiler -Xpreprocessor,-P");
    assert_says(&project.fail(), &["line markers"]);
}

#[test]
fn a_file_of_options_is_refused_in_flags_and_in_variables() {
    let mut project = project();
    let file = project.outside("options");
    let flag = format!("--options-file={}", file.display());
    project.write(&file, "-O1");
    for (name, value) in [
        ("NVCC_PREPEND_FLAGS", format!("-Xptxas={flag}")),
        ("PTXAS_FLAGS", flag.clone()),
    ] {
        assert_says(&project.set(name, value).fail(), &[name, "would go unseen"]);
        project.unset(name);
    }
    project.write("cudakit.toml", format!("flags = ['-Xptxas={flag}']"));
    assert_says(&project.fail(), &["would go unseen"]);
}

#[test]
fn any_other_file_that_a_flag_names_is_an_input_of_every_stage() {
    let project = project();
    let file = project.outside("symbols");
    let settings = format!("flags = ['-Xlinker=--version-script={}']", file.display());
    project.write("cudakit.toml", settings).write(&file, "a");
    let cold = project.build();
    assert_says(&cold.directives, &[&format!("={}\n", file.display())]);
    assert!(cold.area("a").origin.unrecorded.contains("symbols"));
    assert_eq!(
        project.write(&file, "b").build().runs(),
        ["cubin a sm_80", "preprocess a sm_80", "ptx a sm_80"]
    );
}

#[test]
fn a_part_of_the_compiler_in_a_folder_that_a_flag_names_is_an_input() {
    let project = project_with(&kernel("a", "V"));
    project.write("cudakit.toml", "flags = ['-Xcompiler=-Btools']");
    for value in [1001, 1002] {
        project.write("tools/specs", format!("*cpp:\n+ -DV={value}\n"));
        assert!(project.build().stores("a", value));
    }
}

#[test]
fn a_bundle_with_an_input_that_it_cannot_name_matches_no_project() {
    let mut project = storing_v("#include <v.h>");
    let folder = project.outside("library");
    project.write(folder.join("v.h"), "#define V 1001");
    project.set(
        "NVCC_APPEND_FLAGS",
        format!("-isystem {}", folder.display()),
    );
    report(&project, "build --out prebuilt");
    assert_says(
        &refusal(&project, "verify prebuilt"),
        &["v.h came from outside"],
    );
}

#[test]
fn a_header_whose_name_is_not_utf_8_is_watched_and_leaves_the_bundle_stale() {
    let project = storing_v("");
    let source = [b"#include \"../inc/\xe9.h\"\n", kernel("a", "V").as_bytes()].concat();
    let header = OsStr::from_bytes(b"inc/\xe9.h");
    project
        .write("kernels/a.cu", source)
        .write(header, "#define V 1001");
    report(&project, "build --out prebuilt");
    assert_says(
        &refusal(&project, "verify prebuilt"),
        &[".h came from outside"],
    );
    let built = project.write(header, "#define V 1002").build();
    assert!(built.stores("a", 1002));
    assert_says(&built.directives, &["rerun-if-changed=kernels/../inc\n"]);
}

#[test]
fn a_system_folder_is_followed_through_its_link() {
    let project = storing_v("#include <outer.h>");
    // GCC resolves the link only where that shortens the path.
    let link = project.outside("current-release");
    let settings = format!("flags = ['-isystem {}']", link.display());
    project.write("cudakit.toml", settings);
    for value in [1001, 1002] {
        let folder = project.outside(&value.to_string());
        project
            .write(folder.join("outer.h"), "#include \"inner.h\"")
            .write(folder.join("inner.h"), format!("#define V {value}"));
        _ = fs::remove_file(&link);
        symlink(folder, &link).unwrap();
        assert!(project.build().stores("a", value));
    }
}

#[test]
fn code_that_asks_the_compiler_for_its_architecture_shares_no_tier() {
    let source = "#define CAT(a, b) a ## b\nextern \"C\" __device__ int CAT(__nvvm_, reflect)(const char*);\n";
    let value = "CAT(__nvvm_, reflect)(\"__CUDA\" \"_ARCH\")";
    let mut project = project_with(&format!("{source}{}", kernel("a", value)));
    project.set("CUDAKIT_ARCHS", "80 89");
    // The second build has only the cache's record of the source.
    for built in [project.build(), project.build()] {
        assert_says(built.ptx("a", "sm_80"), &[", 800;"]);
        assert_says(built.ptx("a", "sm_89"), &[", 890;"]);
    }
}

#[test]
fn a_kernel_with_the_time_in_it_builds_after_a_change_of_settings() {
    let source = "__device__ char built[] = __DATE__ __TIME__;\n";
    let value = "built[*out] + __CUDA_ARCH__";
    let mut project = project_with(&format!("{source}{}", kernel("a", value)));
    // With one job, each attempt gets no further than the first tier that is out of date.
    project.set("NUM_JOBS", "1");
    project.set("CUDAKIT_ARCHS", "75 80 90").build();
    std::thread::sleep(Duration::from_secs(1));
    let built = project.write("cudakit.toml", "lower-isa = false").build();
    assert!(built.runs().contains(&"preprocess a sm_90".into()));
}

#[test]
fn a_timestamp_follows_the_date_of_its_file() {
    let project = project_with(&kernel("a", "1000 + __TIMESTAMP__[18] - '0'"));
    for second in [1, 2] {
        date(&project, "kernels/a.cu", second.into());
        assert!(project.build().stores("a", 1000 + second));
    }
}

#[test]
fn more_defines_than_a_command_line_holds_are_refused_with_the_limit() {
    let project = project();
    let settings =
        |count| String::from_iter((0..count).map(|at| format!("defines.NAME_{at} = {at}\n")));
    project.write("cudakit.toml", settings(9_000));
    assert_says(
        &project.fail(),
        &["area `a`", "over the limit", "in a header"],
    );
    project.write("cudakit.toml", settings(6_000)).build();
}
