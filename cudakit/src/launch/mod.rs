//! Launching kernels: their arguments, their geometry, and the variables of their modules.

mod adopt;
pub(crate) mod arg;
mod config;
mod contract;
pub(crate) mod debug;
mod enqueue;
#[cfg(feature = "control")]
mod hints;
mod kernel;
mod launchers;
mod lookup;
mod plan;
mod variable;

pub use config::Launch;
pub use kernel::Kernel;
pub use launchers::{AreaLaunchers, Instance, Launchers};
pub use variable::Variable;
