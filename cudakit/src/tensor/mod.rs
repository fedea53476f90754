//! Shaped buffers on the device.

mod argument;
mod methods;
mod owned;
mod region;
mod shape;
#[cfg(feature = "transfers")]
mod transfers;
mod view;
mod windows;

pub use owned::DeviceTensor;
pub(crate) use region::Region;
pub use view::{TensorView, TensorViewMut};
pub use windows::{Tail, Windows, unfold_windows};
