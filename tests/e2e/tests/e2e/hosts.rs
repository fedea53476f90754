//! Choosing a release that works on the host. Newer hosts are imitated with headers and scripts.

use std::{fs, os::unix::fs::symlink};

use cudakit_e2e::{Project, newest_toolkit, toolkit};

use crate::{assert_says, cargo::from_readme, fetch::with_installer, project};

/// The README's settings, with a pip that gives the real 13.0, and 13.5 for every other release.
fn quick_start() -> Project {
    let install = format!(
        "release=$(sed -n 's/^nvidia-nvvm==\\(13\\.[0-9]*\\).*/\\1/p' \"$4\")\n\
         echo $release >> ../fetched\n\
         if [ $release = 13.0 ]; then root='{}'; else root='{}'; fi\n\
         ln -s \"$root\" \"$2/nvidia/cu13\"",
        toolkit().display(),
        newest_toolkit().display()
    );
    let project = with_installer("python3", &install);
    project.write("cudakit.toml", from_readme("# cudakit.toml"));
    project
}

/// The releases that were downloaded, in order.
fn fetched(project: &Project) -> String {
    let log = fs::read_to_string(project.outside("fetched")).unwrap_or_default();
    log.trim().replace('\n', " ")
}

/// Makes the C library call itself glibc 2.`minor`, and declare `rsqrt` as 2.42 does if `clashes`
/// holds for the preprocessor.
fn imitate_glibc(project: &mut Project, minor: u32, clashes: &str) {
    let folder = project.outside("glibc");
    let features = format!(
        "#include_next <features.h>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ {minor}\n"
    );
    let calls = format!(
        "#include_next <bits/mathcalls.h>\n#if {clashes}\n\
         extern \"C\" double rsqrt(double) noexcept(true);\n#endif\n"
    );
    project
        .set("CPLUS_INCLUDE_PATH", &folder)
        .write(folder.join("features.h"), features)
        .write(folder.join("bits/mathcalls.h"), calls);
}

fn imitate_gcc(project: &mut Project, major: u32) {
    let gcc = format!("exec /usr/bin/gcc -U__GNUC__ -D__GNUC__={major} \"$@\"");
    let gcc = project.write_script(project.outside("gcc-new"), &gcc);
    project.set("NVCC_CCBIN", gcc);
}

#[test]
fn the_quick_start_fetches_the_oldest_release_that_works_and_no_other() {
    let mut project = quick_start();
    assert!(
        project
            .build()
            .area("a")
            .origin
            .toolkit
            .starts_with("13.0.")
    );
    imitate_glibc(&mut project, 42, "1");
    assert!(project.build().stores("a", 1001));
    assert!(
        project
            .set("CARGO_NET_OFFLINE", "true")
            .build()
            .runs()
            .is_empty()
    );
    assert_eq!(fetched(&project), "13.0 13.2");

    // The rest of this machine is not fit for GCC 16, so only the choice is seen.
    imitate_gcc(&mut project, 16);
    assert_says(&project.fail(), &["CUDA 13.4 is not in the cache"]);
}

#[test]
fn an_installed_toolkit_that_the_host_is_too_new_for_is_passed_over() {
    let mut project = quick_start();
    imitate_glibc(project.set("CUDA_HOME", toolkit()), 42, "1");
    assert!(project.build().stores("a", 1001));
    assert_eq!(fetched(&project), "13.2");
}

#[test]
fn a_clash_that_no_version_foretells_costs_one_more_download() {
    let mut project = quick_start();
    imitate_glibc(&mut project, 41, "__CUDACC_VER_MINOR__ < 5");
    for _ in 0..2 {
        assert!(project.build().stores("a", 1001));
    }
    assert_eq!(fetched(&project), "13.0 13.5");
}

#[test]
fn a_pin_that_cannot_work_names_one_that_does() {
    let mut project = project();
    project.write("cudakit.toml", "toolkit.version = '13.0'");
    imitate_glibc(&mut project, 42, "1");
    assert_says(
        &project.fail(),
        &["(glibc) is too new", "version = \"13.2\""],
    );
    imitate_gcc(&mut project, 16);
    assert_says(
        &project.fail(),
        &["compiler is too new", "version = \"13.4\""],
    );
}

#[test]
fn a_build_with_no_pin_keeps_its_toolkit_when_another_is_fetched() {
    let releases = [("13.0", toolkit()), ("13.5", newest_toolkit())];
    for order in [[0, 1], [1, 0]] {
        let mut project = project();
        let toolkits = project.unset("CUDAKIT_TOOLKIT").cache().join("toolkits");
        fs::create_dir_all(&toolkits).unwrap();
        for (release, root) in order.map(|at| &releases[at]) {
            symlink(root, toolkits.join(format!("cuda-{release}-linux-x86_64"))).unwrap();
            let built = project.build();
            assert!(
                built
                    .area("a")
                    .origin
                    .toolkit
                    .starts_with(releases[order[0]].0)
            );
        }
    }
}
