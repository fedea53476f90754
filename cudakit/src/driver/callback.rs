//! Keeping a host callback's driver calls from waiting for the callback itself.
//!
//! A stream waits for its callback. Many driver calls wait for a stream while they hold a lock
//! inside the driver: loading a module, unpinning memory, a copy of pageable memory, a launch into a
//! full queue. A callback that makes any call which needs that lock, even creating an event, never
//! returns. Three rules prevent that:
//!
//! 1. A destructor that runs in a callback does its work [after the callback](outside). That
//!    includes cudarc's destructors of [streams and contexts](keep_alive).
//! 2. A callback makes a call only while no other thread is in one. If another thread's call does
//!    not end soon, it is presumably waiting for the callback, whose call is then refused. The
//!    same goes for [a lock of ours](lock_or_refuse) that is held during such a call.
//! 3. A callback never blocks in a wait for the device. It [polls](poll), for a limited time.

#[cfg(feature = "control")]
pub(crate) mod run;

use std::{
    cell::{Cell, RefCell},
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError, TryLockError,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use cudakit_core::probe::{DriverError, in_callback};

use crate::util::lock;

/// How long a callback waits for the driver calls of other threads to end.
pub(super) const CALL_TIMEOUT: Duration = Duration::from_millis(250);
/// How long a callback waits for work on the device.
const DEVICE_TIMEOUT: Duration = Duration::from_secs(3);

thread_local! {
    static IS_RUNNING: Cell<bool> = const { Cell::new(false) };
    static POSTPONED: RefCell<Vec<Box<dyn FnOnce()>>> = const { RefCell::new(Vec::new()) };
}

/// The number of callbacks that are running, enqueued, or part of a graph.
static PENDING: AtomicUsize = AtomicUsize::new(0);

/// Whether a stream of this process may be waiting for a callback.
#[inline(always)]
pub(crate) fn any_pending() -> bool {
    cfg!(feature = "control") && PENDING.load(Ordering::Relaxed) != 0
}

/// Whether this thread is running a callback.
#[inline]
pub(crate) fn is_running() -> bool {
    any_pending() && IS_RUNNING.get()
}

/// Runs `work` now or, in a callback, once the callback has returned. Postponed work keeps its
/// order.
#[inline]
pub(crate) fn outside(work: impl FnOnce() + 'static) {
    match is_running() {
        true => POSTPONED.with_borrow_mut(|all| all.push(Box::new(work))),
        false => work(),
    }
}

/// In a callback, keeps `object` alive until the callback has returned. Call it before letting go of
/// a stream or a context of cudarc's, whose last holder calls the driver.
#[inline]
pub(crate) fn keep_alive<T: 'static>(object: &Arc<T>) {
    if is_running() {
        let object = Arc::clone(object);
        outside(move || drop(object));
    }
}

/// Takes a lock that other threads hold during driver calls, in order to make `call`. A callback
/// waits only briefly, since the holder may be waiting for that callback.
#[inline]
pub(crate) fn lock_or_refuse<'a, T>(
    mutex: &'a Mutex<T>,
    call: &'static str,
) -> Result<MutexGuard<'a, T>, DriverError> {
    if !is_running() {
        return Ok(lock(mutex));
    }
    retry(call, CALL_TIMEOUT, || match mutex.try_lock() {
        Ok(guard) => Ok(Some(guard)),
        Err(TryLockError::Poisoned(error)) => Ok(Some(error.into_inner())),
        Err(TryLockError::WouldBlock) => Ok(None),
    })
}

/// Refuses `call`, which waits for the whole context, if this thread is running a callback.
pub(crate) fn forbid(call: &'static str) -> Result<(), DriverError> {
    match is_running() {
        true => Err(in_callback(call)),
        false => Ok(()),
    }
}

/// Stands in for the wait `call` in a callback, where the work may be waiting for that callback.
pub(super) fn poll(
    call: &'static str,
    mut is_done: impl FnMut() -> Result<bool, DriverError>,
) -> Result<(), DriverError> {
    retry(call, DEVICE_TIMEOUT, || Ok(is_done()?.then_some(())))
}

/// Repeats `attempt` until it gives a value, or refuses `call` after `limit`.
#[cold]
fn retry<R>(
    call: &'static str,
    limit: Duration,
    mut attempt: impl FnMut() -> Result<Option<R>, DriverError>,
) -> Result<R, DriverError> {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt()? {
            return Ok(value);
        }
        if start.elapsed() > limit {
            return Err(in_callback(call));
        }
        thread::sleep(Duration::from_micros(50));
    }
}

/// How an entry point can meet a callback.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Blocking {
    /// It holds no lock while it waits, or touches only the thread's own state.
    Harmless,
    /// It may wait with a lock held, for work that was enqueued before the call.
    Possible,
    /// It waits for the whole context, and so for a callback that is enqueued during the call too.
    Certain,
}

impl Blocking {
    /// The waits, and the calls that are `Certain`, are as seen on an H100 under driver 580.
    pub(super) const fn of(call: &str) -> Self {
        match call.as_bytes() {
            b"cuCtxSynchronize"
            | b"cuEventSynchronize"
            | b"cuStreamSynchronize"
            | b"cuCtxPopCurrent_v2"
            | b"cuThreadExchangeStreamCaptureMode"
            | b"cuGetErrorName"
            | b"cuGetErrorString" => Self::Harmless,
            b"cuModuleLoadData"
            | b"cuModuleLoadDataEx"
            | b"cuModuleUnload"
            | b"cuLibraryGetModule"
            | b"cuLibraryUnload"
            | b"cuMemFree_v2"
            | b"cuMemFreeHost"
            | b"cuMemHostUnregister"
            | b"cuArrayDestroy" => Self::Certain,
            _ => Self::Possible,
        }
    }

    /// Whether the call needs a [`CallPermit`]. A program with no callback pays one load for a
    /// launch.
    #[inline(always)]
    pub(super) fn needs_permit(self) -> bool {
        match self {
            Self::Harmless => false,
            Self::Possible => any_pending(),
            Self::Certain => true,
        }
    }
}

/// The driver calls that are in progress.
struct Calls {
    /// Those of callbacks, counted from when they start to wait for a permit.
    by_callbacks: usize,
    by_others: usize,
}

static CALLS: Mutex<Calls> = Mutex::new(Calls {
    by_callbacks: 0,
    by_others: 0,
});
static CALL_ENDED: Condvar = Condvar::new();

/// The right to make one driver call. A callback's never overlaps that of an ordinary thread.
pub(super) struct CallPermit {
    is_callback: bool,
}

impl CallPermit {
    #[cold]
    pub(super) fn take(call: &'static str, blocking: Blocking) -> Result<Self, DriverError> {
        if blocking == Blocking::Certain {
            forbid(call)?;
        }
        let (mut calls, is_callback) = (lock(&CALLS), is_running());
        if !is_callback {
            let calls = CALL_ENDED.wait_while(calls, |it| it.by_callbacks != 0);
            calls.unwrap_or_else(PoisonError::into_inner).by_others += 1;
            return Ok(Self { is_callback });
        }
        calls.by_callbacks += 1;
        let permit = Self { is_callback };
        let waited = CALL_ENDED.wait_timeout_while(calls, CALL_TIMEOUT, |it| it.by_others != 0);
        let (calls, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        drop(calls);
        match wait.timed_out() {
            true => Err(in_callback(call)),
            false => Ok(permit),
        }
    }
}

impl Drop for CallPermit {
    fn drop(&mut self) {
        let mut calls = lock(&CALLS);
        // No one waits unless a callback is calling.
        if calls.by_callbacks != 0 {
            CALL_ENDED.notify_all();
        }
        match self.is_callback {
            true => calls.by_callbacks -= 1,
            false => calls.by_others -= 1,
        }
    }
}
