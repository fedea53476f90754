//! The command and a build script's work, as Windows programs, with NVIDIA's compilers for Windows.
//!
//! `CUDAKIT_TOOLKIT` names the toolkit. `tests/compat/run wine` sets that up with a stand-in for MSVC, and also
//! what the modules `fetching` and `from_linux` need.
#![cfg(windows)]

mod building;
mod fetching;
mod from_linux;
mod project;
mod staleness;

/// Asserts that `text` has each of `parts`.
#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
