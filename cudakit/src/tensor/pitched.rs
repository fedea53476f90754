//! Rows that are padded so that each starts aligned.

use std::{fmt, marker::PhantomData, ops::Range};

use cudarc::driver::CudaStream;

use super::{
    DeviceTensor, Raster, Region,
    layout::Layout,
    raster::{RasterRef, Shaped, Storage, Writable, host_methods},
    region::Use,
};
use crate::{
    device::Gpu,
    driver::pitched::*,
    error::{Error, LaunchResult},
    launch::arg::{Arg, Pointer, Ptr, PtrMut, pointer_argument, sealed},
    memory::{Access, DeviceAddress, allocate_linear},
    stream::{DirectQueue, Queue, Target},
    types::{ArgType, Bf16, Element, F16, Pointee},
};

/// An image or a volume whose rows start [`pitch`](Self::pitch) bytes apart. Feature: `storage`.
///
/// A launcher takes `&buffer` or `&mut buffer` for a pointer to its first row, and the kernel needs
/// the pitch too. Its uses are ordered, and graphs hold it, as with a tensor.
///
/// ```no_run
/// use cudakit::{Gpu, storage::PitchedBuffer};
///
/// let gpu = Gpu::open(0)?;
/// let mut image = PitchedBuffer::<u16>::zeros(&gpu, [3, 5])?;
/// image.fill(&gpu, [1..2, 1..4], 7)?;
/// assert_eq!(image.part_to_vec(&gpu, [1..2, 0..5])?, [0, 7, 7, 7, 0]);
/// # Ok::<(), cudakit::Error>(())
/// ```
#[doc(alias = "cudaMallocPitch")]
pub struct PitchedBuffer<T> {
    bytes: DeviceTensor<u8>,
    layout: Layout,
    pitch: usize,
    element: PhantomData<T>,
}

impl<T: Element> PitchedBuffer<T> {
    /// Zeros, in a shape of up to three axes.
    ///
    /// # Errors
    /// The shape is empty or too large, or [`Error::OutOfMemory`].
    pub fn zeros(gpu: &Gpu, shape: impl AsRef<[usize]>) -> Result<Self, Error> {
        const { assert!(align_of::<T>() <= 16, "rows are aligned for 16 bytes") };
        let layout = Layout::occupied::<T>(shape.as_ref())?;
        let [depth, height, width] = layout.axes;
        let (row, rows, mut pitch) = (width * size_of::<T>(), depth * height, 0);
        // The padding must not overflow either.
        DeviceTensor::<u8>::bytes_for(&[rows, row.next_multiple_of(4096)])?;
        // SAFETY: the call writes an address and a size, and the tensor waits for its uses.
        let memory = unsafe {
            allocate_linear(gpu, row * rows, |address| {
                cuMemAllocPitch_v2(address, &mut pitch, row, rows, 16)
            })
        }?;
        let address = DeviceAddress::new(memory.get());
        // SAFETY: the memory has so many rows, and is filled before anyone can read it.
        let mut bytes = unsafe { DeviceTensor::from_raw(gpu, address, [rows, pitch], memory) }?;
        bytes.zero(gpu)?;
        Ok(Self {
            bytes,
            layout,
            pitch,
            element: PhantomData,
        })
    }

    /// The bytes from the start of one row to that of the next. Planes follow with no more padding.
    pub fn pitch(&self) -> usize {
        self.pitch
    }

    /// The address of its first row. Launches through the address are not ordered with its other
    /// uses, unless a [`Recorder`](crate::Recorder) takes them, whose graph then holds and orders
    /// it.
    pub fn address(&self) -> DeviceAddress<T> {
        DeviceAddress::new(self.bytes.address().get())
    }

    host_methods!();

    /// Enqueues filling it with zeros.
    ///
    /// # Errors
    /// `queue` is of another context, or the driver refuses.
    pub fn zero(&mut self, queue: &impl Queue) -> Result<(), Error> {
        self.bytes.zero(queue)
    }

    /// Enqueues setting each element of the box that has a range of each axis.
    ///
    /// # Errors
    /// The box does not lie within it, `queue` is of another context, or the driver refuses.
    pub fn fill(
        &mut self,
        queue: &impl Queue,
        part: impl AsRef<[Range<usize>]>,
        value: T,
    ) -> Result<(), Error>
    where
        T: Fill,
    {
        let part = self.layout.part(part.as_ref())?;
        let ([z, y, x], [depth, rows, width]) = (part.origin, part.extent);
        let (region, pitch, bits) = (self.region(), self.pitch, value.bits());
        region.ordered(queue.target(), Access::Write, |_, stream| {
            let stream = stream.cu_stream().addr();
            for plane in (z..z + depth).filter(|_| part.len() != 0) {
                let offset = (plane * self.layout.axes[1] + y) * pitch + x * size_of::<T>();
                let to = region.address + offset as u64;
                // SAFETY: these rows lie within the buffer, and get values of its element's size.
                unsafe {
                    match size_of::<T>() {
                        1 => cuMemsetD2D8Async(to, pitch, bits as u8, width, rows, stream),
                        2 => cuMemsetD2D16Async(to, pitch, bits as u16, width, rows, stream),
                        _ => cuMemsetD2D32Async(to, pitch, bits, width, rows, stream),
                    }
                }?;
            }
            Ok(())
        })
    }
}

/// A number that the driver can fill memory with: one of up to 32 bits. Only cudakit implements
/// this trait. Feature: `storage`.
pub trait Fill: Element + Bits {}

/// The private methods of [`Fill`], which also seal it.
pub trait Bits {
    fn bits(self) -> u32;
}

macro_rules! fills {
    ($($type:ty: $word:ty),*) => {$(
        impl Fill for $type {}
        impl Bits for $type {
            fn bits(self) -> u32 {
                // SAFETY: it has the word's size, and no padding.
                u32::from(unsafe { std::mem::transmute_copy::<Self, $word>(&self) })
            }
        }
    )*};
}
fills!(u8: u8, i8: u8, u16: u16, i16: u16, F16: u16, Bf16: u16, u32: u32, i32: u32, f32: u32);
#[cfg(feature = "f16")]
fills!(half::f16: u16, half::bf16: u16);

impl<T> Shaped<T> for PitchedBuffer<T> {
    fn place(&self) -> Result<RasterRef<'_>, Error> {
        Ok(RasterRef {
            region: self.region(),
            storage: Storage::Rows(self.pitch),
            layout: self.layout,
        })
    }
}
impl<T> Raster<T> for PitchedBuffer<T> {}
impl<T> Writable<T> for PitchedBuffer<T> {}

impl<T> fmt::Debug for PitchedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shape, pitch) = (self.layout.shape(), self.pitch);
        write!(f, "PitchedBuffer({shape:?} with pitch {pitch})")
    }
}

impl<T> PitchedBuffer<T> {
    fn region(&self) -> Region<'_> {
        self.bytes.region()
    }
}
pointer!(Read as [Ptr]: &PitchedBuffer<E>);
pointer!(Write as [Ptr, PtrMut]: &mut PitchedBuffer<E>);
