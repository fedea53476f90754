//! Recording work.

use std::{any::Any, cell::RefCell, sync::Arc};

use cudarc::driver::CudaStream;

use super::Graph;
use crate::{
    device::Gpu,
    driver::{
        RawGraph,
        capture::{CU_STREAM_CAPTURE_MODE_RELAXED, Capture},
    },
    error::Error,
    launch::arg::Buffer,
    memory::Retained,
    stream::{Enqueue, Queue, Target},
    tensor::{DeviceTensor, Temporaries},
    types::AnyBits,
};

impl Gpu {
    /// Records the work that `record` gives to its [`Recorder`], and runs none of it.
    ///
    /// The recording has a stream of its own, so this `Gpu` goes on working, inside `record` too,
    /// and an error or a panic there leaves it as it was. A call that takes the `Gpu` is therefore
    /// not recorded: `x.upload(&gpu, …)` inside `record` runs once, at once, before any recorded work.
    ///
    /// ```no_run
    /// # fn f(gpu: cudakit::Gpu, axpy: cudakit::Kernel) -> Result<(), cudakit::Error> {
    /// use cudakit::{DeviceTensor, Launch};
    ///
    /// let mut x = DeviceTensor::<f32>::zeros(&gpu, [4])?;
    /// let mut y = DeviceTensor::<f32>::zeros(&gpu, [4])?;
    /// let graph = gpu.capture(|recorder| {
    ///     y.zero(recorder)?;
    ///     unsafe { axpy.launch(recorder, Launch::linear(4), (2.0_f32, &x, &mut y, 4)) }?;
    ///     Ok(())
    /// })?;
    ///
    /// x.upload(&gpu, &[1.0, 2.0, 3.0, 4.0])?;
    /// graph.launch(&gpu)?;
    /// assert_eq!(y.to_vec(&gpu)?, [2.0, 4.0, 6.0, 8.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Waits for the whole context
    /// While a capture is open, the driver refuses to wait for its stream or its context, on any thread, and
    /// the attempt makes the capture fail. cudarc makes such a wait in `CudaContext::synchronize`, and in a
    /// context's first `new_stream`, which `GreenContext::gpu` calls.
    ///
    /// cudakit makes one when it drops:
    /// - a module whose kernels were used, or a handle of cuBLAS or cuDNN;
    /// - a graph, a texture, or a tensor that either has held, if a stream that used it is gone.
    ///
    /// | The capture is | Such an object is freed |
    /// |---|---|
    /// | cudakit's: this method, a graph's update or a `GraphBuilder` node | when the last open capture on the device ends, by the thread that ends it |
    /// | the application's, such as cudarc's `begin_capture` | by the next [`Pools::trim`](crate::Pools::trim), allocation that runs out of memory, or destructor that waits for the context |
    ///
    /// While objects are waiting to be freed, a new capture waits up to 250 ms for the open ones to end. Each
    /// capture that gives up adds 250 ms to that limit, until the objects are freed. So threads whose captures
    /// overlap cannot put the freeing off for ever, unless one capture stays open, or each waits for the next
    /// to begin.
    ///
    /// cudakit cannot see a capture that the application began, so its refused wait ruins that capture. Keep
    /// the objects above, and every tensor that such a graph uses, until you are done with the graph.
    ///
    /// # Errors
    /// The error of `record`, or the driver refuses the recording.
    #[doc(alias("cuStreamBeginCapture", "cudaStreamBeginCapture"))]
    pub fn capture(
        &self,
        record: impl FnOnce(&Recorder) -> Result<(), Error>,
    ) -> Result<Graph, Error> {
        let (raw, retained) = Recorder::record(self, record)?;
        // SAFETY: a recorder holds all that its work refers to.
        unsafe { Graph::new(self, raw, retained) }
    }
}

/// The [`Queue`] of a [capture](Gpu::capture).
///
/// Launchers, [`zero`](crate::DeviceTensor::zero) and [`copy_from`](crate::DeviceTensor::copy_from)
/// take it in place of a `Gpu`. It accepts only buffers that the graph can hold: tensors and their
/// views. A launch that is recorded must be safe at every replay, whatever its buffers hold then.
///
/// ```no_run
/// # fn f(gpu: cudakit::Gpu, [x, mut y]: [cudakit::DeviceTensor<f32>; 2]) -> Result<(), cudakit::Error> {
/// let graph = gpu.capture(|recorder| y.copy_from(recorder, &x))?;
/// # Ok(()) }
/// ```
///
/// A cudarc slice, or a [`DeviceAddress`](crate::DeviceAddress) for a pointer parameter, does not compile:
///
/// ```compile_fail,E0277
/// # fn f(gpu: cudakit::Gpu, mut y: cudakit::DeviceTensor<f32>) {
/// let slice = gpu.stream().alloc_zeros::<f32>(4).unwrap();
/// gpu.capture(|recorder| y.copy_from(recorder, &slice));
/// # }
/// ```
///
/// # Addresses in structs
/// A kernel often takes its pointers in a struct, such as `Params { y: y.address(), … }`. When a launch is
/// recorded, cudakit looks up every run of eight bytes in its by-value arguments among the tensors that are
/// alive then. The graph holds each tensor that it finds, and a replay is ordered as a write to it. This
/// applies to generated launchers and launches by name, in captures, updates, `GraphBuilder` nodes and
/// `HostCall::replay`.
///
/// | An address that is | Held | Ordered |
/// |---|---|---|
/// | in a field at any depth, in an array or a packed struct, or itself an argument as a `DeviceAddress` or `u64` | yes | yes |
/// | anywhere inside a tensor, as from a view; managed, pitched, growable and `from_raw` tensors count too | yes | yes |
/// | just past a tensor's end, unless another tensor starts there | yes | yes |
/// | in a tensor of another context | yes | no |
/// | stored in device memory or a variable, as in a table of pointers; tagged, or an offset from elsewhere | no: call [`hold`](Self::hold) | no |
/// | passed by work that you enqueue on [`stream`](Self::stream) | no: call [`hold`](Self::hold) | no |
/// | in a cudarc slice, a pinned buffer, a `Mapping` or another module's variable; or a bare texture or surface handle | no: give its owner to [`keep`](Self::keep) | no |
///
/// An address does not say whether the kernel reads or writes, so two graphs that only read one tensor
/// through structs still take turns. A number or stale padding that happens to equal an address makes the
/// graph hold a tensor that it does not use, and order its replays with that tensor's uses.
///
/// Two graphs that must run at the same time, such as one that spins on a flag which the other sets,
/// deadlock if both are passed the flag's address: the second replay waits for the first. Store the address
/// in device memory or a variable, where cudakit does not look, and keep the flag alive yourself or with
/// [`keep`](Self::keep). [`hold`](Self::hold) with `&mut` would order the replays again.
#[derive(Debug)]
pub struct Recorder {
    capture: Capture,
    retained: RefCell<Retained>,
    temporaries: RefCell<Temporaries>,
}

impl Recorder {
    pub(crate) fn record(
        gpu: &Gpu,
        record: impl FnOnce(&Self) -> Result<(), Error>,
    ) -> Result<(RawGraph, Retained), Error> {
        Self::record_in(gpu, CU_STREAM_CAPTURE_MODE_RELAXED, record)
    }

    /// `mode` is a `CUstreamCaptureMode`.
    pub(crate) fn record_in(
        gpu: &Gpu,
        mode: u32,
        record: impl FnOnce(&Self) -> Result<(), Error>,
    ) -> Result<(RawGraph, Retained), Error> {
        let mut recorder = Self {
            capture: Capture::begin(&gpu.enter()?, gpu.context(), mode)?,
            retained: RefCell::default(),
            temporaries: RefCell::new(Temporaries::new(gpu)),
        };
        record(&recorder)?;
        let raw = recorder.capture.end(&gpu.enter()?)?;
        Ok((raw, recorder.retained.into_inner()))
    }

    /// A temporary of the graph: a tensor that each replay zeroes at this point of its work.
    ///
    /// Once it is dropped, later temporaries of this recording reuse its memory, as they would if the work
    /// were run. One that is kept past the capture holds its result after each replay. The memory of one
    /// that a texture or a tensor map was made of is never reused.
    ///
    /// A temporary takes the smallest free block that fits and is at most four times its size. Blocks are not
    /// divided or joined, and the graph holds them all.
    ///
    /// ```no_run
    /// # use cudakit::{DeviceTensor, Launch};
    /// # fn f(gpu: cudakit::Gpu, layer: cudakit::Kernel, mut x: DeviceTensor<f32>) -> Result<(), cudakit::Error> {
    /// // 32 temporaries, in the memory of one.
    /// let graph = gpu.capture(|recorder| {
    ///     for _ in 0..32 {
    ///         let mut y = recorder.zeros::<f32>(x.shape())?;
    ///         unsafe { layer.launch(recorder, Launch::linear(x.len()), (&x, &mut y)) }?;
    ///         x.copy_from(recorder, &y)?;
    ///     }
    ///     Ok(())
    /// })?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// As for [`DeviceTensor::zeros`].
    pub fn zeros<T: AnyBits>(&self, shape: impl AsRef<[usize]>) -> Result<DeviceTensor<T>, Error> {
        let shape = shape.as_ref();
        let mut tensor = self.temporaries.borrow_mut().take(shape)?;
        tensor.zero(self)?;
        Ok(tensor)
    }

    /// The stream that is being recorded, for work that cudakit does not enqueue.
    ///
    /// # Safety
    /// All that such work refers to must stay valid, and be ordered with its other uses, at every
    /// replay: [`hold`](Self::hold) and [`keep`](Self::keep) see to that. No clone of the stream may
    /// be used after the capture, and the capture must not be ended through it.
    pub unsafe fn stream(&self) -> &Arc<CudaStream> {
        self.capture.stream()
    }

    /// Has the graph hold a tensor that its work reaches in another way than as an argument, and
    /// order its replays with the tensor's other uses: as reads for `&x`, as writes for `&mut x`.
    ///
    /// # Errors
    /// The tensor is of another context.
    pub fn hold<T>(&self, mut tensor: impl Buffer<T, Self>) -> Result<(), Error> {
        self.target().lend(&mut tensor, |_| Ok(()))
    }

    pub(super) fn inherit(&self, objects: impl Iterator<Item = Arc<dyn Any + Send + Sync>>) {
        self.retained.borrow_mut().inherited.extend(objects);
    }

    /// Has the graph keep `object` until it is dropped and its last replay is done.
    pub fn keep(&self, object: impl Any + Send + Sync) {
        self.target().keep(|| Arc::new(object));
    }
}

impl Enqueue for Recorder {
    fn target(&self) -> Target<'_> {
        Target::recording(self.capture.stream(), &self.retained)
    }
}
impl Queue for Recorder {}

/// A [`Queue`] that makes temporaries: a [`Gpu`] or a [`Recorder`]. With it, one function can both run its work
/// and record it.
///
/// ```no_run
/// use cudakit::{AllocatingQueue, DeviceTensor, Error};
///
/// fn clear(queue: &impl AllocatingQueue, x: &mut DeviceTensor<f32>) -> Result<(), Error> {
///     let zeros = queue.zeros(x.shape())?;
///     x.copy_from(queue, &zeros)
/// }
/// ```
pub trait AllocatingQueue: Queue {
    /// [`DeviceTensor::zeros`] on a `Gpu`, and [`Recorder::zeros`] on a `Recorder`.
    ///
    /// # Errors
    /// As for those.
    fn zeros<T: AnyBits>(&self, shape: impl AsRef<[usize]>) -> Result<DeviceTensor<T>, Error>;
}

impl AllocatingQueue for Gpu {
    fn zeros<T: AnyBits>(&self, shape: impl AsRef<[usize]>) -> Result<DeviceTensor<T>, Error> {
        DeviceTensor::zeros(self, shape)
    }
}

impl AllocatingQueue for Recorder {
    fn zeros<T: AnyBits>(&self, shape: impl AsRef<[usize]>) -> Result<DeviceTensor<T>, Error> {
        Self::zeros(self, shape)
    }
}
