//! Fuzzes the target that `CUDAKIT_FUZZ_TARGET` names.

#![no_main]

use std::sync::LazyLock;

use cudakit_build::fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("CUDAKIT_FUZZ_TARGET").unwrap_or_default();
    let runtime: [(&str, Target); 1] = [("tuning", tuning)];
    let found = TARGETS
        .iter()
        .chain(&runtime)
        .find(|target| target.0 == name);
    found.expect("CUDAKIT_FUZZ_TARGET names a target").1
});

/// A tuning file is read, or refused with its own error.
fn tuning(bytes: &[u8]) {
    let read = cudakit::Tuner::new().embed(&String::from_utf8_lossy(bytes));
    assert!(matches!(
        read,
        Ok(_) | Err(cudakit::Error::TuningFile { .. })
    ));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
