//! Host code that the driver calls: in stream order, as a node of a graph, and when a graph dies.
//!
//! The driver's own thread may neither unwind nor call CUDA, and any closure might do both. So the
//! driver gets only a number, and the closure of that number runs on a thread of its own, under
//! the rules of [`driver::callback`](crate::driver::callback).

use std::{
    collections::BTreeMap,
    mem, panic,
    panic::AssertUnwindSafe,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
};

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaContext;

use crate::{
    device::Gpu,
    driver::{
        Current, Event,
        callback::run::{Pending, run as run_as_callback},
        stream::*,
    },
    error::Error,
    util::{debug_fields, lock},
};

type Job = Arc<dyn Fn() + Send + Sync>;

static JOBS: Mutex<BTreeMap<usize, Job>> = Mutex::new(BTreeMap::new());

/// A listed job, which dropping this takes off the list.
pub(crate) struct JobHandle(pub(crate) usize);

impl JobHandle {
    /// `job` is given its own number.
    pub(crate) fn new(job: impl Fn(usize) + Send + Sync + 'static) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(1);

        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let pending = Pending::new();
        let job = move || {
            let _pending = &pending;
            job(number);
        };
        lock(&JOBS).insert(number, Arc::new(job));
        Self(number)
    }

    /// For a job that takes itself off the list. Forget the handle once the driver has its number.
    pub(crate) fn once(job: impl FnOnce() + Send + 'static) -> Self {
        let job = Mutex::new(Some(job));
        Self::new(move |number| {
            let (_handle, job) = (Self(number), lock(&job).take());
            if let Some(job) = job {
                job();
            }
        })
    }
}

impl Drop for JobHandle {
    fn drop(&mut self) {
        // The job's own destructor must find the list unlocked.
        let job = lock(&JOBS).remove(&self.0);
        drop(job);
    }
}

/// Runs the job of this number, if it is listed.
fn run(number: usize) {
    let job = lock(&JOBS).get(&number).cloned();
    // The panic hook has reported a panic. Dropping its payload can panic again.
    let attempt = move || {
        drop(panic::catch_unwind(AssertUnwindSafe(move || {
            job.map(|job| job())
        })))
    };
    mem::forget(panic::catch_unwind(AssertUnwindSafe(attempt)));
}

/// Starts `work` on a new thread, or drops it if the system has none.
fn spawn(work: impl FnOnce() + Send + 'static) {
    _ = thread::Builder::new()
        .name("cudakit-callback".into())
        .spawn(work);
}

pub(crate) extern "system" fn run_and_wait(number: usize) {
    let (running, end) = mpsc::channel::<()>();
    spawn(move || run_as_callback(|| run(number), || drop(running)));
    // It returns when the sender is dropped.
    _ = end.recv();
}

pub(crate) extern "system" fn run_apart(number: usize) {
    spawn(move || run(number));
}

/// A closure that [`Gpu::callback`] has enqueued. Dropping this does not cancel it.
/// Feature: `control`.
pub struct Callback<R> {
    outcome: Arc<Mutex<Option<thread::Result<R>>>>,
    done: Event,
    context: Arc<CudaContext>,
}

impl<R> Callback<R> {
    /// Waits for the closure, and gives its result or, as joining a thread does, its panic.
    ///
    /// # Errors
    /// The work before it failed, or the system had no thread for it. Then it did not run.
    pub fn join(self) -> Result<thread::Result<R>, Error> {
        self.done.synchronize(&Current::enter(&self.context)?)?;
        lock(&self.outcome).take().ok_or_else(|| Error::Io {
            action: "start a thread for a callback".into(),
            error: std::io::ErrorKind::WouldBlock.into(),
        })
    }
}

debug_fields!(Callback<R>);

impl Gpu {
    /// Runs `call` on the host after the stream's earlier work, and before its later work.
    /// Feature: `control`.
    ///
    /// It runs on a new thread while the stream waits, and a panic stops there. The safest callback sends
    /// a message to another thread, and returns.
    ///
    /// ```no_run
    /// use std::time::Instant;
    ///
    /// let gpu = cudakit::Gpu::open(0)?;
    /// let reached = gpu.callback(Instant::now)?;
    /// println!("the stream got there at {:?}", reached.join()?.unwrap());
    /// # Ok::<(), cudakit::Error>(())
    /// ```
    ///
    /// # What a callback may do
    /// Many driver calls wait for a stream with a lock held, so a callback that calls the driver can deadlock.
    /// cudakit guards its own calls, and refuses with [`DriverError::InCallback`]:
    ///
    /// | In a callback | Result |
    /// |---|---|
    /// | dropping any of cudakit's objects | it is freed just after the callback returns, which can be after [`Callback::join`] has |
    /// | loading a module, `Pools::trim`, `GreenContext::gpu`, or a cuBLAS or cuDNN call that needs a new handle | refused, since these wait for the whole context |
    /// | waiting for a stream, an event or a copy | refused after 3 s, since the work may be queued behind the callback |
    /// | launching or recording a kernel whose local memory exceeds the context's stack size (`CU_LIMIT_STACK_SIZE`) | refused, since growing the stack waits for the whole context; launch the kernel once beforehand, or raise the limit |
    /// | beginning a capture while another thread waits for the context, as when it drops a module | refused after 250 ms |
    /// | any other call | refused only if another thread stays in a driver call for 250 ms, as in a module load, a large pageable upload or a launch into a full queue |
    ///
    /// The drops that an earlier callback postponed count as another thread: if one unpins memory or unloads a
    /// module, it waits for the next callback, whose calls are then refused. A thread that only synchronises
    /// or downloads does not stop a callback's calls. While any callback is enqueued or is part of a graph,
    /// each of cudakit's driver calls takes a lock.
    ///
    /// A callback can still hang if it:
    /// - calls cudarc or the driver directly, or drops one of cudarc's objects;
    /// - calls cudakit while another thread is blocked inside cudarc, cuBLAS or cuDNN;
    /// - makes a cuBLAS or cuDNN call for which the library has to load kernels;
    /// - replays a graph with a kernel for which the stack has yet to grow;
    /// - uses a tensor, or the device pool's retention, at the same moment as a second thread, while a third
    ///   starts a call that waits for the context;
    /// - enqueues so much work behind itself that the driver's queue is full;
    /// - waits for a thread that is waiting for the stream.
    ///
    /// # Errors
    /// The driver refuses.
    #[doc(alias("cuLaunchHostFunc", "cudaLaunchHostFunc"))]
    pub fn callback<R: Send + 'static>(
        &self,
        call: impl FnOnce() -> R + Send + 'static,
    ) -> Result<Callback<R>, DriverError> {
        let outcome = Arc::new(Mutex::new(None));
        let slot = Arc::clone(&outcome);
        let job_handle = JobHandle::once(move || {
            let result = panic::catch_unwind(AssertUnwindSafe(call));
            *lock(&slot) = Some(result);
        });
        let (current, stream) = (self.enter()?, self.stream());
        // SAFETY: the stream is live, and the function takes any number, any number of times.
        unsafe { cuLaunchHostFunc(stream.cu_stream().addr(), run_and_wait, job_handle.0) }?;
        mem::forget(job_handle);
        Ok(Callback {
            outcome,
            done: Event::after(&current, stream)?,
            context: Arc::clone(self.context()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_for_one_call_runs_once_however_often_the_driver_calls() {
        let count = Arc::new(AtomicUsize::new(0));
        let seen = Arc::clone(&count);
        let job_handle = JobHandle::once(move || _ = seen.fetch_add(1, Ordering::Relaxed));
        run_and_wait(job_handle.0);
        run_and_wait(job_handle.0);
        assert_eq!(Arc::into_inner(count).unwrap().into_inner(), 1);
    }

    #[test]
    fn a_panic_whose_payload_panics_too_does_not_reach_the_driver() {
        struct Bomb(Arc<AtomicUsize>);
        impl Drop for Bomb {
            fn drop(&mut self) {
                self.0.fetch_add(1, Ordering::Relaxed);
                panic!("again");
            }
        }
        let count = Arc::new(AtomicUsize::new(0));
        let bomb = Bomb(Arc::clone(&count));
        let job_handle = JobHandle::once(|| panic::panic_any(bomb));
        run_and_wait(job_handle.0);
        assert_eq!(count.load(Ordering::Relaxed), 1);
    }
}
