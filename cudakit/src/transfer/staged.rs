//! Large copies of pageable memory, through pinned blocks.
//!
//! The driver stages such a copy on one thread, whose `memcpy` is several times slower than the
//! link. Here several threads take chunks from one list. Each has two blocks, so that it can work
//! on one while the device works on the other.

use std::{
    mem,
    mem::MaybeUninit,
    sync::{Arc, Mutex, mpsc},
    thread,
};

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaStream;

use super::{Host, threads, uncached::copy_non_temporal};
use crate::{
    device::{PinnedBlock, Pools},
    driver::{Current, Segment, copy},
    error::Error,
    memory::is_per_thread,
    telemetry::event,
    util::lock,
};

/// Below this, starting threads costs what they save.
const LEAST: usize = 16 << 20;
/// From this size a copy does not fit the processor's caches.
const HUGE: usize = 64 << 20;
const LEAST_SHARE: usize = 2 << 20;
const LEAST_CHUNK: usize = 512 << 10;
/// So many fill the link.
const MAX_THREADS: usize = 12;

/// How many threads should copy `bytes`. With one, the driver does as well.
#[inline]
pub(super) fn threads_for(bytes: usize) -> usize {
    match bytes {
        ..LEAST => 1,
        _ => threads::up_to((bytes / LEAST_SHARE).min(MAX_THREADS)),
    }
}

/// As [`copy_host`](super::copy_host). It waits for the whole copy.
///
/// # Safety
/// `device` must have as many bytes as `host`.
pub(super) unsafe fn copy_host(
    current: &Current,
    stream: &CudaStream,
    pools: &Arc<Pools>,
    device: u64,
    host: Host,
    threads: usize,
) -> Result<(), Error> {
    event!(DEBUG, "staging", bytes = host.len(), threads = threads);
    // One thread can wait for earlier work as well as many.
    current.synchronize_stream(stream)?;
    let default = pools.context.default_stream();
    // The per-thread stream would be another stream on each of the threads.
    let is_shareable = !is_per_thread(stream);
    let stream = if is_shareable { stream } else { &default };
    let is_download = matches!(host, Host::Destination(_));
    let job = &Job {
        stream,
        pools,
        is_huge: host.len() >= HUGE,
        threads,
        rest: Mutex::new((device, host)),
    };
    let new_worker = || -> Result<_, Error> {
        let mut stages = [Stage::new(current, job)?, Stage::new(current, job)?];
        // A download starts with the device, which can be busy while the threads start.
        for stage in stages.iter_mut().filter(|_| is_download) {
            stage.advance(current)?;
        }
        Ok(stages)
    };
    thread::scope(|scope| {
        let own = new_worker()?;
        let mut helpers = Vec::new();
        for _ in 1..threads {
            // A thread is given its stages once it exists, since they may hold chunks.
            let (sender, receiver) = mpsc::sync_channel(1);
            let help = move || receiver.recv().map_or(Ok(()), |stages| job.work(stages));
            let Ok(helper) = thread::Builder::new().spawn_scoped(scope, help) else {
                break;
            };
            helpers.push(helper);
            sender
                .send(new_worker()?)
                .expect("the helper waits for this");
        }
        Ok(threads::finish(|| job.work(own), helpers)?)
    })
}

/// One copy, which the threads share.
struct Job<'a> {
    stream: &'a CudaStream,
    pools: &'a Arc<Pools>,
    is_huge: bool,
    threads: usize,
    /// Both ends of what no thread has taken yet, which are as long.
    rest: Mutex<(u64, Host<'a>)>,
}

impl<'a> Job<'a> {
    /// The driver's calls for one chunk take about 15 us when threads contend, so chunks must be
    /// few.
    fn block_size(&self) -> usize {
        if self.is_huge { 2 << 20 } else { 1 << 20 }
    }

    /// Chunks shrink towards the end, so that the threads finish together and soon after the device.
    fn next_chunk(&self) -> Option<(u64, Host<'a>)> {
        let (device, host) = &mut *lock(&self.rest);
        let share = (host.len() / self.threads).next_multiple_of(LEAST_CHUNK);
        let len = share.clamp(LEAST_CHUNK, self.block_size()).min(host.len());
        let start = mem::replace(device, *device + len as u64);
        (len != 0).then(|| (start, host.take_front(len)))
    }

    fn work(&self, mut stages: [Stage; 2]) -> Result<(), DriverError> {
        let current = Current::enter(self.stream.context())?;
        while stages[0].advance(&current)? | stages[1].advance(&current)? {}
        Ok(())
    }
}

/// One block, and the chunk that is on its way through it.
struct Stage<'job, 'a> {
    job: &'job Job<'a>,
    block: PinnedBlock,
    /// Where the block's content goes once it has arrived.
    awaited: Option<&'a mut [MaybeUninit<u8>]>,
}

impl<'job, 'a> Stage<'job, 'a> {
    fn new(current: &Current, job: &'job Job<'a>) -> Result<Self, Error> {
        Ok(Self {
            job,
            block: PinnedBlock::new(current, job.pools, job.block_size())?,
            awaited: None,
        })
    }

    /// Finishes its chunk, and enqueues the copy of another. Returns false if none is left.
    fn advance(&mut self, current: &Current) -> Result<bool, DriverError> {
        let (job, block) = (self.job, self.block.memory() as u64);
        let content = self.block.content(current)?;
        match self.awaited.take() {
            Some(to) if job.is_huge => copy_non_temporal(to, &content[..to.len()]),
            Some(to) => to.copy_from_slice(&content[..to.len()]),
            None => {}
        }
        let Some((device, chunk)) = job.next_chunk() else {
            return Ok(false);
        };
        let bytes = chunk.len();
        let (to, from) = match chunk {
            Host::Source(source) => {
                content[..bytes].copy_from_slice(source);
                (device, block)
            }
            Host::Destination(destination) => {
                self.awaited = Some(destination);
                (block, device)
            }
        };
        let driver = job.pools.attributes.batch_driver();
        let segments = [Segment { to, from, bytes }];
        // SAFETY: the chunk fits the block, which is kept while it is busy. The job's maker vouches
        // for the device's end.
        let enqueue = || unsafe { copy::enqueue(current, job.stream, driver, &segments) };
        self.block.use_on_stream(current, job.stream, enqueue)?;
        Ok(true)
    }
}
