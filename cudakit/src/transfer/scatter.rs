//! Many small copies by one kernel, which reaches pinned memory directly.
//!
//! The copy engine takes about two microseconds for each copy, however small, in a batch too.

use cudakit_core::{probe::DriverError, target::ArtifactKind};
use cudarc::driver::CudaStream;

use crate::{
    device::Pools,
    driver::{Current, RawFunction, RawLaunch, RawModule, Segment, callback},
    telemetry::event,
};

/// It is written by hand for an old target, so that it needs no toolkit and any driver compiles it.
const PTX: &str = concat!(include_str!("scatter.ptx"), "\0");
const WARPS: u32 = 4;
/// The most bytes for one warp, whose accesses to the host wait for each other.
const SHARE: usize = 2 << 10;

/// The kernel, in one context.
#[derive(Debug, Clone, Copy)]
pub(super) struct Scatter<'a>(&'a RawFunction);

impl<'a> Scatter<'a> {
    /// It is loaded on first use. `None` if the driver refuses, as when its compiler is turned off.
    pub(super) fn get(current: &Current, pools: &'a Pools) -> Option<Self> {
        let load = || {
            // SAFETY: it is PTX with a closing NUL.
            let module =
                unsafe { RawModule::load(&pools.context, ArtifactKind::Ptx, PTX.as_bytes()) };
            let module = module.map_err(|failure| failure.error)?;
            let function = module.function(current, c"cudakit_copy_segments")?;
            Ok((module, function))
        };
        let warn = |error: &DriverError| {
            event!(WARN, "ranges are copied singly", error = error.to_string());
        };
        let loaded = match callback::is_running() {
            // A load waits for the callback, whichever thread makes it.
            true => pools.scatter.get()?,
            false => pools.scatter.get_or_init(|| load().inspect_err(warn).ok()),
        };
        loaded.as_ref().map(|(_, function)| Self(function))
    }

    /// The length of the table for segments of these sizes.
    pub(super) fn entries(sizes: impl Iterator<Item = usize>) -> usize {
        sizes.map(|bytes| bytes.div_ceil(SHARE)).sum()
    }

    /// The table for `segments`, whose ends are equal modulo 16.
    pub(super) fn table(segments: impl Iterator<Item = Segment>) -> Vec<Segment> {
        let shares = |whole: Segment| {
            (0..whole.bytes).step_by(SHARE).map(move |at| Segment {
                to: whole.to + at as u64,
                from: whole.from + at as u64,
                bytes: SHARE.min(whole.bytes - at),
            })
        };
        segments.flat_map(shares).collect()
    }

    /// # Safety
    /// `table` must be pinned memory with `count` entries of a [`table`](Self::table), which is not
    /// empty. It and each end must be valid until the device is done, and no destination may overlap
    /// another end.
    pub(super) unsafe fn enqueue(
        self,
        current: &Current,
        stream: &CudaStream,
        mut table: u64,
        mut count: u32,
    ) -> Result<(), DriverError> {
        let launch = RawLaunch {
            grid: [count.div_ceil(WARPS), 1, 1],
            block: [WARPS * 32, 1, 1],
            ..RawLaunch::default()
        };
        let mut params = [(&raw mut table).cast(), (&raw mut count).cast()];
        // SAFETY: these are the kernel's parameters, and the caller vouches for the table.
        unsafe { launch.enqueue(current, self.0, stream, &mut params) }
    }
}
