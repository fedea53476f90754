//! Finding a toolkit, wherever it is and whatever is wrong with the others.

use std::{fs, os::unix::fs::symlink, path::Path};

use cudakit_e2e::{Project, copy_of_toolkit, newest_toolkit, toolkit, toolkit_12};

use crate::{assert_says, project};

/// A project that has to search. Its pin keeps whatever this machine has out of the way.
fn searching(version: &str) -> Project {
    let mut project = project();
    project
        .unset("CUDAKIT_TOOLKIT")
        .write("cudakit.toml", format!("toolkit.version = '{version}'"));
    project
}

fn before_system(folder: &Path) -> String {
    format!("{}:/usr/bin:/bin", folder.display())
}

#[track_caller]
fn assert_uses(project: &Project, nvcc: &Path) {
    let built = project.build();
    assert_says(
        &built.directives,
        &[&format!("rerun-if-changed={}\n", nvcc.display())],
    );
    assert!(built.stores("a", 1001));
}

#[test]
fn a_toolkit_is_found_through_each_variable_and_layout() {
    let mut project = searching("13.0");
    let (venv, user) = (project.outside("venv"), project.outside("home/.local"));
    let site = venv.join("lib/python3.12/site-packages");
    let root = copy_of_toolkit(&site.join("nvidia/cu13"));
    let nvcc = root.join("bin/nvcc");
    let (linked, scripted) = (project.outside("linked"), project.outside("scripted"));
    fs::create_dir(&linked).unwrap();
    symlink(&nvcc, linked.join("nvcc")).unwrap();
    project.write_script(
        scripted.join("nvcc"),
        &format!("exec '{}' \"$@\"", nvcc.display()),
    );

    for (name, value) in [
        ("CUDAKIT_TOOLKIT", &site),
        ("CUDA_HOME", &root),
        ("CUDA_PATH", &root),
        ("NVCC", &nvcc),
        ("VIRTUAL_ENV", &venv),
        ("PYTHONPATH", &site),
    ] {
        assert_uses(project.set(name, value), &nvcc);
        project.unset(name);
    }
    for folder in [&root.join("bin"), &linked, &scripted] {
        assert_uses(project.set("PATH", before_system(folder)), &nvcc);
    }

    // A Python behind a shim has to be asked.
    let shims = project.outside("shims");
    project.write_script(shims.join("python3"), &format!("echo '{}'", site.display()));
    assert_uses(project.set("PATH", before_system(&shims)), &nvcc);

    fs::create_dir_all(user.parent().unwrap()).unwrap();
    symlink(&venv, &user).unwrap();
    assert_uses(project.set("PATH", "/usr/bin:/bin"), &nvcc);
}

#[test]
fn condas_layout_is_found() {
    assert_uses(
        searching("12.9").set("CONDA_PREFIX", toolkit_12()),
        &toolkit_12().join("bin/nvcc"),
    );
}

#[test]
fn a_half_installed_or_mismatched_toolkit_is_named_and_passed_over() {
    let mut project = searching("13.0");
    let [no_cicc, no_headers, skewed] =
        ["a", "b", "c"].map(|name| copy_of_toolkit(&project.outside(name)));
    fs::remove_file(no_cicc.join("nvvm/bin/cicc")).unwrap();
    fs::remove_file(no_headers.join("include")).unwrap();
    fs::remove_dir_all(skewed.join("nvvm")).unwrap();
    symlink(newest_toolkit().join("nvvm"), skewed.join("nvvm")).unwrap();
    project
        .set("CUDA_HOME", &no_cicc)
        .set("CUDA_PATH", &no_headers)
        .set("NVCC", skewed.join("bin/nvcc"));
    assert_uses(
        project.set("PATH", before_system(&toolkit().join("bin"))),
        &toolkit().join("bin/nvcc"),
    );

    let said = project
        .write("cudakit.toml", "toolkit.version = '1.0'")
        .fail();
    assert_says(
        &said,
        &[
            "CUDA_HOME: ",
            "cicc is missing",
            "CUDA_PATH: ",
            "cuda_runtime.h is missing",
        ],
    );
    assert_says(
        &said,
        &[
            "NVCC: ",
            "different releases",
            "PATH: ",
            "the project pins 1.0",
        ],
    );
    assert_says(
        &said,
        &[
            "conda: ",
            "pip: ",
            "/usr/local/cuda",
            "fetch = true",
            "CUDAKIT_TOOLKIT",
        ],
    );
}

#[test]
fn a_named_toolkit_that_is_unusable_is_an_error_even_beside_a_good_one() {
    let mut project = project();
    project.set("CUDA_HOME", toolkit());
    assert_says(
        &project.set("CUDAKIT_TOOLKIT", "/no/such").fail(),
        &["CUDAKIT_TOOLKIT names /no/such", "no nvcc"],
    );
    project.write("cudakit.toml", "toolkit.version = 13.0");
    assert_says(
        &project.set("CUDAKIT_TOOLKIT", newest_toolkit()).fail(),
        &["the project pins 13.0"],
    );
}

#[test]
fn a_toolkit_newer_than_any_we_know_works_and_trims_the_defaults() {
    let mut project = project();
    let future = format!(
        "case \"$1\" in\n--version) echo 'Cuda compilation tools, release 15.1, V15.1.7';;\n\
         --list-gpu-code) echo sm_90 sm_140 sm_150z;;\n*) exec '{}' \"$@\";;\nesac",
        toolkit().join("bin/nvcc").display()
    );
    let nvcc = project.write_script(project.outside("future/bin/nvcc"), &future);
    let built = project
        .set("CUDAKIT_TOOLKIT", nvcc)
        .unset("CUDAKIT_ARCHS")
        .build();
    assert_eq!(built.artifacts("a"), "cubin sm_90, ptx sm_90");
    assert_eq!(built.area("a").artifacts[0].min_driver.to_string(), "15.0");
}

#[test]
fn cmakes_words_stand_for_the_toolkits_architectures() {
    let mut project = project();
    project.unset("CUDAKIT_ARCHS");
    for (words, archs) in [
        ("all-major", "75 80 90 100 110 120"),
        ("ALL", "75 80 86 87 88 89 90 100 103 110 120 121"),
        ("80-real;90-virtual;8.6+PTX", "80 86"),
    ] {
        let artifacts = project
            .set("CUDA_COMPUTE_CAP", words)
            .build()
            .artifacts("a");
        let cubins = artifacts
            .split(", ")
            .filter_map(|it| it.strip_prefix("cubin sm_"));
        assert_eq!(Vec::from_iter(cubins).join(" "), archs);
    }
    let said = project.write("cudakit.toml", "archs = 'all'").fail();
    assert_says(
        &said,
        &["works only on its own, and in a variable: CUDAKIT_ARCHS=all"],
    );
}

#[test]
fn an_architecture_that_the_toolkit_lacks_is_refused_with_what_to_use() {
    let mut project = project();
    for (arch, advice) in [
        ("70", "CUDA 12.9"),
        ("101", "calls that GPU sm_110"),
        ("130", "a newer toolkit"),
    ] {
        assert_says(
            &project.set("CUDAKIT_ARCHS", arch).fail(),
            &[&format!("cannot build for sm_{arch}"), advice],
        );
    }
    let said = project
        .set("CUDAKIT_TOOLKIT", toolkit_12())
        .set("CUDAKIT_ARCHS", "110")
        .fail();
    assert_says(&said, &["calls that GPU sm_101"]);
}

#[test]
fn a_missing_host_compiler_is_named() {
    let said = project()
        .write("cudakit.toml", "toolkit.host-compiler = 'g++-1'")
        .fail();
    assert_says(&said, &["needs a C++ compiler", "`g++-1` was not found"]);
}
