//! Compile a crate's CUDA kernels from `build.rs`, for every GPU that it should run on.
//!
//! With no configuration, each `kernels/**/*.cu` becomes one *area*: a module with PTX tiers and a
//! cubin for each architecture, and a typed launcher for each kernel. The `cudakit` crate embeds
//! them with `include_kernels!`, and loads the right one for the live device.
//!
//! ```no_run
//! // in `main` of build.rs
//! cudakit_build::build();
//! ```
//!
//! The build needs a CUDA toolkit, which it can fetch, and no GPU. It links no library of CUDA, and
//! writes only to `OUT_DIR` and to a cache that all builds on the machine share.
//!
//! Settings go in `cudakit.toml` beside `Cargo.toml`, or in code through [`Build`]:
//!
//! ```toml
//! archs = ["sm_80", "sm_89", "sm_90a"]
//! flags = ["-std=c++17"]
//!
//! [toolkit]
//! fetch = true
//! ```
//!
//! `docs/configuration.md` in the repository lists every key and variable.

mod builder;
mod bundle;
mod cache;
mod cargo;
mod codegen;
mod config;
mod error;
mod fetch;
mod frontend;
mod pipeline;
mod project;
mod support;
mod toolkit;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(any(test, cudakit_fuzz))]
#[doc(hidden)]
pub mod fuzz;

pub use builder::{Area, Build};
pub use cargo::Output;
pub use config::Resource;
pub use error::{Error, ErrorKind};

/// Builds the package's kernels, with the settings of `cudakit.toml` if there is one.
///
/// On failure it prints the error and ends the build script. Use [`Build`] to handle errors, or to
/// give settings from code.
pub fn build() {
    if let Err(error) = Build::new().run() {
        eprintln!("{}", error.for_terminal());
        std::process::exit(1);
    }
}
