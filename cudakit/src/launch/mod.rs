//! Using a loaded module: finding its kernels and variables, and launching.

mod config;
mod dim;
mod enqueue;
mod error;
mod kernel;
mod launchers;
mod lookup;
mod plan;
mod variable;

pub use config::Launch;
pub use dim::Dim3;
pub use error::{KernelError, KernelErrorKind};
pub use kernel::Kernel;
pub use launchers::{AreaKernels, Launchers};
pub use variable::Variable;
