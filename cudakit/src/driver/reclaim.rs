//! Freeing the driver's objects at a moment when that is safe.
//!
//! A destructor cannot always do its work at once. In a host callback it must not call the driver.
//! While a capture is open it must not wait for the context, which would ruin the capture. So each
//! destructor hands its work to a function here, which runs it now or as soon as it can.

use std::{
    borrow::Borrow,
    collections::BTreeMap,
    mem,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use cudakit_core::probe::{DriverError, call_error, in_callback};
use cudarc::driver::{CudaContext, CudaStream};

use super::{Current, Event, callback, code, wait_before_free};
use crate::util::lock;

/// How long a new capture waits for the open ones to close, when there is work to run between them.
/// Each capture that gives up adds as much again, until that work has run. Doubling would all but
/// hang a program whose open captures keep waiting for new ones.
const CAPTURE_TIMEOUT: Duration = Duration::from_millis(250);

/// Calls `free` with `context` current: now, or after the callback that this thread is running.
#[inline]
pub(crate) fn release(context: &Arc<CudaContext>, free: impl FnOnce(&Current) + 'static) {
    let run = move |context: &CudaContext| {
        if let Some(current) = Current::for_drop(context) {
            free(&current);
        }
    };
    if !callback::is_running() {
        return run(context);
    }
    let context = Arc::clone(context);
    callback::outside(move || run(&context));
}

/// As [`release`], after a wait for `events`. If the driver refuses the wait, `free` is
/// [parked](park).
pub(crate) fn after_events(
    context: &Arc<CudaContext>,
    events: Vec<impl Borrow<Event> + 'static>,
    free: impl FnOnce(&Current) + Send + 'static,
) {
    let own = Arc::clone(context);
    release(context, move |current| {
        match (events.iter()).all(|it| wait_before_free(|| it.borrow().synchronize(current))) {
            true => free(current),
            false => park(&own, free),
        }
    });
}

/// Waits for all work in `context` and calls `free`: now, or when the open captures have closed.
pub(crate) fn when_idle(context: &Arc<CudaContext>, free: impl FnOnce(&Current) + Send + 'static) {
    Job::new(context, free).submit();
}

/// As [`when_idle`], for code, whose unloading ruins a capture too. No capture opens while `free`
/// runs. Unless the code `may_be_running`, there is no wait for the context.
pub(crate) fn unload(
    context: &Arc<CudaContext>,
    may_be_running: bool,
    free: impl FnOnce(&Current) + Send + 'static,
) {
    let mut job = Job::new(context, free);
    (job.needs_idle, job.excludes_captures) = (may_be_running, true);
    job.submit();
}

/// Calls `free` after the next wait for the whole context that is made here for another reason.
///
/// It is for a destructor whose own wait the driver has refused, because of a capture that the
/// application began. We cannot see that capture end.
pub(crate) fn park(context: &Arc<CudaContext>, free: impl FnOnce(&Current) + Send + 'static) {
    let job = Job::new(context, free);
    lock(&Gate::of(context).state).parked.push(job);
}

/// Waits for all work in the context. While a capture is open it fails as the driver would, but
/// leaves the capture whole.
pub(crate) fn drain_context(current: &Current, context: &CudaContext) -> Result<(), DriverError> {
    let gate = Gate::of(context);
    let mut state = lock(&gate.state);
    if state.open != 0 {
        let code = code::STREAM_CAPTURE_UNSUPPORTED;
        return Err(call_error("cuCtxSynchronize", code));
    }
    let _closed = gate.close(&mut state);
    drop(state);
    current.synchronize()
}

/// Waits for the context and frees what is [parked](park), if anything is.
pub(crate) fn free_parked(context: &Arc<CudaContext>) {
    let has_parked = !lock(&Gate::of(context).state).parked.is_empty();
    if has_parked {
        when_idle(context, |_| ());
    }
}

/// Waits for the context or, while a capture is open, for `stream`.
pub(crate) fn drain(current: &Current, stream: &CudaStream) -> Result<(), DriverError> {
    match drain_context(current, stream.context()) {
        Err(error) if error.code() == Some(code::STREAM_CAPTURE_UNSUPPORTED) => {
            current.synchronize_stream(stream)
        }
        other => other,
    }
}

/// The work of one destructor.
struct Job {
    context: Arc<CudaContext>,
    needs_idle: bool,
    excludes_captures: bool,
    free: Box<dyn FnOnce(&Current) + Send>,
}

impl Job {
    fn new(context: &Arc<CudaContext>, free: impl FnOnce(&Current) + Send + 'static) -> Self {
        Self {
            context: Arc::clone(context),
            needs_idle: true,
            excludes_captures: false,
            free: Box::new(free),
        }
    }

    fn submit(self) {
        let gate = Gate::of(&self.context);
        callback::outside(move || {
            let mut state = lock(&gate.state);
            state.deferred.push(self);
            gate.flush(state);
        });
    }

    fn run(self) {
        if let Some(current) = Current::for_drop(&self.context) {
            (self.free)(&current);
        }
    }
}

/// Keeps one device's captures apart from the waits for its contexts. The contexts count together,
/// since one can be part of another. The lock is never held during a driver call.
#[derive(Default)]
struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The captures that are open, or about to open.
    open: usize,
    /// The threads that are waiting for a context or unloading code.
    closers: usize,
    /// The jobs that wait for the last capture to close.
    deferred: Vec<Job>,
    /// The jobs whose wait the driver refused.
    parked: Vec<Job>,
    /// The number of the next capture to open.
    next: u64,
    /// Set when a capture gave up waiting for those below this number, until one of those closes.
    gave_up_below: Option<u64>,
    /// What has been added to [`CAPTURE_TIMEOUT`] since the deferred jobs last ran.
    extra_wait: Duration,
}

impl Gate {
    fn of(context: &CudaContext) -> &'static Self {
        static ALL: Mutex<BTreeMap<usize, &Gate>> = Mutex::new(BTreeMap::new());

        let new = || &*Box::leak(Box::default());
        lock(&ALL).entry(context.ordinal()).or_insert_with(new)
    }

    fn close(&self, state: &mut State) -> Closed<'_> {
        state.closers += 1;
        Closed(self)
    }

    /// Runs the deferred jobs unless a capture is open, with one wait for each of their contexts.
    /// That wait also frees the context's parked jobs.
    fn flush(&self, mut state: MutexGuard<State>) {
        if state.open != 0 || state.deferred.is_empty() {
            return;
        }
        let (deferred, parked) = (mem::take(&mut state.deferred), mem::take(&mut state.parked));
        state.extra_wait = Duration::ZERO;
        let closed = self.close(&mut state);
        drop(state);
        self.changed.notify_all();

        let mut is_idle = BTreeMap::new();
        for job in deferred.iter().filter(|job| job.needs_idle) {
            is_idle.entry(job.context.cu_ctx()).or_insert_with(|| {
                Current::for_drop(&job.context)
                    .is_none_or(|it| wait_before_free(|| it.synchronize()))
            });
        }
        let is_due =
            |job: &Job| !job.needs_idle || is_idle.get(&job.context.cu_ctx()) == Some(&true);
        let (due, refused): (Vec<_>, _) = parked.into_iter().chain(deferred).partition(is_due);
        lock(&self.state).parked.extend(refused);

        let (unloads, others): (Vec<_>, _) = due.into_iter().partition(|it| it.excludes_captures);
        unloads.into_iter().for_each(Job::run);
        // The other jobs drop the application's own objects, whose destructors may open a capture.
        drop(closed);
        others.into_iter().for_each(Job::run);
    }

    /// Waits while `condition` holds, for at most `limit`. Also returns whether the time ran out.
    fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        limit: Duration,
        condition: impl FnMut(&mut State) -> bool,
    ) -> (MutexGuard<'a, State>, bool) {
        let waited = self.changed.wait_timeout_while(state, limit, condition);
        let (state, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        (state, wait.timed_out())
    }
}

/// No capture opens on the device until this is dropped.
struct Closed<'a>(&'a Gate);

impl Drop for Closed<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).closers -= 1;
        self.0.changed.notify_all();
    }
}

/// Counts as one open capture on a device.
pub(super) struct OpenCapture {
    gate: &'static Gate,
    number: u64,
}

impl OpenCapture {
    /// Waits until no thread is waiting for the device's contexts. In a callback, which such a
    /// thread would be waiting for, it fails instead.
    pub(super) fn new(context: &CudaContext) -> Result<Self, DriverError> {
        let gate = Gate::of(context);
        // Threads whose captures always overlap would put the deferred jobs off for ever, so a new
        // capture lets the open ones close first. They may be waiting for it, hence the limit.
        let state = lock(&gate.state);
        let limit = CAPTURE_TIMEOUT + state.extra_wait;
        let (mut state, gave_up) = gate.wait(state, limit, |it| {
            it.open != 0 && !it.deferred.is_empty() && it.gave_up_below.is_none()
        });
        let number = state.next;
        if gave_up {
            state.gave_up_below = Some(number);
            state.extra_wait += CAPTURE_TIMEOUT;
        }
        state.next += 1;
        state.open += 1;
        let open = Self { gate, number };

        let limit = match callback::is_running() {
            true => callback::CALL_TIMEOUT,
            false => Duration::MAX,
        };
        let (state, gave_up) = gate.wait(state, limit, |it| it.closers != 0);
        drop(state);
        let call = "cuStreamBeginCapture_v2";
        match gave_up {
            true => Err(in_callback(call)),
            false => Ok(open),
        }
    }
}

impl Drop for OpenCapture {
    fn drop(&mut self) {
        let (gate, number) = (self.gate, self.number);
        callback::outside(move || {
            let mut state = lock(&gate.state);
            state.open -= 1;
            state.gave_up_below.take_if(|below| number < *below);
            gate.flush(state);
        });
    }
}
