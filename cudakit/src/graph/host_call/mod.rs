//! One call for a kernel on host data: upload, launch and read back, directly or as a graph.

mod operand;
mod recording;

use std::fmt;

use operand::{HostBuffer, Operand, Start};
pub use recording::CallCache;

use crate::{
    device::Gpu,
    error::Error,
    launch::{Kernel, Launch},
    size::byte_count,
    stream::Enqueue,
    transfer::{bytes_of, bytes_of_mut, ranges::byte_range},
    types::{ArgType, Element, Type, Value},
};

/// A kernel's launch on data that is all on the host. Feature: `transfers`.
///
/// Give it an argument for each of the kernel's parameters, in order. It puts the buffers in pooled
/// device memory, launches, and reads back what was asked for. The arguments are checked as for
/// [`Kernel::launch`].
///
/// ```no_run
/// # fn f(gpu: cudakit::Gpu, axpy: cudakit::Kernel) -> Result<(), cudakit::Error> {
/// use cudakit::Launch;
///
/// // __global__ void axpy(float a, const float* x, float* y, int n)
/// let (x, mut y) = ([1.0_f32, 2.0], [10.0_f32, 20.0]);
/// let call = axpy.call(Launch::linear(2));
/// unsafe { call.value(2.0_f32).input(&x).in_out(&mut y).value(2).run(&gpu) }?;
/// assert_eq!(y, [12.0, 24.0]);
/// # Ok(()) }
/// ```
#[must_use = "a call does nothing until it is run or replayed"]
pub struct HostCall<'a> {
    kernel: &'a Kernel,
    launch: Launch,
    /// Or the first thing that was wrong with one.
    operands: Result<Vec<Operand<'a>>, Error>,
}

impl Kernel {
    /// Starts a [`HostCall`] of this kernel. Feature: `transfers`.
    pub fn call(&self, launch: Launch) -> HostCall<'_> {
        HostCall {
            kernel: self,
            launch,
            operands: Ok(Vec::new()),
        }
    }
}

impl<'a> HostCall<'a> {
    /// An argument that is passed by value.
    pub fn value(self, value: impl Value) -> Self {
        self.with(|| Ok(Operand::Value(Box::new(value))))
    }

    /// A buffer that the kernel only reads.
    pub fn input<T: Element>(self, values: &'a [T]) -> Self {
        self.with(|| {
            Ok(Operand::Buffer(HostBuffer {
                given: ArgType::Shared(Type::of::<T>()),
                size: size_of_val(values),
                start: Start::Bytes(bytes_of(values)),
                ranges: Vec::new(),
                slices: Vec::new(),
            }))
        })
    }

    /// A buffer that starts as zeros, and is read back into `values`.
    pub fn output<T: Element>(self, values: &'a mut [T]) -> Self {
        self.written(values.len(), Start::Zeros, [(0, values)])
    }

    /// A buffer that starts as `values`, and is read back into them.
    pub fn in_out<T: Element>(self, values: &'a mut [T]) -> Self {
        self.written(values.len(), Start::InPlace, [(0, values)])
    }

    /// A buffer of `len` zeros, from which each slice of `reads` gets the elements from its index
    /// on. With none, it is scratch space.
    pub fn output_ranges<T: Element>(
        self,
        len: usize,
        reads: impl IntoIterator<Item = (usize, &'a mut [T])>,
    ) -> Self {
        self.written(len, Start::Zeros, reads)
    }

    /// As [`output_ranges`](Self::output_ranges), for a buffer that starts as `values`.
    pub fn in_out_ranges<T: Element>(
        self,
        values: &'a [T],
        reads: impl IntoIterator<Item = (usize, &'a mut [T])>,
    ) -> Self {
        self.written(values.len(), Start::Bytes(bytes_of(values)), reads)
    }

    /// Makes the call on `gpu`, and waits for it.
    ///
    /// # Errors
    /// A range is outside its buffer, the launch is refused, memory is short, or the kernel fails.
    ///
    /// # Safety
    /// As for [`Kernel::launch`].
    pub unsafe fn run(self, gpu: &Gpu) -> Result<(), Error> {
        let mut operands = self.operands?;
        let mut tensors = Vec::new();
        for buffer in operand::buffers(&mut operands) {
            let mut tensor = buffer.allocate(gpu)?;
            match buffer.content() {
                Some(bytes) => tensor.region().upload(gpu.target(), bytes)?,
                None => tensor.zero(gpu)?,
            }
            tensors.push(tensor);
        }
        // SAFETY: the caller meets its conditions.
        unsafe { operand::launch(self.kernel, gpu, self.launch, &mut operands, &mut tensors) }?;
        for (buffer, tensor) in operand::buffers(&mut operands).zip(&tensors) {
            (tensor.region()).read_ranges(gpu.target(), &buffer.ranges, &mut buffer.slices)?;
        }
        Ok(gpu.synchronize()?)
    }

    /// Makes the call as one graph, and waits for it. The graph is recorded unless `cache` has one
    /// for this kernel, launch, and the types, lengths and ranges of these arguments.
    ///
    /// New data replays the graph as it is. A new scalar patches the graph first, and so does every struct or
    /// array that is passed by value, since those cannot be compared.
    ///
    /// Replay pays for small calls. For large ones [`run`](Self::run) is better, since it stages on several
    /// threads and pins less.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    ///
    /// # Safety
    /// As for [`Kernel::launch`].
    pub unsafe fn replay(self, cache: &CallCache) -> Result<(), Error> {
        // SAFETY: the caller meets its conditions.
        unsafe { cache.replay(self.kernel, self.launch, &mut self.operands?) }
    }

    fn written<T: Element>(
        self,
        len: usize,
        start: Start<'a>,
        reads: impl IntoIterator<Item = (usize, &'a mut [T])>,
    ) -> Self {
        self.with(|| {
            let size = byte_count::<T>(len)?;
            let read = |(at, slice): (usize, &'a mut [T])| {
                let range = byte_range::<T>(at, slice.len(), len)?;
                // SAFETY: the buffer starts with valid values, and a launch must leave such.
                Ok((range, unsafe { bytes_of_mut(slice) }))
            };
            let (ranges, slices) = reads.into_iter().map(read).collect::<Result<_, Error>>()?;
            Ok(Operand::Buffer(HostBuffer {
                given: ArgType::Exclusive(Type::of::<T>()),
                size,
                start,
                ranges,
                slices,
            }))
        })
    }

    fn with(self, operand: impl FnOnce() -> Result<Operand<'a>, Error>) -> Self {
        let operands = self.operands.and_then(|mut all| {
            all.push(operand()?);
            Ok(all)
        });
        Self { operands, ..self }
    }
}

impl fmt::Debug for HostCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostCall")
            .field("kernel", &self.kernel.name())
            .field("launch", &self.launch)
            .finish_non_exhaustive()
    }
}
