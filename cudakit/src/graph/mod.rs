//! Work that is recorded once and replayed.

#[cfg(feature = "control")]
mod builder;
#[cfg(feature = "control")]
mod callback;
mod debug;
#[cfg(feature = "control")]
mod edges;
#[cfg(feature = "transfers")]
mod host_call;
mod recorder;
mod replay;
mod update;

#[cfg(feature = "transfers")]
pub use host_call::{CallCache, HostCall};
pub use recorder::{AllocatingQueue, Recorder};
pub use replay::Graph;
pub use update::{GraphUpdate, UpdateRefusal};
#[cfg(feature = "control")]
pub use {
    builder::{CaptureMode, GraphBuilder, Node},
    callback::attach_to_graph,
};
