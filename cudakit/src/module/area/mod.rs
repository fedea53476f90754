//! Areas: the artifacts built from one source, and the tables that describe them.

#[cfg(feature = "bundle")]
mod bundle;
#[cfg(feature = "jit")]
mod compiled;
mod embedded;
#[cfg(feature = "bundle")]
mod extent;
mod image;
#[cfg(feature = "bundle")]
mod owned;
mod source;
mod table;

#[cfg(feature = "bundle")]
pub use bundle::Bundle;
#[cfg(feature = "libraries")]
pub(crate) use compiled::Cubin;
pub use embedded::{AreaPtx, EmbeddedCubin, EmbeddedPtx, KernelArea};
pub use image::Image;
pub use source::AreaSource;
pub(crate) use source::Store;
pub(crate) use table::Symbol;
pub use table::{KernelInfo, VariableInfo};
