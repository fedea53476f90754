//! Host calls as cached graphs, whose copies go through pinned blocks of their own.

use std::{collections::VecDeque, ops::Range, sync::Mutex};

use super::{
    operand,
    operand::{HostBuffer, Operand},
};
use crate::{
    device::{Gpu, PinnedBlock},
    driver::{Segment, copy},
    error::Error,
    graph::{Graph, Recorder},
    launch::{Kernel, Launch},
    memory::Access,
    stream::Enqueue,
    tensor::DeviceTensor,
    transfer::{packing::Packing, ranges::Direction},
    types::ArgType,
    util::{debug_fields, lock},
};

/// A block so large that all of a buffer's ranges go into one packet.
const UNBOUNDED: usize = 1 << (usize::BITS - 1);

pub(super) struct Recording {
    /// It comes first, so that dropping it waits before the blocks go.
    graph: Graph,
    plan: Plan,
    /// What the graph passes for each operand, where that is known.
    values: Vec<Option<Vec<u8>>>,
    /// Whether those are the values of the call in hand, known or not.
    is_fresh: bool,
}

/// All that the graph refers to.
struct Plan {
    kernel: Kernel,
    launch: Launch,
    shapes: Vec<OperandShape>,
    tensors: Vec<DeviceTensor<u8>>,
    staging: Vec<Staging>,
}

/// What a graph fixes of an operand.
#[derive(PartialEq)]
struct OperandShape {
    given: ArgType,
    size: usize,
    is_uploaded: bool,
    ranges: Vec<Range<usize>>,
}

/// The way of one buffer's bytes.
struct Staging {
    input: Option<PinnedBlock>,
    output: Option<(PinnedBlock, Packing)>,
}

impl Recording {
    /// # Safety
    /// As for [`Kernel::launch`].
    pub(super) unsafe fn new(
        gpu: &Gpu,
        kernel: &Kernel,
        launch: Launch,
        operands: &mut [Operand],
    ) -> Result<Self, Error> {
        let mut plan = Plan {
            kernel: kernel.clone(),
            launch,
            shapes: operands.iter().map(OperandShape::of).collect(),
            tensors: Vec::new(),
            staging: Vec::new(),
        };
        for buffer in operand::buffers(operands) {
            plan.tensors.push(buffer.allocate(gpu)?);
            plan.staging.push(Staging::new(gpu, buffer)?);
        }
        Ok(Self {
            // SAFETY: the caller meets its conditions, and the plan outlives the graph.
            graph: gpu.capture(|recorder| unsafe { plan.record(recorder, operands) })?,
            values: values(operands).map(|it| it.map(Vec::from)).collect(),
            is_fresh: true,
            plan,
        })
    }

    pub(super) fn fits(&self, kernel: &Kernel, launch: Launch, operands: &[Operand]) -> bool {
        let plan = &self.plan;
        plan.kernel.cu_function() == kernel.cu_function()
            && plan.launch == launch
            && plan.shapes.len() == operands.len()
            && (plan.shapes.iter().zip(operands)).all(|(shape, it)| *shape == OperandShape::of(it))
    }

    /// # Safety
    /// The operands must [fit](Self::fits), and the rest is as for [`Kernel::launch`].
    pub(super) unsafe fn replay(
        &mut self,
        gpu: &Gpu,
        operands: &mut [Operand],
    ) -> Result<(), Error> {
        let is_same = |(old, new): (&Option<Vec<u8>>, _)| old.is_some() && old.as_deref() == new;
        if !self.is_fresh && !self.values.iter().zip(values(operands)).all(is_same) {
            // SAFETY: the caller meets its conditions, and the plan outlives the graph.
            (self.graph).update(|recorder| unsafe { self.plan.record(recorder, operands) })?;
            self.values = values(operands).map(|it| it.map(Vec::from)).collect();
        }
        self.is_fresh = false;

        let (current, counters) = (gpu.enter()?, gpu.counters());
        for (buffer, staging) in operand::buffers(operands).zip(&mut self.plan.staging) {
            if let (Some(bytes), Some(block)) = (buffer.content(), &mut staging.input) {
                block.content(&current)?[..bytes.len()].copy_from_slice(bytes);
                counters.uploaded_bytes.add(bytes.len());
            }
        }
        current.await_callbacks(gpu.stream())?;
        self.graph.launch(gpu)?;
        current.finish_stream(gpu.stream())?;
        for (buffer, staging) in operand::buffers(operands).zip(&mut self.plan.staging) {
            if let Some((block, packing)) = &mut staging.output {
                let block = block.content(&current)?;
                packing.packets[0].unpack(block, &buffer.ranges, &mut buffer.slices);
                counters.downloaded_bytes.add(packing.bytes);
                counters.fused_copies.add(packing.saved);
            }
        }
        Ok(())
    }
}

/// For each operand, bytes that are equal only if the graph passes the same. `None` if there are
/// none to compare.
fn values<'a>(operands: &'a [Operand]) -> impl Iterator<Item = Option<&'a [u8]>> {
    operands.iter().map(|operand| match operand {
        Operand::Value(value) => value.bytes(),
        Operand::Buffer(_) => Some(&[][..]),
    })
}

impl OperandShape {
    fn of(operand: &Operand) -> Self {
        match operand {
            Operand::Value(value) => Self {
                given: value.describe(),
                size: 0,
                is_uploaded: false,
                ranges: Vec::new(),
            },
            Operand::Buffer(buffer) => Self {
                given: buffer.given,
                size: buffer.size,
                is_uploaded: buffer.content().is_some(),
                ranges: buffer.ranges.clone(),
            },
        }
    }
}

impl Staging {
    fn new(gpu: &Gpu, buffer: &HostBuffer) -> Result<Self, Error> {
        let current = gpu.enter()?;
        let block = |bytes| PinnedBlock::new(&current, &gpu.pools, bytes);
        let packing = Packing::new(0, &buffer.ranges, UNBOUNDED);
        let output = packing.packets.first().map(|packet| block(packet.size()));
        Ok(Self {
            input: buffer.content().map(|it| block(it.len())).transpose()?,
            output: output.transpose()?.map(|block| (block, packing)),
        })
    }
}

impl Plan {
    /// # Safety
    /// The plan must outlive the graph's replays, and the rest is as for [`Kernel::launch`].
    unsafe fn record(
        &mut self,
        recorder: &Recorder,
        operands: &mut [Operand],
    ) -> Result<(), Error> {
        let copy = |tensor: &DeviceTensor<u8>, segments: &[Segment]| {
            let region = tensor.region();
            let driver = region.pools().attributes.batch_driver();
            region.ordered(recorder.target(), Access::Write, |current, stream| {
                // SAFETY: each segment joins this tensor, which the graph holds, to a block of ours.
                Ok(unsafe { copy::enqueue(current, stream, driver, segments) }?)
            })
        };
        // With this, dropping the graph waits for its replays even if the launch is empty.
        recorder.target().keep(|| self.kernel.module().share());
        for (tensor, staging) in self.tensors.iter_mut().zip(&self.staging) {
            let (device, bytes) = (tensor.address().get(), tensor.len());
            match &staging.input {
                Some(block) => copy(
                    tensor,
                    &[Direction::ToDevice.segment(device, block.memory() as u64, bytes)],
                )?,
                None => tensor.zero(recorder)?,
            }
        }
        let (kernel, tensors) = (&self.kernel, &mut self.tensors);
        // SAFETY: the caller meets its conditions.
        unsafe { operand::launch(kernel, recorder, self.launch, operands, tensors) }?;
        for (tensor, staging) in self.tensors.iter().zip(&self.staging) {
            if let Some((block, packing)) = &staging.output {
                let (device, host) = (tensor.address().get(), block.memory() as u64);
                let segments = packing.packets[0].segments(Direction::ToHost, device, host);
                copy(tensor, &Vec::from_iter(segments))?;
            }
        }
        Ok(())
    }
}

/// The graphs of [`HostCall::replay`](crate::HostCall::replay), each with its device memory and
/// pinned memory. Feature: `transfers`.
///
/// Threads can share it. Those that make the same call at once each get a graph of their own.
///
/// ```no_run
/// # fn f(gpu: cudakit::Gpu, sum: cudakit::Kernel, rows: &[[f32; 64]]) -> Result<(), cudakit::Error> {
/// let cache = cudakit::CallCache::new(&gpu, 16);
/// for row in rows {
///     let mut total = [0.0_f32];
///     let call = sum.call(cudakit::Launch::linear(64));
///     unsafe { call.input(row).output(&mut total).replay(&cache) }?;
/// }
/// # Ok(()) }
/// ```
pub struct CallCache {
    /// The last to be used is first. One that is being replayed is out.
    recordings: Mutex<VecDeque<Recording>>,
    capacity: usize,
    gpu: Gpu,
}

impl CallCache {
    /// A cache for calls on `gpu`, which keeps the `capacity` graphs that were used last.
    pub fn new(gpu: &Gpu, capacity: usize) -> Self {
        Self {
            recordings: Mutex::default(),
            capacity,
            gpu: gpu.clone(),
        }
    }

    /// The number of its graphs.
    pub fn len(&self) -> usize {
        lock(&self.recordings).len()
    }

    /// Whether it has no graph.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Drops its graphs, and with them their memory and their hold on modules.
    pub fn clear(&self) {
        let _dropped_unlocked = std::mem::take(&mut *lock(&self.recordings));
    }

    /// # Safety
    /// As for [`Kernel::launch`].
    pub(super) unsafe fn replay(
        &self,
        kernel: &Kernel,
        launch: Launch,
        operands: &mut [Operand],
    ) -> Result<(), Error> {
        let mut all = lock(&self.recordings);
        let found = all.iter().position(|it| it.fits(kernel, launch, operands));
        let found = found.and_then(|at| all.remove(at));
        drop(all);
        let counters = self.gpu.counters();
        let mut recording = match found {
            Some(recording) => {
                counters.call_hits.add(1);
                recording
            }
            None => {
                counters.call_misses.add(1);
                // SAFETY: the caller meets its conditions.
                unsafe { Recording::new(&self.gpu, kernel, launch, operands) }?
            }
        };
        // SAFETY: the operands fit, and the caller vouches for the kernel on them.
        unsafe { recording.replay(&self.gpu, operands) }?;

        let mut all = lock(&self.recordings);
        all.push_front(recording);
        let oldest = (all.len() > self.capacity).then(|| all.pop_back());
        drop((all, oldest));
        Ok(())
    }
}

debug_fields!(CallCache, |it| len: it.len(), capacity: it.capacity);
