//! Fetching a toolkit, with the Python in `CUDAKIT_TEST_PYTHON` and the wheels in `CUDAKIT_TEST_WHEELS`.

use std::{env, fs};

use crate::project::{Project, given};

#[test]
fn the_stores_python_is_passed_over_and_the_toolkit_is_fetched_once() {
    let mut project = Project::new();
    let store = project.outside("WindowsApps");
    fs::create_dir(&store).unwrap();
    fs::copy(env!("CARGO_BIN_EXE_pretend"), store.join("python3.exe")).unwrap();
    let rest = env::var_os("PATH").unwrap();
    let folders = [store, given("CUDAKIT_TEST_PYTHON")]
        .into_iter()
        .chain(env::split_paths(&rest));

    project
        .set("PATH", env::join_paths(folders).unwrap())
        .set("CUDAKIT_TOOLKIT", "");
    project
        .set("PIP_NO_INDEX", "1")
        .set("PIP_FIND_LINKS", given("CUDAKIT_TEST_WHEELS"));
    project
        .write("cudakit.toml", "toolkit.fetch = true")
        .write("kernels/a.cu", "__global__ void k() {}");
    project.build();
    // The cache's path is not ASCII, and nvcc prints it in the ANSI code page.
    let second = project
        .set("CARGO_NET_OFFLINE", "true")
        .write("kernels/a.cu", "__global__ void other() {}")
        .build();
    assert!(second.rust.contains("fn other"));
}
