//! cudakit on the stand-in driver.
#![cfg(any(target_os = "linux", windows))]
#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "the stand-in runs no kernel, so any launch is safe"
)]

mod areas;

mod addresses;
// It runs Cargo, which builds for its own machine, and so cannot serve a test in an emulator.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod applications;
mod arguments;
mod callbacks;
mod contexts;
mod debugging;
mod errors;
mod faults;
mod graphs;
mod green;
mod launching;
mod libraries;
mod lifetimes;
mod loading;
mod lookup;
mod ordering;
mod peers;
mod pools;
mod reclaiming;
mod runtimes;
mod starting;
mod tensors;
mod traits;
mod transfers;
mod tuning;
mod variables;

/// Asserts that `$value` matches `$pattern`.
macro_rules! assert_matches {
    ($value:expr, $pattern:pat $(if $guard:expr)?) => {
        match $value {
            $pattern $(if $guard)? => {}
            ref other => panic!("{other:?} is not {}", stringify!($pattern $(if $guard)?)),
        }
    };
}
use assert_matches;

/// Asserts that the text of `error` has each of `parts`.
#[track_caller]
fn assert_says(error: impl ToString, parts: &[&str]) {
    let text = error.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// The device of `gpu`, with a new stream.
fn another_stream(gpu: &cudakit::Gpu) -> cudakit::Gpu {
    cudakit::Gpu::from_stream(gpu.context().new_stream().unwrap()).unwrap()
}
