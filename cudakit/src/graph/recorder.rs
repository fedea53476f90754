//! Recording work.

use std::{any::Any, cell::RefCell, sync::Arc};

use cudarc::driver::CudaStream;

use super::Graph;
use crate::{
    device::Gpu,
    driver::{
        RawGraph,
        capture::{Capture, RELAXED},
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
    /// and an error or a panic there leaves it as it was. The one thing to avoid meanwhile, on any
    /// thread, is waiting for the whole context: the driver refuses, and the capture fails.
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
/// The graph also holds each tensor whose [address](crate::DeviceTensor::address) is anywhere in a
/// value that a kernel is passed, such as a field of a struct, and orders a replay as a write to
/// it. It cannot see an address that is stored in device memory: use [`hold`](Self::hold) for that.
///
/// ```compile_fail,E0277
/// # fn f(gpu: cudakit::Gpu, mut y: cudakit::DeviceTensor<f32>) {
/// let slice = gpu.stream().alloc_zeros::<f32>(4).unwrap();
/// gpu.capture(|recorder| y.copy_from(recorder, &slice));
/// # }
/// ```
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
        Self::record_in(gpu, RELAXED, record)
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
