//! Launches under `CUDAKIT_DEBUG`, which are waited for and then checked.

use std::{collections::BTreeMap, ffi::c_void, slice, sync::Arc};

use cudakit_core::probe::{DriverError, is_earlier_fault};
use cudarc::driver::CudaStream;

use super::arg::Frame;
use crate::{
    driver::{Current, debug::WaitableStream},
    error::{KernelErrorKind, LaunchResult},
    memory::Guard,
    stream::Target,
    types::ArgType,
};

/// What is checked after one launch. A graph keeps one for each launch that it records.
#[derive(Debug)]
pub(crate) struct WatchedLaunch {
    pub(crate) kernel: String,
    arguments: Vec<GuardedArgument>,
}

/// An argument that has an address in a tensor with a guard.
#[derive(Debug)]
struct GuardedArgument {
    index: usize,
    is_read_only: bool,
    guard: Guard,
}

/// What watched work did wrong.
#[derive(Debug)]
pub(crate) enum Finding<'a> {
    /// It faulted, with this `CUresult`.
    Fault(u32),
    /// It changed the byte at `offset` in `guard`.
    Overrun { guard: &'a Guard, offset: usize },
}

impl WatchedLaunch {
    /// # Safety
    /// Each of `params` must point to an argument of the type at its position in `types`.
    unsafe fn new(
        kernel: &str,
        stream: &CudaStream,
        types: &[ArgType],
        params: &[*mut c_void],
    ) -> Self {
        let mut arguments = Vec::new();
        for (index, (given, param)) in types.iter().zip(params).enumerate() {
            let size = match given {
                ArgType::Value(value) => value.size,
                ArgType::Shared(_) | ArgType::Exclusive(_) | ArgType::Null => size_of::<u64>(),
            };
            // SAFETY: the caller vouches for that many bytes, and padding is a valid `MaybeUninit`.
            let bytes = unsafe { slice::from_raw_parts(param.cast(), size) };
            let guards = Guard::behind(bytes, stream).into_iter();
            arguments.extend(guards.map(|guard| GuardedArgument {
                index,
                is_read_only: matches!(given, ArgType::Shared(_)),
                guard,
            }));
        }
        let kernel = kernel.to_owned();
        Self { kernel, arguments }
    }

    /// The index of the argument that points into the tensor before `guard`. Of several, it is the
    /// first that the kernel may write through.
    pub(crate) fn argument_before(&self, guard: &Guard) -> Option<usize> {
        let same = (self.arguments.iter()).filter(|it| it.guard.address() == guard.address());
        same.min_by_key(|it| it.is_read_only).map(|it| it.index)
    }
}

/// Runs the work that `enqueue` gives to `stream`, which consists of `launches`, and checks it.
///
/// A fault of the stream's earlier work is an error and not a finding, and nothing is enqueued.
pub(crate) fn watch<'a>(
    stream: &WaitableStream,
    launches: &[&'a WatchedLaunch],
    enqueue: impl FnOnce() -> Result<(), DriverError>,
) -> Result<Option<Finding<'a>>, DriverError> {
    let arguments = launches.iter().flat_map(|it| &it.arguments);
    let guards = BTreeMap::from_iter(arguments.map(|it| (it.guard.address(), &it.guard)));
    stream.wait()?;
    guards.values().try_for_each(|guard| guard.fill(stream))?;

    // With CUDA_LAUNCH_BLOCKING=1 the launch itself reports the fault.
    if let Err(error) = enqueue().and_then(|()| stream.wait()) {
        return match error.code() {
            Some(code) if is_earlier_fault(&error) => Ok(Some(Finding::Fault(code))),
            _ => Err(error),
        };
    }
    for guard in guards.into_values() {
        if let Some(offset) = guard.first_change(stream)? {
            return Ok(Some(Finding::Overrun { guard, offset }));
        }
    }
    Ok(None)
}

impl Frame<'_, '_> {
    /// As [`lend`](Self::lend), and [watches](watch) the launch of `kernel` that `enqueue` makes.
    /// A launch that a graph records is watched at each replay instead.
    #[cold]
    pub(super) fn lend_watched(
        &mut self,
        current: &Current,
        target: Target,
        kernel: &str,
        enqueue: &dyn Fn(&mut [*mut c_void]) -> Result<(), DriverError>,
    ) -> LaunchResult {
        let types = Vec::from_iter(self.types());
        self.lend(target, &mut |params| {
            // SAFETY: `lend` gives the address of each argument's bytes, in the order of `types`.
            let launch = unsafe { WatchedLaunch::new(kernel, target.stream(), &types, params) };
            let Some(stream) = WaitableStream::new(current, target.stream())? else {
                enqueue(params)?;
                target.keep(|| Arc::new(launch));
                return Ok(());
            };
            let kind = match watch(&stream, &[&launch], || enqueue(params))? {
                None => return Ok(()),
                Some(Finding::Fault(code)) => KernelErrorKind::Fault { code },
                Some(Finding::Overrun { guard, offset }) => KernelErrorKind::Overrun {
                    // Each guard that was checked came from an argument of this launch.
                    index: launch.argument_before(guard).unwrap_or_default(),
                    bytes: guard.allocation_bytes(),
                    offset: guard.allocation_bytes() + offset,
                },
            };
            Err(kind.into())
        })
    }
}
