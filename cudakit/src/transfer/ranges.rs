//! Many ranges of one buffer in one call.

use std::{
    mem::MaybeUninit,
    ops::Range,
    sync::{Arc, Mutex},
    thread,
};

use cudarc::driver::CudaStream;

use super::{
    bytes_of,
    packing::{Packet, Packing, Part},
    scatter::Scatter,
    threads,
};
use crate::{
    device::{PinnedBlock, Pools},
    driver::{Current, Segment, copy},
    error::Error,
    memory::is_per_thread,
    size::within,
    util::lock,
};

/// The host packs one block while the device unpacks the last, and both fit a core's own cache.
const BLOCK: usize = 512 << 10;
/// From this many runs in a block, a kernel beats the copy engine.
const MANY_RUNS: usize = 4;
/// From this many bytes, several threads pack. Below, starting them costs what they save.
const LEAST_SHARED: usize = 3 << 20;
const THREADS: usize = 4;

/// The bytes of `count` values of `T` from index `start`, which must lie among `len`.
pub(crate) fn byte_range<T>(start: usize, count: usize, len: usize) -> Result<Range<usize>, Error> {
    let range = within(start..start.saturating_add(count), len)?;
    Ok(range.start * size_of::<T>()..range.end * size_of::<T>())
}

/// The direction of a copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    ToDevice,
    ToHost,
}

impl Direction {
    #[inline]
    pub(crate) fn segment(self, device: u64, host: u64, bytes: usize) -> Segment {
        let (to, from) = match self {
            Self::ToDevice => (device, host),
            Self::ToHost => (host, device),
        };
        Segment { to, from, bytes }
    }
}

impl Packet {
    /// The copies between the buffer at `device` and the block at `host`.
    pub(crate) fn segments(
        &self,
        direction: Direction,
        device: u64,
        host: u64,
    ) -> impl Iterator<Item = Segment> {
        let segment = move |run: &Part| {
            direction.segment(device + run.start as u64, host + run.at as u64, run.len)
        };
        self.runs.iter().map(segment)
    }

    /// Copies its pieces to `block` from the slices of the `ranges` that it was made from.
    fn pack(
        &self,
        block: &mut [MaybeUninit<u8>],
        ranges: &[Range<usize>],
        slices: &[&[MaybeUninit<u8>]],
    ) {
        for &(index, Part { start, at, len }) in &self.pieces {
            let from = &slices[index][start - ranges[index].start..][..len];
            block[at..][..len].copy_from_slice(from);
        }
    }

    /// Copies its pieces from `block` to the slices of the `ranges` that it was made from.
    pub(crate) fn unpack(
        &self,
        block: &[MaybeUninit<u8>],
        ranges: &[Range<usize>],
        slices: &mut [&mut [MaybeUninit<u8>]],
    ) {
        for &(index, Part { start, at, len }) in &self.pieces {
            let to = &mut slices[index][start - ranges[index].start..][..len];
            to.copy_from_slice(&block[at..][..len]);
        }
    }
}

/// A buffer on the device, and a stream that has waited for its earlier uses.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ranged<'a> {
    pub(crate) current: &'a Current<'a>,
    pub(crate) stream: &'a CudaStream,
    pub(crate) pools: &'a Arc<Pools>,
    pub(crate) address: u64,
}

impl Ranged<'_> {
    /// Enqueues writing each of `slices` to its range, which is as long.
    ///
    /// # Safety
    /// The ranges must lie within the buffer, until the work on the stream is done.
    pub(crate) unsafe fn write(
        self,
        ranges: &[Range<usize>],
        slices: &[&[MaybeUninit<u8>]],
    ) -> Result<(), Error> {
        let packing = Packing::new(self.address, ranges, BLOCK);
        let (stream, pools, address) = (self.stream, self.pools, self.address);
        // No two packets write the same byte, so they can be enqueued in any order.
        let rest = Mutex::new(packing.packets.iter());
        let next = || lock(&rest).next();
        let work = || {
            let current = &Current::enter(stream.context())?;
            let ranged = Ranged {
                current,
                stream,
                pools,
                address,
            };
            while let Some(packet) = next() {
                let fill = |block: &mut _| packet.pack(block, ranges, slices);
                // SAFETY: the caller vouches for the ranges.
                unsafe { ranged.send(packet, Direction::ToDevice, fill) }?;
            }
            Ok::<_, Error>(())
        };
        // The per-thread stream would be another stream on each of the threads.
        let is_shared = packing.bytes >= LEAST_SHARED && !is_per_thread(stream);
        let count = threads::up_to(if is_shared { THREADS } else { 1 });
        thread::scope(|scope| {
            let helpers =
                (1..count).map_while(|_| thread::Builder::new().spawn_scoped(scope, work).ok());
            threads::finish(work, helpers.collect())
        })?;
        let counters = &self.pools.counters;
        counters.uploaded_bytes.add(packing.bytes);
        counters.fused_copies.add(packing.saved);
        Ok(())
    }

    /// Fills each of `slices` from its range, which is as long.
    ///
    /// # Safety
    /// As for [`write`](Self::write).
    pub(crate) unsafe fn read(
        self,
        ranges: &[Range<usize>],
        slices: &mut [&mut [MaybeUninit<u8>]],
    ) -> Result<(), Error> {
        let packing = Packing::new(self.address, ranges, BLOCK);
        let mut sent = packing.packets.iter().map(|packet| {
            // SAFETY: the caller vouches for the ranges.
            unsafe { self.send(packet, Direction::ToHost, |_| {}) }.map(|block| (packet, block))
        });
        let mut next = sent.next().transpose()?;
        while let Some((packet, mut block)) = next {
            next = sent.next().transpose()?;
            packet.unpack(block.content(self.current)?, ranges, slices);
        }
        let counters = &self.pools.counters;
        counters.downloaded_bytes.add(packing.bytes);
        counters.fused_copies.add(packing.saved);
        Ok(())
    }

    /// Takes a block, lets `fill` write to it, and enqueues the copies of `packet`.
    ///
    /// # Safety
    /// Its runs must lie within the buffer, until the work on the stream is done.
    unsafe fn send(
        self,
        packet: &Packet,
        direction: Direction,
        fill: impl FnOnce(&mut [MaybeUninit<u8>]),
    ) -> Result<PinnedBlock, Error> {
        let (current, stream, pools) = (self.current, self.stream, self.pools);
        let is_scattered = packet.runs.len() >= MANY_RUNS;
        let kernel = is_scattered.then(|| Scatter::get(current, pools)).flatten();
        // The kernel's table follows the data.
        let entries = kernel.map_or(0, |_| Scatter::entries(packet.runs.iter().map(|it| it.len)));
        let size = packet.size();
        let mut block = PinnedBlock::new(current, pools, size + entries * size_of::<Segment>())?;
        let host = block.memory() as u64;
        let (data, room) = block.content(current)?.split_at_mut(size);
        fill(data);
        let segments = packet.segments(direction, self.address, host);
        if let Some(kernel) = kernel {
            let table = Scatter::table(segments);
            room[..size_of_val(&*table)].copy_from_slice(bytes_of(&table));
            // SAFETY: the block is kept while it is busy, runs do not overlap, and the caller
            // vouches for the buffer. A block has fewer entries than bytes.
            let enqueue =
                || unsafe { kernel.enqueue(current, stream, host + size as u64, entries as u32) };
            block.use_on_stream(current, stream, enqueue)?;
        } else {
            let (segments, driver) = (Vec::from_iter(segments), pools.attributes.batch_driver());
            // SAFETY: the block is kept while it is busy, and the caller vouches for the buffer.
            let enqueue = || unsafe { copy::enqueue(current, stream, driver, &segments) };
            block.use_on_stream(current, stream, enqueue)?;
        }
        Ok(block)
    }
}
