//! Host code as a node of a graph, and objects that a graph owns.

use std::{any::Any, mem};

use cudakit_core::probe::DriverError;
use cudarc::driver::sys::CUgraph;

use super::Recorder;
use crate::{
    device::Gpu,
    driver::{Current, node::*, stream::*},
    stream::{
        Enqueue,
        callback::{JobHandle, run_and_wait, run_apart},
    },
};

impl Recorder {
    /// Records a call of `call` on the host, at each replay. It runs as one of [`Gpu::callback`]
    /// does, and a panic goes no further than the panic hook. Feature: `control`.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn callback(&self, call: impl Fn() + Send + Sync + 'static) -> Result<(), DriverError> {
        let (stream, job_handle) = (self.target().stream(), JobHandle::new(move |_| call()));
        let _current = Current::enter(stream.context())?;
        // SAFETY: the stream is live, and the function takes any number, any number of times.
        unsafe { cuLaunchHostFunc(stream.cu_stream().addr(), run_and_wait, job_handle.0) }?;
        self.keep(job_handle);
        Ok(())
    }
}

/// Makes `object` a user object of a graph that another library owns. It is dropped, on a new
/// thread, once that graph, its clones and its executables are gone and their launches are done.
/// Feature: `control`.
///
/// For a graph of cudakit's, [`Recorder::keep`] is safe and simpler.
///
/// ```no_run
/// # use cudakit::{DeviceTensor, Gpu, cudarc::driver::sys::CUgraph};
/// # fn f(gpu: Gpu, theirs: CUgraph, weights: DeviceTensor<f32>) -> Result<(), cudakit::Error> {
/// unsafe { cudakit::control::attach_to_graph(&gpu, theirs, weights) }?;
/// # Ok(()) }
/// ```
///
/// # Errors
/// The driver refuses, and `object` is dropped.
///
/// # Safety
/// `graph` must be live, and no other thread may be using it.
#[doc(alias = "cuUserObjectCreate")]
pub unsafe fn attach_to_graph(
    gpu: &Gpu,
    graph: CUgraph,
    object: impl Any + Send,
) -> Result<(), DriverError> {
    let _current = gpu.enter()?;
    let (job_handle, mut handle) = (JobHandle::once(move || drop(object)), 0);
    let flags = CU_USER_OBJECT_NO_DESTRUCTOR_SYNC;
    // SAFETY: the destructor takes any number, and the call writes one handle.
    unsafe { cuUserObjectCreate(&mut handle, job_handle.0, run_apart, 1, flags) }?;
    mem::forget(job_handle);
    // SAFETY: the object is live, and the caller vouches for the graph.
    let retained = unsafe { cuGraphRetainUserObject(graph.cast(), handle, 1, 0) };
    // SAFETY: this is the reference that it was created with.
    retained.and(unsafe { cuUserObjectRelease(handle, 1) })
}
