//! Runs `cases/` on the layer and on cudart, each in a process of its own, and compares the two.

use std::{
    env,
    ffi::{CString, c_char},
    fs,
};

use host_code_tests::{cases::ffi, with_cudart};

/// In a child process: the runtime, the function, the group of cases, and the file to write.
const ORDER: &str = "CUDAKIT_TEST_CASES";

/// Compares the cases `group`, on both kinds of default stream. `test` is the calling test.
fn compare(test: &str, group: &str, variables: &[(&str, &str)]) {
    if let Ok(order) = env::var(ORDER) {
        return obey(&order);
    }
    let folder = tempfile::tempdir().unwrap();
    for function in ["legacy_cases", "per_thread_cases"] {
        let [theirs, ours] = ["cudart", "cudakit"].map(|runtime| {
            let file = folder.path().join(format!("{runtime}-{function}"));
            let output = crate::rerun(&format!("compare::{test}"))
                .env(
                    ORDER,
                    format!("{runtime} {function} {group} {}", file.display()),
                )
                .envs(variables.iter().copied())
                .output()
                .unwrap();
            let written = fs::read_to_string(file).unwrap_or_default();
            let last = written.lines().last();
            assert!(
                output.status.success(),
                "{runtime}, after {last:?}: {output:?}"
            );
            written
        });
        let pairs = theirs.lines().zip(ours.lines());
        let differences: Vec<_> = pairs.filter(|(theirs, ours)| theirs != ours).collect();
        assert!(
            differences.is_empty(),
            "{function}, cudart first: {differences:#?}"
        );
        assert_eq!(ours.lines().count(), theirs.lines().count());
        assert!(ours.lines().count() > 10, "{ours}");
        println!("{function} {group}: {} lines agree", ours.lines().count());
    }
}

fn obey(order: &str) {
    type Cases = unsafe extern "C" fn(*const c_char, *const c_char) -> i32;
    let words: Vec<_> = order.splitn(4, ' ').collect();
    let cases: Cases = match words[..2] {
        ["cudart", function] => unsafe { with_cudart(function) },
        [_, "legacy_cases"] => ffi::legacy_cases,
        _ => ffi::per_thread_cases,
    };
    let [group, file] = [words[2], words[3]].map(|it| CString::new(it).unwrap());
    assert_ne!(unsafe { cases(group.as_ptr(), file.as_ptr()) }, 0);
}

/// Where there is no driver at all, this compares that.
#[test]
fn with_no_device_calls_fail_as_cudarts_do() {
    let test = "with_no_device_calls_fail_as_cudarts_do";
    compare(test, "no_device", &[("CUDA_VISIBLE_DEVICES", "")]);
}

macro_rules! on_a_gpu {
    ($($test:ident: $group:literal,)*) => {$(
        #[test]
        #[ignore = "needs a GPU"]
        fn $test() {
            // With none, the two would agree on every failure.
            if env::var_os(ORDER).is_none() {
                cudakit::Gpu::count().unwrap();
            }
            compare(stringify!($test), $group, &[]);
        }
    )*};
}

on_a_gpu! {
    each_function_answers_as_cudart_does: "calls",
    a_context_and_a_module_come_on_first_use_even_in_a_capture: "fresh",
    created_contexts_work_as_under_cudart: "contexts",
    a_green_context_works_as_under_cudart: "green",
    a_primary_context_is_kept_and_restarted_as_under_cudart: "released",
    a_fault_sticks_as_under_cudart: "fault",
}
