//! Host memory that the device copies at the speed of the link.

use std::{any::Any, cell::Cell, marker::PhantomData, mem, mem::MaybeUninit, slice, sync::Arc};

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaContext;

use crate::{
    device::{Gpu, PinnedBlock},
    driver::{callback, reclaim, register::*},
    error::Error,
    size::{at_most, byte_count, check_len},
    types::Element,
    util::{debug_fields, unwind_safe},
};

/// A vector of fixed capacity in pinned host memory. Feature: `transfers`.
///
/// A tensor copies it directly: `upload_pinned` and `download_pinned` borrow it, and `upload_async`
/// and `download_async` take it by value. Its memory is from the context's
/// [`Pools`](crate::Pools), or is a vector of your own that was [registered](Self::register).
///
/// ```no_run
/// # let gpu = cudakit::Gpu::open(0)?;
/// let mut batch = cudakit::PinnedBuffer::with_capacity(&gpu, 1 << 20)?;
/// batch.extend_from_slice(&[1.0_f32, 2.0])?;
/// batch.as_cells()[0].set(3.0);
/// assert_eq!(batch.to_vec(), [3.0, 2.0]);
/// # Ok::<(), cudakit::Error>(())
/// ```
///
/// # Why it is not a slice
/// cudarc's safe copies take any slice to be pageable, and return without waiting. On pinned memory
/// the device would go on after the borrow had ended, so [lending a slice](Self::as_slice) is
/// `unsafe`. Nor is it cudarc's `HostSlice`, whose wait is skipped after any earlier error.
///
/// ```compile_fail,E0608
/// # fn f(gpu: cudakit::Gpu, x: cudakit::DeviceTensor<u8>, mut batch: cudakit::PinnedBuffer<u8>) {
/// gpu.stream().memcpy_dtoh(&x, &mut batch[..4]);
/// # }
/// ```
#[doc(alias("cudaMallocHost", "cuMemHostAlloc", "cudaHostRegister"))]
pub struct PinnedBuffer<T> {
    backing: Backing,
    len: usize,
    capacity: usize,
    element: PhantomData<Vec<T>>,
}

/// The memory of a buffer. It has no element type, so that it can be freed later than the buffer.
enum Backing {
    Pooled(PinnedBlock),
    Registered(Registration),
}

impl<T: Element> PinnedBuffer<T> {
    /// An empty buffer with room for `capacity` elements. A block that the pool has is not touched.
    ///
    /// # Errors
    /// It is too large, or [`Error::OutOfPinnedMemory`].
    pub fn with_capacity(gpu: &Gpu, capacity: usize) -> Result<Self, Error> {
        const { assert!(align_of::<T>() <= 256, "memory is aligned to 256 bytes") };
        let current = gpu.enter()?;
        let block = PinnedBlock::new(&current, &gpu.pools, byte_count::<T>(capacity)?)?;
        Ok(Self {
            backing: Backing::Pooled(block),
            len: 0,
            capacity,
            element: PhantomData,
        })
    }

    /// A buffer of `len` zeros.
    ///
    /// # Errors
    /// As for [`with_capacity`](Self::with_capacity).
    pub fn zeros(gpu: &Gpu, len: usize) -> Result<Self, Error> {
        let mut buffer = Self::with_capacity(gpu, len)?;
        // SAFETY: there is room for as many elements, and zero is a valid one.
        unsafe {
            buffer.start().write_bytes(0, len);
            buffer.set_len(len);
        }
        Ok(buffer)
    }

    /// A buffer that holds `values`.
    ///
    /// # Errors
    /// As for [`with_capacity`](Self::with_capacity).
    pub fn from_slice(gpu: &Gpu, values: &[T]) -> Result<Self, Error> {
        let mut buffer = Self::with_capacity(gpu, values.len())?;
        buffer.extend_from_slice(values)?;
        Ok(buffer)
    }

    /// Takes the elements out of `values`, which is left empty, and pins them where they are.
    ///
    /// Pinning takes about as long as a few copies, so it pays for memory that is copied often.
    ///
    /// # Errors
    /// The driver refuses. `values` is left as it was.
    pub fn register(gpu: &Gpu, values: &mut Vec<T>) -> Result<Self, Error> {
        Ok(Self {
            len: values.len(),
            capacity: values.len(),
            backing: Backing::Registered(Registration::new(gpu, values)?),
            element: PhantomData,
        })
    }

    /// Its elements in ordinary memory. A registered vector comes back without a copy, except in a
    /// host callback, where it cannot be unpinned.
    pub fn into_vec(self) -> Vec<T> {
        match self.backing {
            Backing::Registered(registration) if !callback::is_running() => {
                let mut values = registration.into_vec();
                values.truncate(self.len);
                values
            }
            _ => self.to_vec(),
        }
    }

    /// A copy of its elements in ordinary memory.
    pub fn to_vec(&self) -> Vec<T> {
        // SAFETY: only the host reads the slice.
        unsafe { self.as_slice() }.to_vec()
    }

    /// Copies its elements into `values`.
    ///
    /// # Errors
    /// [`Error::Length`], if `values` has another length.
    pub fn copy_to_slice(&self, values: &mut [T]) -> Result<(), Error> {
        check_len("the host's slice", self.len, values.len())?;
        // SAFETY: only the host reads the slice.
        values.copy_from_slice(unsafe { self.as_slice() });
        Ok(())
    }

    /// Its elements, to get and set where they are.
    pub fn as_cells(&mut self) -> &[Cell<T>] {
        // SAFETY: a cell lends no reference to its value, and cudarc copies no cells.
        Cell::from_mut(unsafe { self.as_mut_slice() }).as_slice_of_cells()
    }

    /// Makes it empty.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Appends `values`.
    ///
    /// # Errors
    /// [`Error::TooLarge`], if they do not fit its capacity.
    pub fn extend_from_slice(&mut self, values: &[T]) -> Result<(), Error> {
        let len = self.check_room(self.len.saturating_add(values.len()))?;
        // SAFETY: there is room, and `values` cannot be part of a buffer that is borrowed mutably.
        unsafe {
            let end = self.start().add(self.len);
            end.copy_from_nonoverlapping(values.as_ptr(), values.len());
            self.set_len(len);
        }
        Ok(())
    }
}

impl<T> PinnedBuffer<T> {
    /// The number of its elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no element.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The most elements that it can hold.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Its elements, where they are.
    ///
    /// # Safety
    /// A copy of the slice that the device makes must be over before the borrow ends. cudakit's
    /// copies are, and cudarc's are not.
    pub unsafe fn as_slice(&self) -> &[T] {
        // SAFETY: the memory is ours, idle and aligned, and starts with as many valid elements.
        unsafe { slice::from_raw_parts(self.start(), self.len) }
    }

    /// As [`as_slice`](Self::as_slice), for writing.
    ///
    /// # Safety
    /// A copy to or from the slice that the device makes must be over before the host next touches
    /// it, and before the borrow ends. cudakit's copies are, and cudarc's are not.
    pub unsafe fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: the memory is ours, idle and aligned, and starts with as many valid elements.
        unsafe { slice::from_raw_parts_mut(self.start(), self.len) }
    }

    /// Makes it empty, and has `fill` write the bytes of `len` elements, which it then holds.
    ///
    /// # Safety
    /// `fill` must write valid elements if it succeeds, and leave the device done with them.
    pub(crate) unsafe fn refill(
        &mut self,
        len: usize,
        fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let bytes = self.check_room(len)? * size_of::<T>();
        self.len = 0;
        // SAFETY: the memory is ours and idle, and has room for as many bytes.
        fill(unsafe { slice::from_raw_parts_mut(self.start().cast(), bytes) })?;
        self.len = len;
        Ok(())
    }

    pub(crate) fn check_room(&self, len: usize) -> Result<usize, Error> {
        at_most("the length of a pinned buffer", len, self.capacity)
    }

    pub(super) fn start(&self) -> *mut T {
        match &self.backing {
            Backing::Pooled(block) => block.memory().cast(),
            Backing::Registered(registration) => registration.address as *mut T,
        }
    }

    /// What keeps its memory allocated and pinned.
    pub(super) fn into_memory(self) -> Box<dyn Send> {
        Box::new(self.backing)
    }

    /// # Safety
    /// `len` must be within the capacity, and as many elements valid when they are next read.
    pub(super) unsafe fn set_len(&mut self, len: usize) {
        self.len = len;
    }
}

debug_fields!(PinnedBuffer<T>, |it| len: it.len, capacity: it.capacity);

/// A vector of the caller's, pinned until this is dropped.
struct Registration {
    address: usize,
    /// An empty vector has no bytes to pin.
    is_pinned: bool,
    vector: Box<dyn Any + Send + Sync>,
    context: Arc<CudaContext>,
}

unwind_safe!(Registration);

impl Registration {
    /// Takes the elements out of `values`, unless it fails.
    fn new<T: Element>(gpu: &Gpu, values: &mut Vec<T>) -> Result<Self, DriverError> {
        let (bytes, memory) = (size_of_val(&values[..]), values.as_mut_ptr().cast::<u8>());
        if bytes != 0 {
            let _current = gpu.enter()?;
            // SAFETY: we keep the vector, which never grows, until it is unpinned.
            unsafe { cuMemHostRegister_v2(memory, bytes, CU_MEMHOSTREGISTER_PORTABLE) }?;
        }
        Ok(Self {
            address: memory as usize,
            is_pinned: bytes != 0,
            vector: Box::new(mem::take(values)),
            context: Arc::clone(gpu.context()),
        })
    }

    /// Unpins the vector and gives it back. This thread must not be running a callback.
    fn into_vec<T: Element>(mut self) -> Vec<T> {
        let vector = self.vector.downcast_mut().map(mem::take);
        vector.expect("a buffer keeps its element type")
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if !self.is_pinned {
            return callback::keep_alive(&self.context);
        }
        let (address, vector) = (self.address, mem::replace(&mut self.vector, Box::new(())));
        reclaim::release(&self.context, move |_| {
            // SAFETY: we registered it, and a transfer keeps its buffer until the device is done.
            let _ = unsafe { cuMemHostUnregister(address as *mut u8) };
            drop(vector);
        });
    }
}
