//! Shaped buffers on the device.

#[macro_use]
mod argument;

#[cfg(feature = "control")]
mod access_window;

#[cfg(feature = "control")]
mod foreign;
#[cfg(feature = "storage")]
mod growable;
#[cfg(feature = "storage")]
pub(crate) mod layout;
#[cfg(feature = "storage")]
mod managed;

mod owned;
#[cfg(feature = "control")]
mod peer;
#[cfg(feature = "storage")]
mod pitched;
#[cfg(feature = "storage")]
mod placed;
#[cfg(feature = "storage")]
pub(crate) mod raster;
mod region;
mod shape;
mod temporaries;
#[cfg(feature = "transfers")]
mod transfers;
mod view;
mod windows;

#[cfg(feature = "control")]
pub use access_window::AccessWindow;
pub use owned::DeviceTensor;
pub(crate) use region::Region;
pub(crate) use temporaries::Temporaries;
pub use view::{TensorView, TensorViewMut};
pub use windows::{Tail, Windows, unfold_windows};
#[cfg(feature = "storage")]
pub use {
    growable::GrowableTensor,
    managed::{Advice, ManagedTensor, Placement, Processor},
    pitched::{Fill, PitchedBuffer},
    raster::{Raster, RasterMut, copy_part},
};
