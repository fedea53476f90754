//! Memory that the host and the device both address, and that the driver moves between them.

use std::{
    cell::Cell,
    ffi::c_int,
    ops::Deref,
    ptr, slice,
    sync::atomic::{Ordering, fence},
};

use cudakit_core::probe::DriverError;

use super::{DeviceTensor, TensorViewMut};
use crate::{
    device::{Device, Gpu},
    driver::managed::*,
    error::Error,
    launch::arg::Buffer,
    memory::{DeviceAddress, allocate_linear},
    stream::Enqueue,
    types::{Capability, Element},
};

/// The host, or a device. Feature: `storage`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Processor {
    /// The host.
    Host,
    /// One device.
    Device(Device),
}

/// `CU_DEVICE_CPU`.
const HOST: c_int = -1;

impl Processor {
    fn number(self) -> c_int {
        match self {
            Self::Host => HOST,
            Self::Device(device) => device.cu_device(),
        }
    }

    fn numbered(number: c_int) -> Result<Option<Self>, DriverError> {
        Ok(match usize::try_from(number) {
            Ok(ordinal) => Some(Self::Device(Device::get(ordinal)?)),
            Err(_) => (number == HOST).then_some(Self::Host),
        })
    }
}

/// How memory is going to be used. It changes where pages live, and never what they hold.
/// Feature: `storage`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Advice {
    /// Lets each reader have a copy of its own, which makes writes slow.
    SetReadMostly,
    /// Removes the read-mostly advice from the range.
    UnsetReadMostly,
    /// Says where the pages should stay.
    SetPreferred(Processor),
    /// Removes the range's preferred location.
    UnsetPreferred,
    /// Has a processor keep them mapped wherever they are, and so not fault.
    SetAccessedBy(Processor),
    /// Stops keeping the pages mapped for this processor.
    UnsetAccessedBy(Processor),
}

/// The hints that hold for all of a buffer. Feature: `storage`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// See [`Advice::SetReadMostly`].
    pub read_mostly: bool,
    /// See [`Advice::SetPreferred`].
    pub preferred: Option<Processor>,
    /// Where the last [`Gpu::prefetch`] was asked to go.
    pub last_prefetch: Option<Processor>,
}

/// A tensor that the host can also read and write in place. Feature: `storage`.
///
/// It dereferences to a [`DeviceTensor`] for reading, and [`view_mut`](Self::view_mut) is for
/// writing. Unlike cudarc's `UnifiedSlice`, which does so only while the context has several
/// streams, it always waits for the device before the host gets at the elements.
///
/// ```no_run
/// use cudakit::storage::{Advice, ManagedTensor, Processor};
///
/// let gpu = cudakit::Gpu::open(0)?;
/// let mut x = ManagedTensor::<f32>::zeros(&gpu, [1 << 20])?;
/// x.as_cells()?[0].set(1.0);
/// gpu.advise(x.view(), Advice::SetReadMostly)?;
/// gpu.prefetch(x.view(), Processor::Device(gpu.device()))?;
/// # Ok::<(), cudakit::Error>(())
/// ```
#[doc(alias("cudaMallocManaged", "unified"))]
#[derive(Debug)]
pub struct ManagedTensor<T>(DeviceTensor<T>);

impl<T: Element> ManagedTensor<T> {
    /// A tensor of zeros.
    ///
    /// It needs [`Capability::ManagedPaging`]. Without that the host may touch no managed memory
    /// while any kernel runs, which nothing can check.
    ///
    /// # Errors
    /// [`Error::Unsupported`], the shape is too large, or [`Error::OutOfMemory`].
    pub fn zeros(gpu: &Gpu, shape: impl AsRef<[usize]>) -> Result<Self, Error> {
        let shape = shape.as_ref();
        gpu.require(Capability::ManagedMemory)?;
        gpu.require(Capability::ManagedPaging)?;
        let bytes = DeviceTensor::<T>::bytes_for(shape)?.max(1);
        // SAFETY: the call writes one address, and the tensor waits for its uses.
        let memory = unsafe {
            allocate_linear(gpu, bytes, |it| {
                cuMemAllocManaged(it, bytes, CU_MEM_ATTACH_GLOBAL)
            })
        }?;
        let address = DeviceAddress::new(memory.get());
        // SAFETY: the memory has room for the shape, and is filled before anyone can read it.
        let mut tensor = unsafe { DeviceTensor::from_raw(gpu, address, shape, memory) }?;
        tensor.zero(gpu)?;
        Ok(Self(tensor))
    }

    /// Borrows all of it for the device to write.
    pub fn view_mut(&mut self) -> TensorViewMut<'_, T> {
        self.0.view_mut()
    }

    /// Its elements, to get and set where they are, once the device's uses so far are done.
    ///
    /// A graph that has only the tensor's address, as in a struct, does not prevent this. Whoever
    /// recorded that `unsafe` launch must not replay it while the host has the elements.
    ///
    /// # Errors
    /// One of those uses failed, or a graph, a texture or a transfer holds it, and so could use it
    /// meanwhile.
    pub fn as_cells(&mut self) -> Result<&[Cell<T>], Error> {
        // SAFETY: a cell lends no reference to its value, and cudarc copies no cells.
        Ok(Cell::from_mut(unsafe { self.as_mut_slice() }?).as_slice_of_cells())
    }

    /// Its elements as a slice, once the device's uses so far are done. It is unsafe because
    /// cudarc's safe copies take any slice for ordinary memory, and return while the device is
    /// still at managed memory:
    ///
    /// ```compile_fail,E0133
    /// # fn f(gpu: cudakit::Gpu, x: cudakit::storage::ManagedTensor<f32>) {
    /// let copy = gpu.stream().clone_htod(x.as_slice().unwrap());
    /// drop(x);
    /// # }
    /// ```
    ///
    /// # Errors
    /// As for [`as_cells`](Self::as_cells).
    ///
    /// # Safety
    /// A copy of the slice that the device makes must be over before the borrow ends. cudakit's
    /// copies are, and cudarc's are not.
    pub unsafe fn as_slice(&self) -> Result<&[T], Error> {
        // SAFETY: it is idle, and only an exclusive borrow can start a write.
        Ok(unsafe { slice::from_raw_parts(self.idle()?, self.len()) })
    }

    /// As [`as_slice`](Self::as_slice), for writing.
    ///
    /// # Errors
    /// As for [`as_cells`](Self::as_cells).
    ///
    /// # Safety
    /// A copy to or from the slice that the device makes must be over before the host next touches
    /// it, and before the borrow ends. cudakit's copies are, and cudarc's are not.
    pub unsafe fn as_mut_slice(&mut self) -> Result<&mut [T], Error> {
        // SAFETY: it is idle, and nothing can start a use while it is borrowed exclusively.
        Ok(unsafe { slice::from_raw_parts_mut(self.idle()?, self.len()) })
    }

    /// Its first element, once nothing else can reach it but through a bare address.
    fn idle(&self) -> Result<*mut T, Error> {
        let region = self.0.region();
        if region.allocation.is_borrowed_elsewhere() {
            let reason = "a graph, texture or transfer holds it; drop that, or use `to_vec`";
            return Err(Error::invalid("the host's access to the tensor", reason));
        }
        // The last other holder may have used it just before it let go.
        fence(Ordering::Acquire);
        region.allocation.order.wait_on_host()?;
        Ok(ptr::with_exposed_provenance_mut(region.address as usize))
    }
}

impl<T> Deref for ManagedTensor<T> {
    type Target = DeviceTensor<T>;

    fn deref(&self) -> &DeviceTensor<T> {
        &self.0
    }
}

impl Gpu {
    /// Enqueues moving the pages of `buffer`, a view of managed memory. Feature: `storage`.
    ///
    /// # Errors
    /// [`Error::Unsupported`], or the driver refuses, as it does memory that is not managed.
    #[doc(alias = "cudaMemPrefetchAsync")]
    pub fn prefetch<T>(&self, buffer: impl Buffer<T>, to: Processor) -> Result<(), Error> {
        let stream = self.stream().cu_stream().addr();
        with_range(self, buffer, |address, bytes| {
            // SAFETY: the range is live, and moving it leaves its content as it is.
            unsafe { cuMemPrefetchAsync(address, bytes, to.number(), stream) }
        })?;
        Ok(())
    }

    /// Gives advice on the pages of `buffer`, a view of managed memory, at once.
    /// Feature: `storage`.
    ///
    /// # Errors
    /// As for [`prefetch`](Self::prefetch).
    #[doc(alias = "cudaMemAdvise")]
    pub fn advise<T>(&self, buffer: impl Buffer<T>, advice: Advice) -> Result<(), Error> {
        let (advice, whom) = match advice {
            Advice::SetReadMostly => (CU_MEM_ADVISE_SET_READ_MOSTLY, HOST),
            Advice::UnsetReadMostly => (CU_MEM_ADVISE_UNSET_READ_MOSTLY, HOST),
            Advice::SetPreferred(it) => (CU_MEM_ADVISE_SET_PREFERRED_LOCATION, it.number()),
            Advice::UnsetPreferred => (CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, HOST),
            Advice::SetAccessedBy(it) => (CU_MEM_ADVISE_SET_ACCESSED_BY, it.number()),
            Advice::UnsetAccessedBy(it) => (CU_MEM_ADVISE_UNSET_ACCESSED_BY, it.number()),
        };
        with_range(self, buffer, |address, bytes| {
            // SAFETY: the range is live, and advice leaves its content as it is.
            unsafe { cuMemAdvise(address, bytes, advice, whom) }
        })?;
        Ok(())
    }

    /// The hints that hold for all of `buffer`, a view of managed memory. Feature: `storage`.
    ///
    /// # Errors
    /// It is empty, or as for [`prefetch`](Self::prefetch).
    pub fn placement<T>(&self, buffer: impl Buffer<T>) -> Result<Placement, Error> {
        let found = with_range(self, buffer, |address, bytes| {
            let get = |attribute| {
                let mut value = 0;
                // SAFETY: each of these attributes is one integer.
                unsafe { cuMemRangeGetAttribute(&mut value, 4, attribute, address, bytes) }?;
                Ok::<_, DriverError>(value)
            };
            let processor = |attribute| Processor::numbered(get(attribute)?);
            Ok(Placement {
                read_mostly: get(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY)? != 0,
                preferred: processor(CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION)?,
                last_prefetch: processor(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION)?,
            })
        })?;
        found.ok_or_else(|| Error::invalid("the buffer", "it is empty, and so has no pages"))
    }
}

/// Calls `work` with the address and size of `buffer`, ordered with its other uses, unless it is
/// empty.
fn with_range<T, R>(
    gpu: &Gpu,
    mut buffer: impl Buffer<T>,
    work: impl FnOnce(u64, usize) -> Result<R, DriverError>,
) -> Result<Option<R>, Error> {
    gpu.require(Capability::ManagedPaging)?;
    let (_current, bytes) = (gpu.enter()?, buffer.elements() * size_of::<T>());
    gpu.target().lend(&mut buffer, |address| {
        Ok((bytes != 0).then(|| work(address, bytes)).transpose()?)
    })
}
