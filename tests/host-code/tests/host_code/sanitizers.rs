//! The layer under GCC's sanitizers, on the stand-in driver: `tests/run -p host-code-tests sanitizers`.
//!
//! Each test builds the layer and `sanitized/` into a shared library, and calls that in a process which
//! preloads the sanitizer's runtime. A report ends that process, and so fails the test.

use std::{env, fs, path::Path, process::Command};

use cudakit_stand_in::{Driver, Machine};

use crate::{
    sources::{LAYER, output_of},
    stand_in::declare,
};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/sanitized");
/// In the process under a sanitizer, the path of the library.
const LIBRARY: &str = "CUDAKIT_TEST_SANITIZED";

/// Two GPUs, in a process with GCC's `runtime` and a library that is built with `sanitizers`.
fn machine(sanitizers: &[&str], runtime: &str) -> Machine {
    let machine = Machine::new().devices([90, 80]);
    if env::var_os(LIBRARY).is_some() {
        return machine;
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(runtime);
    fs::create_dir_all(&folder).unwrap();
    let flags = Vec::from_iter(sanitizers.iter().map(|it| format!("-fsanitize={it}")));
    let toolkit = env::var_os("CUDAKIT_TOOLKIT").expect("run the tests through tests/run");
    output_of(
        Command::new(Path::new(&toolkit).join("bin/nvcc"))
            .args([
                "-c",
                "-ccbin=g++",
                "-arch=compute_80",
                "-std=c++17",
                "-O1",
                "-g",
                LAYER,
            ])
            .args(["link.cpp", "managed.cu", "threads.cu"].map(|it| format!("{SOURCES}/{it}")))
            .arg("-Xcompiler=-fPIC,-Wall,-Wextra,-Werror,-fno-sanitize-recover=all")
            .args(flags.iter().map(|it| format!("-Xcompiler={it}")))
            .current_dir(&folder),
    );
    let library = folder.join("sanitized.so");
    output_of(
        Command::new("g++")
            .args([
                "-shared",
                "layer.o",
                "link.o",
                "managed.o",
                "threads.o",
                "-o",
            ])
            .arg(&library)
            .args(flags)
            .current_dir(&folder),
    );
    let runtime = output_of(Command::new("g++").arg(format!("-print-file-name=lib{runtime}.so")));
    let options = format!("halt_on_error=1:suppressions='{SOURCES}/tsan.supp'");
    machine
        .variable(LIBRARY, library.display().to_string().leak())
        .variable("LD_PRELOAD", runtime.leak().trim_end())
        .variable("TSAN_OPTIONS", options.leak())
}

fn run_threads(driver: &Driver) {
    const ROUNDS: i32 = 20;
    const FAILURES_OF_EACH: i32 = 12;
    const FAILING: [&str; 8] = [
        "cuDevicePrimaryCtxRetain",
        "cuModuleLoadData",
        "cuModuleGetFunction",
        "cuModuleGetGlobal_v2",
        "cuStreamCreate",
        "cuEventCreate",
        "cuMemAlloc_v2",
        "cuLaunchKernel",
    ];

    for function in FAILING {
        (0..FAILURES_OF_EACH).for_each(|_| driver.state().fail(function, 999));
    }
    let library = unsafe { libloading::Library::new(env::var(LIBRARY).unwrap()) }.unwrap();
    let run = unsafe { library.get::<unsafe extern "C" fn(i32) -> i32>("run_threads") }.unwrap();
    assert_eq!(
        unsafe { run(ROUNDS) },
        FAILURES_OF_EACH * FAILING.len() as i32
    );
    // It stays loaded, so that the leak check finds what the layer's statics point to.
    std::mem::forget(library);

    let mut state = driver.state();
    // Each round has three launches on eight threads, and one of `advance` on four.
    assert_eq!(state.launches().len(), ROUNDS as usize * (3 * 8 + 4));
    // `cudaGetDeviceProperties` asks for every attribute, and takes zero for one that the driver lacks.
    state
        .misuses
        .retain(|it| !it.starts_with("cuDeviceGetAttribute"));
}

#[test]
fn threads_that_launch_and_fail_at_once_misuse_no_memory() {
    machine(&["address", "undefined"], "asan").run(|driver| {
        declare(driver);
        run_threads(driver);
    });
}

#[test]
fn threads_that_launch_and_fail_at_once_do_not_race() {
    machine(&["thread"], "tsan").run(|driver| {
        declare(driver);
        run_threads(driver);
    });
}
