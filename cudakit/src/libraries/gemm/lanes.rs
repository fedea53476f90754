//! The plans and the workspace of each stream.
//!
//! Products on one stream follow one another anyway, so one lock covers all that they share. Those on two
//! streams share nothing, and can overlap on the host and on the device.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::plan::{Addresses, Plan, Problem};
use crate::{
    device::Gpu,
    driver::callback,
    error::Error,
    libraries::{
        api::cublaslt::bindings::Api, describe::sgemm::Product, handles::HandleGuard,
        workspace::Workspace,
    },
    stream::Target,
};

/// With more streams than this, a new one takes over the oldest lane.
const LANES: usize = 16;
/// With this many plans, a lane drops them all. Prompts of every length would otherwise add them without end.
const MAX_PLANS: usize = 4096;
/// Stands for the stream of every recording. No stream has this handle.
const RECORDINGS: usize = 3;

/// A lane for each of the streams that have come last.
///
/// Any stream may use any lane, since a workspace is ordered like any tensor. So it does no harm if two threads
/// race for one, or if a new stream has the handle of an old one.
#[derive(Default)]
pub(super) struct Lanes {
    /// The complement of each lane's stream, so that an unused lane is not the default stream's.
    streams: [AtomicUsize; LANES],
    lanes: [Mutex<Lane>; LANES],
    taken: AtomicUsize,
}

#[derive(Default)]
pub(super) struct Lane {
    plans: BTreeMap<Problem, Box<Plan>>,
    /// Made for the first algorithm that needs it.
    workspace: Option<Workspace>,
}

impl Lanes {
    #[inline]
    pub(super) fn lock(&self, target: Target<'_>) -> Result<MutexGuard<'_, Lane>, Error> {
        let stream = match target.is_recording() {
            true => !RECORDINGS,
            false => !target.stream().cu_stream().addr(),
        };
        let found = self
            .streams
            .iter()
            .position(|it| it.load(Relaxed) == stream);
        let index = found.unwrap_or_else(|| {
            let index = self.taken.fetch_add(1, Relaxed) % LANES;
            self.streams[index].store(stream, Relaxed);
            index
        });
        Ok(callback::lock_or_refuse(
            &self.lanes[index],
            "cublasLtMatmul",
        )?)
    }
}

impl Lane {
    /// # Safety
    /// `addresses` must hold the buffers of `product`, which is of `problem`, until `target` has done the work.
    #[inline]
    pub(super) unsafe fn enqueue(
        &mut self,
        (gpu, guard): (&Gpu, &HandleGuard<'_, Api>),
        target: Target<'_>,
        (problem, product): (&Problem, &Product),
        addresses: &Addresses,
    ) -> Result<(), Error> {
        let plan = match self.plans.get_mut(problem) {
            Some(plan) => plan,
            None => {
                let plan = Plan::new(guard, problem, addresses, Workspace::bytes(gpu))?;
                add(&mut self.plans, problem, plan)
            }
        };
        let (stream, needs_workspace) =
            (target.stream().cu_stream().cast(), plan.needs_workspace());
        let mut enqueue = |workspace, bytes| {
            // SAFETY: the caller vouches for the buffers, and the workspace is lent.
            Ok(unsafe { plan.enqueue(guard, stream, product, addresses, (workspace, bytes)) }?)
        };
        match &mut self.workspace {
            _ if !needs_workspace => enqueue(0, 0),
            _ if target.is_recording() => Workspace::lend_of_graph(gpu, target, enqueue),
            Some(workspace) => workspace.lend(target, enqueue),
            none => none.insert(Workspace::new(gpu)?).lend(target, enqueue),
        }
    }
}

#[cold]
fn add<'a>(
    plans: &'a mut BTreeMap<Problem, Box<Plan>>,
    problem: &Problem,
    plan: Plan,
) -> &'a mut Box<Plan> {
    if plans.len() >= MAX_PLANS {
        plans.clear();
    }
    plans.entry(*problem).or_insert(Box::new(plan))
}
