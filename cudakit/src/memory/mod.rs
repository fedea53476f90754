//! Memory on the device and pinned on the host: where it comes from, and who is using it.

mod addresses;
mod allocation;
#[cfg(feature = "control")]
mod backing;
mod device;
mod element;
mod holds;
mod order;
mod pinned;
mod pools;

pub(crate) use addresses::pointed_to_by;
pub(crate) use allocation::Allocation;
#[cfg(feature = "control")]
pub(crate) use backing::Backing;
pub use element::Element;
pub(crate) use holds::{HeldBuffer, Holds};
pub(crate) use order::{Access, Lane, Order, is_per_thread};
pub(crate) use pinned::Lease;
pub use pools::Pools;
