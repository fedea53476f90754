//! From an area to a loaded module.

mod artifact;
mod error;
mod function;
mod module;
#[cfg(feature = "jit")]
mod ptx_support;
mod request;

pub use artifact::LoadedArtifact;
pub use error::ArtifactLoadError;
pub(crate) use function::{Function, Limits};
pub use module::{Module, load_artifact};
#[cfg(feature = "jit")]
pub use ptx_support::PtxSupport;
#[cfg(feature = "control")]
pub(crate) use request::Settle;
pub use request::{Loadable, ModuleRequest};
