//! Devices, streams, explicit graphs, launch attributes, libraries and green contexts.
//!
//! This is the feature `control`. It also adds methods to [`Gpu`](crate::Gpu),
//! [`Launch`](crate::Launch), [`Kernel`](crate::Kernel), [`Recorder`](crate::Recorder),
//! [`Graph`](crate::Graph) and [`DeviceTensor`](crate::DeviceTensor).
//!
//! cudarc already wraps some of this ground, on the context and the stream of a `Gpu`.
//!
//! # Limits, flags and free memory
//! ```no_run
//! use cudakit::cudarc::driver::sys::{CUctx_flags, CUlimit};
//!
//! let gpu = cudakit::Gpu::open(0)?;
//! let (free, total) = gpu.context().mem_get_info()?;
//! gpu.context().set_limit(CUlimit::CU_LIMIT_STACK_SIZE, 4096)?;
//! gpu.set_context_flags(CUctx_flags::CU_CTX_SCHED_BLOCKING_SYNC as u32)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Priorities, waits and timing
//! ```no_run
//! use cudakit::{Gpu, cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT};
//!
//! let gpu = Gpu::open(0)?;
//! let most_urgent = *gpu.stream_priorities()?.start();
//! let urgent = Gpu::from_stream(gpu.context().new_stream_with_priority(most_urgent)?)?;
//!
//! let start = urgent.stream().record_event(Some(CU_EVENT_DEFAULT))?;
//! // Launch on `urgent`.
//! let end = urgent.stream().record_event(Some(CU_EVENT_DEFAULT))?;
//! gpu.stream().wait(&end)?;
//! println!("{} ms", start.elapsed_ms(&end)?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Profiling one scope
//! The guard starts and stops a profiler's collection in the context that is current.
//! ```no_run
//! let gpu = cudakit::Gpu::open(0)?;
//! gpu.context().bind_to_thread()?;
//! let _scope = cudakit::cudarc::driver::Profiler::new()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Another library's stream, event and memory
//! The Runtime API's handles are the driver's, and its context is that of `Gpu::open`.
//! ```no_run
//! # use cudakit::cudarc::driver::sys::{CUevent, CUstream};
//! # fn f(stream: CUstream, ready: CUevent, address: u64) -> Result<(), cudakit::Error> {
//! use cudakit::{DeviceAddress, DeviceTensor, Gpu, control::SharedEvent};
//!
//! let gpu = Gpu::open(0)?;
//! let gpu = Gpu::from_stream(unsafe { gpu.context().wrap_borrowed_stream(stream) })?;
//! unsafe { SharedEvent::from_raw(&gpu, ready) }.wait(&gpu)?;
//! let theirs = unsafe { DeviceTensor::<f32>::from_raw(&gpu, DeviceAddress::new(address), [64], ()) }?;
//! # Ok(()) }
//! ```

pub use crate::{
    device::{Device, GreenContext, Split, Uuid},
    driver::entry::entry_point,
    graph::{CaptureMode, GraphBuilder, Node, attach_to_graph},
    memory::{MemoryKind, PointerInfo},
    module::KernelLibrary,
    stream::{Callback, SharedEvent},
    tensor::AccessWindow,
    types::capability::Capability,
};
