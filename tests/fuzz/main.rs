//! Fuzzes the target that `CUDAKIT_FUZZ_TARGET` names.

#![no_main]

use std::sync::LazyLock;

use cudakit_build::fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("CUDAKIT_FUZZ_TARGET").unwrap_or_default();
    let found = TARGETS.iter().find(|target| target.0 == name);
    found.expect("CUDAKIT_FUZZ_TARGET names a target").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
