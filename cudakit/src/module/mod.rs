//! From an area to a loaded module, and the cache that loads each module once.

pub(crate) mod area;
pub(crate) mod cache;
mod eviction;
mod function;
#[cfg(feature = "control")]
mod library;
mod loaded;
#[cfg(feature = "jit")]
mod ptx_support;
mod request;
mod signature;

pub use cache::{LoadedArea, LoadedKernels};
pub(crate) use function::{Function, Limits};
#[cfg(feature = "control")]
pub use library::KernelLibrary;
pub use loaded::{Module, load_artifact};
#[cfg(feature = "jit")]
pub use ptx_support::PtxSupport;
pub use request::{Loadable, ModuleRequest};
pub(crate) use signature::Signature;
