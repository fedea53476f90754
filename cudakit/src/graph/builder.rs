//! Graphs whose nodes and edges are spelled out, and the modes of a capture.

use std::{
    ptr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{
    Graph, GraphUpdate, Recorder,
    edges::{Edges, Fault},
};
use crate::{
    device::Gpu,
    driver::{RawGraph, callback, capture::CU_STREAM_CAPTURE_MODE_RELAXED, node::*},
    error::Error,
    memory::Retained,
    size::at_most,
};

/// Which calls the driver refuses during a capture, because they could be mistaken for part of it:
/// allocating, freeing and waiting. A refusal also makes the capture fail. Feature: `control`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CaptureMode {
    /// Such calls are refused on every thread.
    Global,
    /// Such calls are refused on the capturing thread.
    ThreadLocal,
    /// No call is refused, as in [`Gpu::capture`].
    Relaxed,
}

impl Gpu {
    /// As [`capture`](Self::capture), in another mode. Feature: `control`.
    ///
    /// # Errors
    /// The error of `record`, or the driver refuses the recording.
    ///
    /// # Safety
    /// A stricter mode refuses waits, and cudarc then goes on as if the work were over. So until
    /// this returns, a thread that the mode covers must start none of cudarc's copies, and drop
    /// nothing of cudarc's that has work in flight.
    pub unsafe fn capture_in(
        &self,
        mode: CaptureMode,
        record: impl FnOnce(&Recorder) -> Result<(), Error>,
    ) -> Result<Graph, Error> {
        let mode = match mode {
            CaptureMode::Global => CU_STREAM_CAPTURE_MODE_GLOBAL,
            CaptureMode::ThreadLocal => CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
            CaptureMode::Relaxed => CU_STREAM_CAPTURE_MODE_RELAXED,
        };
        let (raw, retained) = Recorder::record_in(self, mode, record)?;
        // SAFETY: a recorder holds all that its work refers to.
        unsafe { Graph::new(self, raw, retained) }
    }
}

/// A node of the [`GraphBuilder`] that gave it. They are numbered from 0, as they are added.
/// Feature: `control`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    index: usize,
    builder: u64,
}

/// A graph with branches: nodes, and the edges that order them. Feature: `control`.
///
/// A node holds whatever a [`Recorder`] takes: launches, copies, fills and host callbacks. Nodes
/// with no path between them may run at once, so building refuses two such that borrow one tensor
/// unless both only read it. A tensor that is passed by its address is held, but not checked.
/// Two views of one tensor count as the same buffer, so their nodes need an edge. There can be 16,384
/// nodes.
///
/// ```no_run
/// use cudakit::{DeviceTensor, Gpu, GraphUpdate, control::GraphBuilder};
///
/// let gpu = Gpu::open(0)?;
/// let [mut a, mut b, mut c] = [(); 3].map(|()| DeviceTensor::<f32>::zeros(&gpu, [8]).unwrap());
///
/// let mut builder = GraphBuilder::new(&gpu);
/// let clear = builder.node(&[], |recorder| a.zero(recorder))?;
/// let left = builder.node(&[clear], |recorder| b.copy_from(recorder, &a))?;
/// let right = builder.node(&[clear], |recorder| c.copy_from(recorder, &a))?;
/// builder.node(&[left, right], |recorder| Ok(recorder.callback(|| println!("done"))?))?;
/// let mut graph = builder.build()?;
/// graph.launch(&gpu)?;
///
/// builder.replace(right, |recorder| c.zero(recorder))?;
/// if let GraphUpdate::Rebuilt(reason) = builder.update(&mut graph)? {
///     println!("not patched in place: {reason}");
/// }
/// # Ok::<(), cudakit::Error>(())
/// ```
#[derive(Debug)]
pub struct GraphBuilder {
    /// Tells its nodes from those of other builders.
    id: u64,
    /// The work of each node, if it has any.
    work: Vec<(Option<RawGraph>, Retained)>,
    edges: Edges,
    gpu: Gpu,
}

const MAX_NODES: usize = 1 << 14;

impl GraphBuilder {
    /// A graph with no node.
    pub fn new(gpu: &Gpu) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            work: Vec::new(),
            edges: Edges::default(),
            gpu: gpu.clone(),
        }
    }

    /// Adds the work that `record` gives to its recorder, after the nodes in `after`.
    ///
    /// # Errors
    /// As for a [capture](Gpu::capture), a node is not of this builder, or there are too many.
    pub fn node(
        &mut self,
        after: &[Node],
        record: impl FnOnce(&Recorder) -> Result<(), Error>,
    ) -> Result<Node, Error> {
        let (raw, retained) = Recorder::record(&self.gpu, record)?;
        self.add(after, Some(raw), retained)
    }

    /// Adds a copy of `graph` as it is now.
    ///
    /// # Errors
    /// `graph` is of another context, or as for [`node`](Self::node).
    pub fn child(&mut self, after: &[Node], graph: &Graph) -> Result<Node, Error> {
        self.check_context(graph)?;
        let (_current, mut copy) = (graph.gpu.enter()?, ptr::null_mut());
        let handles = callback::lock_or_refuse(&graph.handles, "cuGraphClone")?;
        // SAFETY: no other thread has the graph meanwhile, and the call writes one handle.
        unsafe { cuGraphClone(&mut copy, handles.raw.handle()) }?;
        drop(handles);
        let mut retained = Retained::default();
        (graph.buffers.iter()).for_each(|it| retained.merge(it.clone()));
        retained.objects.clone_from(&graph.objects);
        // SAFETY: the driver has just given us the copy.
        self.add(after, Some(unsafe { RawGraph::own(copy) }), retained)
    }

    /// Adds a node that does nothing, to join many edges.
    ///
    /// # Errors
    /// A node is not of this builder, or there are too many.
    pub fn empty(&mut self, after: &[Node]) -> Result<Node, Error> {
        self.add(after, None, Retained::default())
    }

    /// Makes `then` wait for `first`.
    ///
    /// # Errors
    /// A node is not of this builder.
    pub fn edge(&mut self, first: Node, then: Node) -> Result<(), Error> {
        self.check_nodes(&[first, then])?;
        self.edges.add(first.index, then.index);
        Ok(())
    }

    /// Gives `node` other work. Graphs that are built keep theirs until an [`update`](Self::update).
    ///
    /// # Errors
    /// As for [`node`](Self::node), which leaves its work as it was.
    pub fn replace(
        &mut self,
        node: Node,
        record: impl FnOnce(&Recorder) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.check_nodes(&[node])?;
        let (raw, retained) = Recorder::record(&self.gpu, record)?;
        self.work[node.index] = (Some(raw), retained);
        Ok(())
    }

    /// A graph of the nodes as they are now.
    ///
    /// # Errors
    /// [`Error::Invalid`] names the nodes of a cycle or a race, or the driver refuses.
    pub fn build(&self) -> Result<Graph, Error> {
        let (raw, retained) = self.assemble()?;
        // SAFETY: `retained` has what all its nodes refer to.
        unsafe { Graph::new(&self.gpu, raw, retained) }
    }

    /// Gives `graph` the nodes as they are now: in place if the driver can, and otherwise by
    /// building it anew, with the driver's reason.
    ///
    /// # Errors
    /// `graph` is of another context, or as for [`build`](Self::build). It is left as it was.
    pub fn update(&self, graph: &mut Graph) -> Result<GraphUpdate, Error> {
        self.check_context(graph)?;
        let (raw, retained) = self.assemble()?;
        // SAFETY: `retained` has what all its nodes refer to, in the graph's context.
        unsafe { graph.replace(raw, retained) }
    }

    fn add(
        &mut self,
        after: &[Node],
        raw: Option<RawGraph>,
        retained: Retained,
    ) -> Result<Node, Error> {
        self.check_nodes(after)?;
        at_most("the number of nodes", self.work.len() + 1, MAX_NODES)?;
        self.work.push((raw, retained));
        let index = self.edges.push(after.iter().map(|node| node.index));
        Ok(Node {
            index,
            builder: self.id,
        })
    }

    fn check_nodes(&self, nodes: &[Node]) -> Result<(), Error> {
        match nodes.iter().all(|node| node.builder == self.id) {
            true => Ok(()),
            false => Err(Error::invalid("a node", "it is of another builder")),
        }
    }

    fn check_context(&self, graph: &Graph) -> Result<(), Error> {
        match graph.gpu.context().cu_ctx() == self.gpu.context().cu_ctx() {
            true => Ok(()),
            false => Err(Error::invalid("the graph", "it is of another context")),
        }
    }

    fn assemble(&self) -> Result<(RawGraph, Retained), Error> {
        let uses = |node: usize| {
            let buffers = self.work[node].1.buffers.iter();
            buffers.filter_map(|(&key, held)| Some((key, held.borrowed?)))
        };
        let order = (self.edges).order(uses);
        let order = order.map_err(|fault: Fault| Error::invalid("the graph", fault))?;

        let (_current, mut graph) = (self.gpu.enter()?, ptr::null_mut());
        // SAFETY: it writes one handle.
        unsafe { cuGraphCreate(&mut graph, 0) }?;
        // SAFETY: the driver has just given us the graph.
        let whole = unsafe { RawGraph::own(graph) };
        let (mut all, mut handles) = (Retained::default(), vec![0; order.len()]);
        for node in order {
            let (raw, retained) = &self.work[node];
            let after = Vec::from_iter(self.edges.before(node).map(|it| handles[it]));
            let first = after.first().map_or(ptr::null(), |_| after.as_ptr());
            let (handle, count) = (&mut handles[node], after.len());
            // SAFETY: the nodes in `after` are of this graph and distinct, and a child is copied.
            unsafe {
                match raw {
                    Some(raw) => {
                        cuGraphAddChildGraphNode(handle, graph, first, count, raw.handle())
                    }
                    None => cuGraphAddEmptyNode(handle, graph, first, count),
                }
            }?;
            for held in retained.buffers.values() {
                all.merge(held.clone());
            }
            for object in retained.objects.values() {
                all.object(Arc::clone(object));
            }
        }
        Ok((whole, all))
    }
}
