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
    driver::{Current, Executable, RawGraph},
    error::Error,
    memory::{Access, HeldBuffer, Holds, Lane, Order},
    stream::DirectQueue,
    telemetry::event,
    util::{debug_fields, lock, unwind_safe},
};

/// Work that [`Gpu::capture`] recorded, to be replayed at the cost of one launch.
///
/// # Why replaying is safe
/// 1. The work was given through a [`Recorder`](crate::Recorder), which takes no borrowed memory.
///    Each launch in it was `unsafe`, and vouched for then.
/// 2. The graph holds every tensor's memory and every module that the work uses, so dropping them
///    frees nothing. That includes a tensor whose address is in a value that a kernel is passed.
/// 3. A replay takes its turn among the uses of each tensor, as the recorded work would have.
/// 4. Memory is freed after the last replay in stream order. For the rest, dropping the graph waits.
///
/// A replay borrows nothing. So if one thread replays while another uses one of its tensors on
/// another stream, nothing says which comes first, and the two may overlap. The memory stays valid.
pub struct Graph {
    pub(super) handles: Mutex<Handles>,
    pub(super) buffers: Vec<HeldBuffer>,
    pub(super) objects: BTreeMap<usize, Arc<dyn Any + Send + Sync>>,
    /// The replays that may not have finished.
    pub(super) order: Order,
    pub(super) gpu: Gpu,
}

pub(super) struct Handles {
    pub(super) executable: Executable,
    pub(super) raw: RawGraph,
    /// A stream where everything was seen to reside, and [`Order::departures`] at the time.
    pub(super) settled: Option<(usize, u64)>,
}

unwind_safe!(Graph);

impl Graph {
    /// # Safety
    /// `holds` must have all that the nodes of `raw` refer to, in the context of `gpu`.
    pub(crate) unsafe fn new(gpu: &Gpu, raw: RawGraph, holds: Holds) -> Result<Self, Error> {
        let current = gpu.enter()?;
        let executable = Executable::new(&current, gpu.context(), &raw)?;
        event!(DEBUG, "built a graph", buffers = holds.buffers.len());
        let order = Order::new(gpu.context());
        order.enter_graph();
        Ok(Self {
            handles: Mutex::new(Handles {
                executable,
                raw,
                settled: None,
            }),
            buffers: holds.buffers.into_values().collect(),
            objects: holds.objects,
            order,
            gpu: gpu.clone(),
        })
    }

    /// Enqueues the recorded work on `queue`, after the earlier uses of its tensors.
    ///
    /// # Errors
    /// `queue` is of another context, or the driver refuses.
    #[inline]
    pub fn launch(&self, queue: &impl DirectQueue) -> Result<(), Error> {
        self.launch_on(queue.target().lane())
    }

    #[inline]
    fn launch_on(&self, lane: Lane) -> Result<(), Error> {
        let stream = lane.stream();
        if !self.order.shares_context(stream) {
            return Err(Error::ForeignStream);
        }
        let current = Current::enter(self.order.context())?;
        let mut handles = lock(&self.handles);
        let now = Some((stream.cu_stream().addr(), Order::departures()));
        if handles.settled != now {
            let is_settled = self.orders().all(|(order, _)| order.resides_on(stream));
            handles.settled = now.filter(|_| is_settled);
        }
        // SAFETY: see the type's documentation.
        let launch = || unsafe { handles.executable.launch(&current, stream) };
        if handles.settled.is_some() {
            launch()?;
        } else {
            self.in_turn(&current, lane, &launch)?;
        }
        self.gpu.counters().replays.add(1);
        event!(TRACE, "replayed a graph");
        Ok(())
    }

    #[inline]
    fn orders(&self) -> impl Iterator<Item = (&Order, Access)> {
        let buffers = self
            .buffers
            .iter()
            .map(|it| (it.allocation.order(), it.access));
        buffers.chain([(&self.order, Access::Write)])
    }

    #[inline(never)]
    fn in_turn(
        &self,
        current: &Current,
        lane: Lane,
        launch: &dyn Fn() -> Result<(), DriverError>,
    ) -> Result<(), DriverError> {
        let away = self
            .orders()
            .filter(|(it, _)| !it.resides_on(lane.stream()));
        let turns = away.map(|(order, access)| Ok((order, order.begin(current, lane, access)?)));
        let turns: Vec<_> = turns.collect::<Result<_, DriverError>>()?;
        launch()?;
        for (order, turn) in turns {
            order.end(current, lane, turn);
        }
        Ok(())
    }

    /// The driver's handle of the recording, which is valid until the graph is updated or dropped.
    pub fn cu_graph(&self) -> CUgraph {
        lock(&self.handles).raw.handle().cast()
    }

    /// The driver's handle of what is launched, which is valid for as long.
    pub fn cu_graph_exec(&self) -> CUgraphExec {
        lock(&self.handles).executable.handle().cast()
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
        lock(&self.handles).raw.write_dot(&current, &name)?;
        fs::read_to_string(&file).map_err(failed)
    }
}
