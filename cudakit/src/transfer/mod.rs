//! Moving bytes between the host and the device.

mod host;
mod staged;
mod threads;
mod uncached;

#[cfg(any(feature = "storage", feature = "transfers"))]
pub(crate) use host::check_not_captured;
pub(crate) use host::{Host, bytes_of, bytes_of_mut, copy_host, copy_pinned};

#[cfg(feature = "transfers")]
mod guard;
#[cfg(feature = "transfers")]
pub(crate) mod packing;
#[cfg(feature = "transfers")]
mod pinned;
#[cfg(feature = "transfers")]
pub(crate) mod ranges;
#[cfg(feature = "transfers")]
mod scatter;

#[cfg(feature = "transfers")]
pub use {guard::Transfer, pinned::PinnedBuffer};
