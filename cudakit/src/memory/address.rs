//! A typed `CUdeviceptr`.

use std::{fmt, marker::PhantomData};

use cudarc::driver::{DeviceRepr, ValidAsZeroBits};

use crate::types::{AnyBits, ArgType, Type, Value};

/// A bare pointer to device memory: a pointer field of a generated struct, or memory that another
/// library or another context owns.
///
/// It borrows nothing and orders nothing. Whoever launches with it must keep the memory alive, and
/// order the launch with its other users. The exception is a launch that a
/// [`Recorder`](crate::Recorder) takes: its graph holds and orders each tensor that the arguments
/// have an address in.
///
/// ```no_run
/// # fn f(gpu: cudakit::Gpu, clear: cudakit::Kernel, pointer: u64) -> Result<(), cudakit::Error> {
/// use cudakit::{DeviceAddress, Launch};
///
/// // __global__ void clear(float* y, int n), on another library's 256 floats
/// let y = DeviceAddress::<f32>::new(pointer);
/// unsafe { clear.launch(&gpu, Launch::linear(256), (y, 256)) }?;
/// # Ok(()) }
/// ```
#[doc(alias = "CUdeviceptr")]
#[repr(transparent)]
pub struct DeviceAddress<T> {
    address: u64,
    element: PhantomData<fn() -> T>,
}

impl<T> DeviceAddress<T> {
    /// The null pointer.
    pub const NULL: Self = Self::new(0);

    /// Wraps a `CUdeviceptr`.
    pub const fn new(address: u64) -> Self {
        Self {
            address,
            element: PhantomData,
        }
    }

    /// The `CUdeviceptr`.
    pub const fn get(self) -> u64 {
        self.address
    }
}

// SAFETY: it is one integer, as a pointer is on the device.
unsafe impl<T: 'static> Value for DeviceAddress<T> {
    fn as_argument() -> ArgType {
        ArgType::Exclusive(Type::of::<T>())
    }
}

// SAFETY: the device sees the same integer.
unsafe impl<T> DeviceRepr for DeviceAddress<T> {}

// SAFETY: zero is the null pointer.
unsafe impl<T> ValidAsZeroBits for DeviceAddress<T> {}

// SAFETY: it is a number, and only unsafe code can have a kernel follow it.
unsafe impl<T: 'static> AnyBits for DeviceAddress<T> {}

// Derives would ask the same of `T`.
impl<T> Clone for DeviceAddress<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DeviceAddress<T> {}

impl<T> Default for DeviceAddress<T> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<T> PartialEq for DeviceAddress<T> {
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address
    }
}

impl<T> Eq for DeviceAddress<T> {}

impl<T> fmt::Debug for DeviceAddress<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceAddress({:#x})", self.address)
    }
}
