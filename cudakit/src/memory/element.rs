//! What buffers hold.

use cudarc::driver::{DeviceRepr, ValidAsZeroBits};

/// A type that a tensor or a pinned buffer can hold: a number, a type of [`types`](crate::types), a generated struct,
/// or any other plain data that has cudarc's two marker traits.
pub trait Element: DeviceRepr + ValidAsZeroBits + Copy + Send + Sync + 'static {}

impl<T: DeviceRepr + ValidAsZeroBits + Copy + Send + Sync + 'static> Element for T {}
