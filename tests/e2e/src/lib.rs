//! Throwaway projects, and the means to build them and look at the result.

mod outcome;
mod project;
mod server;
mod toolkits;

pub use outcome::{Outcome, bundle_files};
pub use project::Project;
pub use server::{Reply, Server};
pub use toolkits::{copy_of_toolkit, newest_toolkit, toolkit, toolkit_12, variable};

/// A source with one kernel, which stores `value`.
pub fn kernel(name: &str, value: &str) -> String {
    format!("extern \"C\" __global__ void {name}(int* out) {{ *out = {value}; }}\n")
}
