//! Tensors over memory that another library owns.

use std::{marker::PhantomData, sync::Arc};

use super::{DeviceTensor, shape::Shape};
use crate::{
    device::Gpu,
    error::Error,
    memory::{Allocation, Backing, DeviceAddress},
    size::byte_count,
    types::Element,
};

impl<T: Element> DeviceTensor<T> {
    /// A tensor over memory that another library owns. `owner` is dropped after the tensor's last
    /// use, for which the host waits. Its first use follows the work that is on the stream of
    /// `gpu`. Feature: `control`.
    ///
    /// # Errors
    /// The shape is too large, or the address is not aligned for `T`.
    ///
    /// # Safety
    /// Until `owner` is dropped, the context of `gpu` must be able to read and write the elements,
    /// which must be valid. Graphs and textures that hold the tensor put that off. Any other use of
    /// the memory must be ordered with the tensor's.
    pub unsafe fn from_raw(
        gpu: &Gpu,
        address: DeviceAddress<T>,
        shape: impl AsRef<[usize]>,
        owner: impl std::any::Any + Send + Sync,
    ) -> Result<Self, Error> {
        let backing = Backing::new(owner);
        // SAFETY: the caller meets the callee's conditions, which are this function's.
        let allocation = unsafe { Allocation::adopt(gpu, address.get(), backing) }?;
        // SAFETY: the caller vouches for the elements.
        unsafe { Self::over(allocation, shape.as_ref()) }
    }

    /// # Safety
    /// `allocation` must begin with as many elements, which are valid by the time they are read.
    pub(crate) unsafe fn over(allocation: Arc<Allocation>, shape: &[usize]) -> Result<Self, Error> {
        let (shape, align) = (Shape::new(shape)?, align_of::<T>());
        allocation.list(byte_count::<T>(shape.len())?);
        if !allocation.address.is_multiple_of(align as u64) {
            let reason = format!("it is not aligned to the {align} bytes of an element");
            return Err(Error::invalid("the address", reason));
        }
        Ok(Self {
            allocation,
            shape,
            _lease: None,
            element: PhantomData,
        })
    }
}
