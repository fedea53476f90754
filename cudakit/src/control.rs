//! Devices, streams, explicit graphs, launch attributes, libraries and green contexts.
//!
//! This is the feature `control`. It also adds methods to [`Gpu`](crate::Gpu),
//! [`Launch`](crate::Launch), [`Kernel`](crate::Kernel), [`Recorder`](crate::Recorder),
//! [`Graph`](crate::Graph) and [`DeviceTensor`](crate::DeviceTensor).
//!
//! Each object of this module, and of `storage`, `texture` and `interop`, holds what it depends on, is
//! freed after its last use, and shows the driver's handle. [`Device::supports`] asks about what a device
//! or a driver may lack.
//!
//! # From the Runtime API
//! In the tables of these four modules, the last column is what has run, with its results checked, on one
//! H100 under a driver for CUDA 13.0 on Linux. The tests are in `tests/gpu/tests/gpu/capabilities`; those
//! of OpenGL and Vulkan need their loaders. Another test compiles assertions on the modules' structs and
//! constants against the `cuda.h` of CUDA 12 and 13.
//!
//! | Runtime API | Here | Run on a GPU |
//! |---|---|---|
//! | `cudaGetDeviceProperties`, `cudaDeviceGetPCIBusId`, `cudaDriverGetVersion` | [`Device`] | yes |
//! | `cudaDeviceSetLimit`, `cudaSetDeviceFlags`, `cudaMemGetInfo` | [mostly cudarc's](#limits-flags-and-free-memory) | yes |
//! | `cudaPointerGetAttributes`, `cudaFuncGetAttributes` | [`Gpu::pointer_info`](crate::Gpu::pointer_info), [`Kernel::attribute`](crate::Kernel::attribute) | yes |
//! | `cudaDeviceEnablePeerAccess`, `cudaMemcpyPeerAsync` | [`Gpu::enable_peer_access`](crate::Gpu::enable_peer_access), [`DeviceTensor::copy_from_peer`](crate::DeviceTensor::copy_from_peer) | the refusal, and a copy between two contexts; two devices only on the stand-in driver |
//! | streams, priorities, events, timing | [mostly cudarc's](#priorities-waits-and-timing) | yes |
//! | `cudaLaunchHostFunc` | [`Gpu::callback`](crate::Gpu::callback), [`Recorder::callback`](crate::Recorder::callback) | yes |
//! | `cudaGraphAdd…`, `cudaGraphExecUpdate`, capture modes | [`GraphBuilder`], [`Gpu::capture_in`](crate::Gpu::capture_in) | yes |
//! | user objects | [`Recorder::keep`](crate::Recorder::keep), [`attach_to_graph`] | yes |
//! | launch attributes | [`Launch::priority`](crate::Launch::priority), `carve_out`, `access_window` | yes, as the driver reports them |
//! | `cudaLibrary…` | [`KernelLibrary`] | yes, in two contexts |
//! | green contexts | [`Gpu::split`](crate::Gpu::split) | yes, seen to confine kernels, and with cuBLAS |
//! | `cudaProfilerStart`, `cudaProfilerStop` | [cudarc's](#profiling-one-scope) | the calls, with no profiler attached |
//! | `cudaGetDriverEntryPointByVersion` | [`entry_point`] | yes |
//! | another library's pointer, stream or event | [see below](#another-librarys-stream-event-and-memory) | yes |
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
