//! Where work is enqueued: streams, their events and their host callbacks.

#[cfg(feature = "control")]
pub(crate) mod callback;
#[cfg(feature = "control")]
mod event;
mod queue;
pub(crate) mod time;

#[cfg(all(unix, feature = "interop"))]
pub(crate) use event::stream_of;
pub use queue::{DirectQueue, Queue};
pub(crate) use queue::{Enqueue, Target};
#[cfg(feature = "control")]
pub use {callback::Callback, event::SharedEvent};
