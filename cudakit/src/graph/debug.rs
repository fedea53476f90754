//! Replays under `CUDAKIT_DEBUG`, which are waited for and then checked as a whole.

use std::collections::BTreeSet;

use cudakit_core::probe::call_error;

use super::Graph;
use crate::{
    driver::{Current, debug::WaitableStream},
    error::Error,
    launch::debug::{Finding, WatchedLaunch, watch},
    memory::StreamRef,
};

impl Graph {
    /// Replays the graph on `stream`, which is of its context, and [watches](watch) it.
    #[cold]
    pub(super) fn launch_watched(&self, stream: StreamRef) -> Result<(), Error> {
        let current = Current::enter(self.order.context())?;
        let Some(waitable) = WaitableStream::new(&current, stream.get())? else {
            return Ok(self.enqueue(stream)?);
        };
        let objects = self.objects.values();
        let launches: Vec<&WatchedLaunch> = objects.filter_map(|it| it.downcast_ref()).collect();
        match watch(&waitable, &launches, || self.enqueue(stream))? {
            None => Ok(()),
            Some(finding) => Err(blame(&launches, finding)),
        }
    }
}

/// The error that lists each of `launches` that can have caused `finding`.
fn blame(launches: &[&WatchedLaunch], finding: Finding) -> Error {
    match finding {
        Finding::Fault(code) if launches.is_empty() => call_error("cuGraphLaunch", code).into(),
        Finding::Fault(code) => Error::GraphFault {
            kernels: distinct(launches.iter().map(|it| it.kernel.clone())),
            code,
        },
        Finding::Overrun { guard, offset } => {
            let arguments = (launches.iter())
                .filter_map(|it| Some((it.kernel.clone(), it.argument_before(guard)?)));
            Error::GraphOverrun {
                arguments: distinct(arguments),
                bytes: guard.allocation_bytes(),
                offset: guard.allocation_bytes() + offset,
            }
        }
    }
}

/// Each of `items` once, sorted.
fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    Vec::from_iter(BTreeSet::from_iter(items))
}
