//! A tensor that grows where it is.

use std::{
    fmt,
    ops::Deref,
    sync::{Arc, Mutex},
};

use super::{DeviceTensor, TensorViewMut};
use crate::{
    device::Gpu,
    error::Error,
    memory::{AddressRange, Allocation, Backing, Mapping, PhysicalMemory},
    size::{at_most, byte_count},
    types::Element,
    util::lock,
};

/// A tensor of one axis that grows without moving, so that graphs and addresses stay valid.
/// Feature: `storage`.
///
/// It takes addresses for its capacity at once, and memory only as it grows. It dereferences to a
/// [`DeviceTensor`] for reading, and [`view_mut`](Self::view_mut) is for writing.
///
/// ```no_run
/// use cudakit::{Gpu, storage::GrowableTensor};
///
/// let gpu = Gpu::open(0)?;
/// let mut cache = GrowableTensor::<f32>::with_capacity(&gpu, 1 << 32)?;
/// cache.grow_to(1024)?;
/// let address = cache.address();
/// cache.grow_to(1 << 24)?;
/// assert_eq!(cache.address(), address);
/// # Ok::<(), cudakit::Error>(())
/// ```
pub struct GrowableTensor<T> {
    tensor: DeviceTensor<T>,
    capacity: usize,
    /// The bytes at the start of the range that have memory.
    mapped: usize,
    /// The tensor's allocation shares these, so a graph that holds it holds them.
    mappings: Arc<Mutex<Vec<Mapping>>>,
    range: AddressRange,
    gpu: Gpu,
}

impl<T: Element> GrowableTensor<T> {
    /// An empty tensor that can grow to `capacity` elements.
    ///
    /// # Errors
    /// [`Error::Unsupported`], the capacity is zero or too large, or the driver refuses.
    pub fn with_capacity(gpu: &Gpu, capacity: usize) -> Result<Self, Error> {
        let range = AddressRange::reserve(gpu, byte_count::<T>(capacity)?)?;
        let mappings = Arc::<Mutex<Vec<Mapping>>>::default();
        let backing = Backing::new((Arc::clone(&mappings), range.clone()));
        let address = range.address::<T>().get();
        // SAFETY: the backing holds the range, and whatever is mapped in it.
        let allocation = unsafe { Allocation::adopt(gpu, address, backing) }?;
        allocation.list(range.bytes());
        // SAFETY: it has no element, and gains them only once they are mapped and filled.
        let tensor = unsafe { DeviceTensor::over(allocation, &[0]) }?;
        Ok(Self {
            tensor,
            capacity,
            mapped: 0,
            mappings,
            range,
            gpu: gpu.clone(),
        })
    }

    /// The most elements that it can have.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Adds zeros until it has `len` elements. It never shrinks.
    ///
    /// # Errors
    /// `len` is past the capacity, or [`Error::OutOfMemory`]. It keeps its length.
    pub fn grow_to(&mut self, len: usize) -> Result<(), Error> {
        let old = self.tensor.len();
        if at_most("the length", len, self.capacity)? <= old {
            return Ok(());
        }
        let bytes = len * size_of::<T>();
        if bytes > self.mapped {
            let memory = PhysicalMemory::new(&self.gpu, bytes - self.mapped)?;
            let mapping = self.range.map(self.mapped, &memory)?;
            lock(&self.mappings).push(mapping);
            self.mapped += memory.bytes();
        }
        let allocation = Arc::clone(self.tensor.region().allocation);
        // SAFETY: the elements are mapped, and the new ones are filled before anyone can read them.
        let mut grown = unsafe { DeviceTensor::over(allocation, &[len]) }?;
        grown.slice_mut(old..)?.zero(&self.gpu)?;
        self.tensor = grown;
        Ok(())
    }

    /// Borrows all of it for writing.
    pub fn view_mut(&mut self) -> TensorViewMut<'_, T> {
        self.tensor.view_mut()
    }
}

impl<T> Deref for GrowableTensor<T> {
    type Target = DeviceTensor<T>;

    fn deref(&self) -> &DeviceTensor<T> {
        &self.tensor
    }
}

impl<T> fmt::Debug for GrowableTensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GrowableTensor({:?} of {})", self.tensor, self.capacity)
    }
}
