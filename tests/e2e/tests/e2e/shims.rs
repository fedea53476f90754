//! Wrappers in front of nvcc and of the host compiler: what is recorded is what really ran.

use std::{fs, path::Path};

use cudakit_e2e::{Outcome, Project, copy_of_toolkit, kernel, newest_toolkit, toolkit, variable};

use crate::{
    assert_says, point, project, project_with,
    wrapper::{sccache, start_sccache},
};

/// A project that takes its nvcc from `PATH`, and whose kernel stores 1000 plus nvcc's minor version.
fn telling() -> Project {
    let mut project = project_with(&kernel("a", "1000 + __CUDACC_VER_MINOR__"));
    project.unset("CUDAKIT_TOOLKIT");
    project
}

fn set_path(project: &mut Project, folders: &[&Path]) {
    let folders = Vec::from_iter(folders.iter().map(|it| it.to_str().unwrap()));
    project.set("PATH", format!("{}:/usr/bin:/bin", folders.join(":")));
}

#[track_caller]
fn assert_built_by(built: &Outcome, minor: u32) {
    assert!(built.stores("a", 1000 + minor));
    let recorded = &built.area("a").origin.toolkit;
    assert!(recorded.starts_with(&format!("13.{minor}.")), "{recorded}");
}

#[test]
fn the_toolkit_behind_a_ccache_link_is_the_one_recorded_and_pinned() {
    let mut project = telling();
    let links = project.outside("ccache");
    point(
        &links.join("nvcc"),
        variable("CUDAKIT_TEST_TOOLS").join("ccache"),
    );
    set_path(&mut project, &[&links, &toolkit().join("bin")]);
    assert_built_by(&project.build(), 0);
    assert!(project.build().runs().is_empty());

    set_path(&mut project, &[&links, &newest_toolkit().join("bin")]);
    let built = project.build();
    assert_built_by(&built, 5);
    assert_says(&built.directives, &["rerun-if-env-changed=CCACHE_PATH\n"]);
    project
        .set("CUDAKIT_TOOLKIT", links.join("nvcc"))
        .write("cudakit.toml", "toolkit.version = '13.0'");
    assert_says(
        &project.fail(),
        &["is version 13.5.", "the project pins 13.0"],
    );
}

#[test]
fn the_toolkit_behind_an_sccache_link_is_the_one_recorded() {
    let mut project = telling();
    let _server = start_sccache(&mut project);
    let links = project.outside("sccache");
    point(&links.join("nvcc"), sccache());
    project.set("CUDAKIT_TOOLKIT", links.join("nvcc"));
    for (root, minor) in [(toolkit(), 0), (newest_toolkit(), 5)] {
        set_path(&mut project, &[&links, &root.join("bin")]);
        assert_built_by(&project.build(), minor);
    }
}

#[test]
fn a_shim_is_followed_and_cargo_watches_the_variables_and_files_that_it_reads() {
    let mut project = telling();
    let (shims, setting, log) = (
        project.outside("shims"),
        project.outside("home/cuda-root"),
        project.outside("log"),
    );
    let shim = format!(
        "echo >> '{}'\nexec \"${{cuda_root:-$(cat ~/cuda-root)}}/bin/nvcc\" $EXTRA \"$@\"",
        log.display()
    );
    project.write_script(shims.join("nvcc"), &shim);
    set_path(&mut project, &[&shims]);
    let built = project.write(&setting, toolkit().to_str().unwrap()).build();
    assert_built_by(&built, 0);
    let watched = format!("rerun-if-changed={}\n", setting.display());
    assert_says(
        &built.directives,
        &["rerun-if-env-changed=cuda_root\n", &watched],
    );
    assert!(!built.directives.contains(log.to_str().unwrap()));

    assert_built_by(&project.set("cuda_root", newest_toolkit()).build(), 5);
    let built = project.set("EXTRA", "-Xptxas -O0").build();
    assert!(built.runs().contains(&"cubin a sm_80".into()));
}

#[test]
fn a_shim_that_leads_a_compile_to_another_toolkit_is_refused() {
    let mut project = telling();
    // As a version manager does, it goes by the folder that it runs in.
    let shim = format!(
        "if [ -e .release ]; then root='{}'; else root='{}'; fi\nexec \"$root/bin/nvcc\" \"$@\"",
        toolkit().display(),
        newest_toolkit().display()
    );
    let shim = project.write_script(project.outside("shims/nvcc"), &shim);
    project.set("CUDAKIT_TOOLKIT", shim).write(".release", "");
    assert_says(
        &project.fail(),
        &["shims/nvcc led to", "cuda-13.5", "for a compile"],
    );
}

#[test]
fn a_link_to_the_toolkit_is_followed_and_watched_when_it_moves() {
    let mut project = telling();
    // As `update-alternatives` arranges /usr/local/cuda.
    let (cuda, choice) = (
        project.outside("cuda"),
        project.outside("alternatives/cuda"),
    );
    point(&cuda, &choice);
    set_path(&mut project, &[&cuda.join("bin")]);
    for (root, minor) in [(toolkit(), 0), (newest_toolkit(), 5)] {
        point(&choice, root);
        let built = project.build();
        assert_built_by(&built, minor);
        for link in [&cuda, &choice] {
            assert_says(
                &built.directives,
                &[&format!("rerun-if-changed={}\n", link.display())],
            );
        }
    }
}

#[test]
fn the_host_compiler_behind_a_ccache_link_or_a_shim_is_followed() {
    let mut project = project_with(&kernel("a", "V"));
    let links = project.outside("ccache");
    point(
        &links.join("gcc"),
        variable("CUDAKIT_TEST_TOOLS").join("ccache"),
    );
    for value in [1001, 1002] {
        let folder = project.outside(&format!("gcc-{value}"));
        let gcc = format!("exec /usr/bin/gcc -DV=${{VALUE:-{value}}} \"$@\"");
        project.write_script(folder.join("gcc"), &gcc);
        set_path(&mut project, &[&links, &folder]);
        assert!(project.build().stores("a", value));
    }
    let built = project.set("VALUE", "1003").build();
    assert!(built.stores("a", 1003));
    assert_says(&built.directives, &["rerun-if-env-changed=VALUE\n"]);
    assert!(project.build().runs().is_empty());
}

#[test]
fn a_host_compiler_that_a_wrapper_of_nvcc_chooses_is_followed() {
    let mut project = project_with(&kernel("a", "V"));
    let gcc = project.outside("own/g++");
    let nvcc = format!(
        "exec '{}/bin/nvcc' -ccbin '{}' \"$@\"",
        toolkit().display(),
        gcc.display()
    );
    let nvcc = project.write_script(project.outside("shims/nvcc"), &nvcc);
    project.set("CUDAKIT_TOOLKIT", nvcc);
    for value in [1001, 1002] {
        project.write_script(&gcc, &format!("exec /usr/bin/gcc -DV={value} \"$@\""));
        assert!(project.build().stores("a", value));
    }
}

#[test]
fn headers_that_only_a_wrapper_of_the_host_compiler_knows_are_found() {
    let mut project = project();
    let nvcc = copy_of_toolkit(&project.outside("nvcc"));
    fs::remove_file(nvcc.join("include")).unwrap();
    let gcc = format!(
        "exec /usr/bin/gcc -isystem '{}/include' \"$@\"",
        toolkit().display()
    );
    let wrappers = project.outside("wrappers");
    project.write_script(wrappers.join("gcc"), &gcc);
    set_path(&mut project, &[&wrappers]);
    assert!(
        project
            .set("CUDAKIT_TOOLKIT", nvcc)
            .build()
            .stores("a", 1001)
    );
}

#[test]
fn a_toolkit_that_is_joined_from_links_to_its_parts_is_whole() {
    let mut project = project();
    let [part, joined] = ["part", "joined"].map(|name| copy_of_toolkit(&project.outside(name)));
    fs::remove_file(part.join("include")).unwrap();
    point(&joined.join("bin/nvcc"), part.join("bin/nvcc"));
    assert!(
        project
            .set("CUDAKIT_TOOLKIT", joined)
            .build()
            .stores("a", 1001)
    );
}

#[test]
fn the_host_compiler_setting_ranks_as_on_nvccs_command_line() {
    let mut project = project_with(&kernel("a", "V"));
    let [setting, flag, named] = [1001, 1002, 1003].map(|value| {
        let gcc = format!("exec /usr/bin/gcc -DV={value} \"$@\"");
        let path = project.write_script(project.outside(&format!("gcc-{value}")), &gcc);
        path.display().to_string()
    });
    project.write(
        "cudakit.toml",
        format!("toolkit.host-compiler = '{setting}'"),
    );
    for flags in [
        format!(" -ccbin={flag}"),
        format!("--compiler-bindir {flag} -O3"),
    ] {
        let built = project.set("NVCC_PREPEND_FLAGS", flags).build();
        assert!(built.stores("a", 1001) && built.warnings().is_empty());
    }
    assert!(project.set("NVCC_CCBIN", named).build().stores("a", 1003));
    let built = project
        .set("NVCC_APPEND_FLAGS", format!("-ccbin {flag}"))
        .build();
    assert!(built.stores("a", 1002) && built.warnings().is_empty());
}

#[test]
fn the_flags_that_a_wrapper_adds_count_like_the_projects_own() {
    let mut project = project();
    let options = project.outside("options");
    let script = format!(
        "exec {}/bin/nvcc -lineinfo -Xptxas=--options-file={} \"$@\"",
        toolkit().display(),
        options.display()
    );
    let nvcc = project.write_script(project.outside("shims/nvcc"), &script);
    project.set("CUDAKIT_TOOLKIT", nvcc).write(&options, "-O3");
    let cubin = |it: &Outcome| it.area("a").artifacts[0].sha256;
    let optimised = cubin(&project.build());
    assert_ne!(cubin(&project.write(&options, "-O0").build()), optimised);

    let source = fs::read_to_string(project.path("kernels/a.cu")).unwrap();
    project.write("kernels/a.cu", format!("\n\n{source}"));
    project.build().assert_same(&project.build_afresh());
}
