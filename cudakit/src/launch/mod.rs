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
pub use dim::{Count, Dim3};
pub use error::{KernelError, KernelErrorKind};
pub use kernel::Kernel;
pub use launchers::{AreaLaunchers, Launchers};
pub use variable::Variable;
