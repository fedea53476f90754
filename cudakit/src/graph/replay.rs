//! A graph that is ready to run.

use std::{
    any::Any,
    collections::BTreeMap,
    env,
    ffi::CString,
    fs,
    sync::{Arc, Mutex},
};

use cudakit_core::probe::DriverError;
use cudarc::driver::sys::{CUgraph, CUgraphExec};
use tempfile::NamedTempFile;

use crate::{
    device::Gpu,
    driver::{Current, Executable, RawGraph, callback, debug},
    error::Error,
    memory::{Access, Order, Retained, RetainedBuffer, StreamRef},
    stream::DirectQueue,
    telemetry::event,
    util::{debug_fields, unwind_safe},
};

/// Work that [`Gpu::capture`] recorded, to be replayed at the cost of one launch.
///
/// ```no_run
/// # fn f(gpu: cudakit::Gpu, [mut x, mut y]: [cudakit::DeviceTensor<f32>; 2], batches: Vec<Vec<f32>>) -> Result<(), cudakit::Error> {
/// let graph = gpu.capture(|recorder| y.copy_from(recorder, &x))?;
/// for batch in &batches {
///     x.upload(&gpu, batch)?; // New data goes into the same tensor.
///     graph.launch(&gpu)?;
/// }
/// # Ok(()) }
/// ```
///
/// # Why replaying is safe
/// 1. The work was given through a [`Recorder`](crate::Recorder), which takes no borrowed memory.
///    Each launch in it was checked against its kernel's contract, or vouched for with `unsafe`.
/// 2. The graph holds every tensor's memory and every module that the work uses, so dropping them
///    frees nothing. That includes a tensor whose address is in a value that a kernel is passed.
/// 3. A replay is ordered with the other uses of each tensor, as the recorded work would have been.
/// 4. Memory is freed after the last replay in stream order. If the graph has kernels or other
///    objects, dropping it waits for its replays.
///
/// A replay borrows nothing. So if one thread replays while another uses one of its tensors on
/// another stream, nothing says which comes first, and the two may overlap. The memory stays valid.
#[doc(alias("CUgraphExec", "cudaGraphLaunch"))]
pub struct Graph {
    pub(super) handles: Mutex<Handles>,
    /// [`Handles::addresses`], to be read without the lock, which a launch holds.
    pub(super) addresses: (usize, usize),
    pub(super) buffers: Vec<RetainedBuffer>,
    pub(super) objects: BTreeMap<usize, Arc<dyn Any + Send + Sync>>,
    /// The replays that may not have finished.
    pub(super) order: Order,
    pub(super) gpu: Gpu,
    /// Whether `CUDAKIT_DEBUG` is on.
    is_watched: bool,
}

pub(super) struct Handles {
    pub(super) executable: Executable,
    pub(super) raw: RawGraph,
    /// The sole stream of the graph and all its buffers, if any, and [`Order::migrations`] at the
    /// time.
    pub(super) sole_stream: Option<(usize, u64)>,
}

impl Handles {
    /// The driver's handles of the recording and of the executable.
    pub(super) fn addresses(&self) -> (usize, usize) {
        (self.raw.handle() as _, self.executable.handle() as _)
    }
}

unwind_safe!(Graph);

impl Graph {
    /// # Safety
    /// `retained` must have all that the nodes of `raw` refer to, in the context of `gpu`.
    pub(crate) unsafe fn new(gpu: &Gpu, raw: RawGraph, retained: Retained) -> Result<Self, Error> {
        let current = gpu.enter()?;
        let executable = Executable::new(&current, gpu.context(), &raw)?;
        event!(DEBUG, "built a graph", buffers = retained.buffers.len());
        let order = Order::new(gpu.context());
        order.enter_graph();
        let handles = Handles {
            executable,
            raw,
            sole_stream: None,
        };
        Ok(Self {
            addresses: handles.addresses(),
            handles: Mutex::new(handles),
            buffers: retained.buffers.into_values().collect(),
            objects: retained.objects,
            order,
            gpu: gpu.clone(),
            is_watched: debug::is_on(),
        })
    }

    /// Enqueues the recorded work on `queue`, after the earlier uses of its tensors.
    ///
    /// # Errors
    /// `queue` is of another context, or the driver refuses. With `CUDAKIT_DEBUG=1` this waits for
    /// the replay, and also reports [`Error::GraphFault`] and [`Error::GraphOverrun`].
    #[inline]
    pub fn launch(&self, queue: &impl DirectQueue) -> Result<(), Error> {
        self.launch_on(queue.target().stream_ref())
    }

    #[inline]
    fn launch_on(&self, stream: StreamRef) -> Result<(), Error> {
        if !self.order.shares_context(stream.get()) {
            return Err(Error::ForeignStream);
        }
        match self.is_watched {
            true => self.launch_watched(stream),
            false => Ok(self.enqueue(stream)?),
        }
    }

    /// `stream` is of the graph's context.
    #[inline]
    pub(super) fn enqueue(&self, stream: StreamRef) -> Result<(), DriverError> {
        let (current, raw) = (Current::enter(self.order.context())?, stream.get());
        let mut handles = callback::lock_or_refuse(&self.handles, "cuGraphLaunch")?;
        let now = Some((raw.cu_stream().addr(), Order::migrations()));
        if handles.sole_stream != now {
            let is_sole = self.orders().all(|(order, _)| order.is_only_on(raw));
            handles.sole_stream = now.filter(|_| is_sole);
        }
        // SAFETY: see the type's documentation.
        let launch = || unsafe { handles.executable.launch(&current, raw) };
        if handles.sole_stream.is_some() {
            launch()?;
        } else {
            self.launch_ordered(&current, stream, &launch)?;
        }
        self.gpu.counters().replays.increment();
        event!(TRACE, "replayed a graph");
        Ok(())
    }

    #[inline]
    fn orders(&self) -> impl Iterator<Item = (&Order, Access)> {
        let buffers = self
            .buffers
            .iter()
            .map(|it| (&it.allocation.order, it.access));
        buffers.chain([(&self.order, Access::Write)])
    }

    #[inline(never)]
    fn launch_ordered(
        &self,
        current: &Current,
        stream: StreamRef,
        launch: &dyn Fn() -> Result<(), DriverError>,
    ) -> Result<(), DriverError> {
        let away = self.orders().filter(|(it, _)| !it.is_only_on(stream.get()));
        let pending_uses =
            away.map(|(order, access)| Ok((order, order.begin(current, stream, access)?)));
        let pending_uses: Vec<_> = pending_uses.collect::<Result<_, DriverError>>()?;
        launch()?;
        for (order, pending) in pending_uses {
            order.end(current, stream, pending);
        }
        Ok(())
    }

    /// The driver's handle of the recording, which is valid until the graph is updated or dropped.
    pub fn cu_graph(&self) -> CUgraph {
        self.addresses.0 as _
    }

    /// The driver's handle of the executable, which is valid until the graph is updated or dropped.
    pub fn cu_graph_exec(&self) -> CUgraphExec {
        self.addresses.1 as _
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        match self.objects.is_empty() {
            true => self.order.take().discard(),
            false => self.order.take().drop_after_uses(self.objects.clone()),
        }
    }
}

debug_fields!(Graph, |it| buffers: it.buffers.len());

impl Graph {
    /// The graph in Graphviz's DOT language, with each node's parameters.
    ///
    /// # Errors
    /// The driver refuses, or the temporary file that it writes to cannot be made.
    pub fn to_dot(&self) -> Result<String, Error> {
        let failed = |error| Error::Io {
            action: format!("print a graph to a file in {}", env::temp_dir().display()),
            error,
        };
        let file = NamedTempFile::new().map_err(failed)?.into_temp_path();
        let name = CString::new(file.as_os_str().as_encoded_bytes());
        let name = name.map_err(|error| failed(error.into()))?;
        let current = self.gpu.enter()?;
        let handles = callback::lock_or_refuse(&self.handles, "cuGraphDebugDotPrint")?;
        handles.raw.write_dot(&current, &name)?;
        fs::read_to_string(&file).map_err(failed)
    }
}
