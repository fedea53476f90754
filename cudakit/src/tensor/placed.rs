//! Tensors in a pool or a mapping that the application made.

use std::sync::Arc;

use super::{DeviceTensor, shape::Shape};
use crate::{
    driver::pool::free_in_order,
    error::Error,
    memory::{Allocation, Backing, Mapping, MemoryPool},
    size::{at_most, byte_count},
    types::Element,
};

impl<T: Element> DeviceTensor<T> {
    /// The size of a tensor of this shape.
    pub(crate) fn bytes_for(shape: &[usize]) -> Result<usize, Error> {
        byte_count::<T>(Shape::new(shape)?.len())
    }
}

impl MemoryPool {
    /// A tensor of zeros.
    ///
    /// # Errors
    /// The shape is too large, or [`Error::OutOfMemory`].
    pub fn zeros<T: Element>(&self, shape: impl AsRef<[usize]>) -> Result<DeviceTensor<T>, Error> {
        // SAFETY: it is filled before anyone can read it.
        let mut tensor = unsafe { self.uninit(shape) }?;
        tensor.zero(&self.gpu)?;
        Ok(tensor)
    }

    /// A tensor that holds whatever its memory held before.
    ///
    /// # Errors
    /// As for [`zeros`](Self::zeros).
    ///
    /// # Safety
    /// Each element must be written before it is read.
    pub unsafe fn uninit<T: Element>(
        &self,
        shape: impl AsRef<[usize]>,
    ) -> Result<DeviceTensor<T>, Error> {
        let shape = shape.as_ref();
        let bytes = DeviceTensor::<T>::bytes_for(shape)?.max(1);
        let (current, stream) = (self.gpu.enter()?, self.gpu.stream());
        let attempt = || self.raw.allocate(&current, stream, bytes);
        let address = self.gpu.pools().with_room(bytes, attempt)?;
        // SAFETY: the memory is new and as large as the shape, and the caller fills it.
        unsafe { self.adopt(address, shape) }
    }

    /// # Safety
    /// `address` must be an allocation of this pool that no one else frees, with room for the shape
    /// and valid elements by the time they are read.
    pub(crate) unsafe fn adopt<T: Element>(
        &self,
        address: u64,
        shape: &[usize],
    ) -> Result<DeviceTensor<T>, Error> {
        let backing = Backing::in_order(Arc::clone(&self.raw), move |current, last| {
            // SAFETY: the allocation is ours, and a backing is released after every use.
            let _ = unsafe { free_in_order(current, last, address) };
        });
        // SAFETY: the caller vouches for the memory.
        unsafe { DeviceTensor::over(Allocation::adopt(&self.gpu, address, backing)?, shape) }
    }
}

impl Mapping {
    /// A tensor at its start, which unmaps it after its last use. For one over several mappings,
    /// give them to [`DeviceTensor::from_raw`] as the owner.
    ///
    /// # Errors
    /// The shape does not fit in it.
    ///
    /// # Safety
    /// The range's device must still be allowed to read and write it, and it must not be of a
    /// multicast group. Each element must be valid when it is read, and uses of the same memory
    /// through other mappings must be ordered with the tensor's.
    pub unsafe fn into_tensor<T: Element>(
        self,
        shape: impl AsRef<[usize]>,
    ) -> Result<DeviceTensor<T>, Error> {
        let shape = shape.as_ref();
        let bytes = DeviceTensor::<T>::bytes_for(shape)?;
        at_most("the tensor's size in bytes", bytes, self.bytes())?;
        let gpu = self.gpu().clone();
        // SAFETY: the tensor lies within the mapping, and the caller vouches for its content.
        unsafe { DeviceTensor::from_raw(&gpu, self.address(), shape, self) }
    }
}
