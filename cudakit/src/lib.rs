//! Embed CUDA kernels and load the exact one for the live GPU, with only the driver present.
//!
//! `cudakit-build` compiles a package's kernels from its `build.rs`. This crate embeds the result,
//! picks the artifact that fits the device and the driver, and launches its kernels on
//! [cudarc](https://docs.rs/cudarc)'s buffers and streams.
//!
//! ```ignore
//! mod kernels {
//!     cudakit::include_kernels!();
//! }
//!
//! let gpu = cudakit::Gpu::open(0)?;
//! let math = kernels::Math::load(&gpu)?;
//! println!("{}", math.artifact()); // cubin sm_90 sha256:3f9a…
//!
//! // #pragma cudakit contract threads(n) len(x, n) len(y, n)
//! // __global__ void axpy(float a, const float* x, float* y, int n)
//! let x = gpu.stream().clone_htod(&[1.0_f32; 1024])?;
//! let mut y = gpu.stream().alloc_zeros::<f32>(1024)?;
//! math.axpy(&gpu, 2.0, &x, &mut y, 1024)?;
//! ```
//!
//! # Where to look
//!
//! A first program needs only [`include_kernels!`] and [`Gpu`]. A kernel without a contract is `unsafe`
//! to launch, and takes its shape as a [`Launch`].
//!
//! | To | Start at |
//! |---|---|
//! | see what a build embedded | [`KernelArea`], [`AreaPtx`] |
//! | load an area, and know which artifact it got | [`load_artifact`], [`Module`], [`LoadedArtifact`] |
//! | steer or explain that choice | [`Policy`], [`ModuleRequest`], [`Selection`] |
//! | load each area once, for all threads | [`Runtime`] |
//! | launch a kernel by name, or reach a variable | [`Kernel`], [`Variable`] |
//! | learn what a parameter takes | [`Ptr`], [`PtrMut`], [`Value`], [`Null`], [`Aliased`], [`Measured`], [`Borrows`], [`types`] |
//! | hold data on the device | [`DeviceTensor`], [`Pools`] |
//! | record work and replay it | [`Gpu::capture`], [`Graph`] |
//! | time work on the device | [`Gpu::time`] |
//! | describe a product or a convolution | [`Gemm`], [`Conv2d`], [`LibraryPolicy`], which need neither the feature `libraries` nor a GPU |
//! | handle a failure | [`Error`], into which those of loading, launching and the driver convert |
//!
//! The manual's page `docs/runtime.md` walks through these jobs, and says what safe code can count on.
//!
//! # Features
//!
//! | Feature | Gives |
//! |---|---|
//! | `driver` (default) | loading and launching; `Runtime`, `DeviceTensor` and `Graph` |
//! | `transfers` | pinned buffers, asynchronous and ranged transfers, and `HostCall` |
//! | `jit` | modules from PTX at run time, and a probe of the driver's compiler |
//! | `tune` | `jit`, and `Tuner`, which picks the fastest of several candidates |
//! | `libraries` | `tune`, and `Libraries`: products with cuBLAS and cuBLASLt, convolutions with cuDNN, and NVRTC |
//! | `control` | device queries, host callbacks, explicit graphs, launch attributes, green contexts |
//! | `storage` | `control`, and managed, pitched, pooled, virtual and multicast memory |
//! | `texture` | `storage`, and arrays, textures, surfaces and tensor maps |
//! | `interop` | `storage`, and sharing with other processes, Vulkan and OpenGL |
//! | `host-code` | `HostCode`, which a build with C++ host code needs |
//! | `bundle` | `Bundle`, which opens a bundle on disk |
//! | `f16`, `f8` | the types of the crates `half` and `float8` as arguments |
//! | `serde` | serialising architectures, tiers, versions, hashes and identities |
//! | `tracing` | the events that [`Telemetry`] lists |
//! | `test-support` | `DeviceAttributesBuilder`, for tests with no GPU |
//!
//! An item that needs more than `driver` names its feature in its first paragraph.
//!
//! The default features also pick cudarc's `cuda-12000` and `fallback-dynamic-loading`. An
//! application that picks its own uses `default-features = false, features = ["driver"]`.
//!
//! # Debugging launches
//!
//! With the environment variable `CUDAKIT_DEBUG=1`, each launch waits for its kernel and returns what the
//! kernel did wrong. The variable is read once. Unset, empty or `0` is off, and any other value is on.
//! When it is off, a launch tests one flag.
//!
//! | The kernel | A launch returns | A graph's replay returns | Afterwards |
//! |---|---|---|---|
//! | faulted: a bad address, a trap, a failed `assert` | [`KernelErrorKind::Fault`] | [`Error::GraphFault`] | the context is lost |
//! | wrote just past a [`DeviceTensor`] | [`KernelErrorKind::Overrun`] | [`Error::GraphOverrun`] | the program can go on |
//!
//! ## Guard bytes
//!
//! Each tensor from the context's pool is then followed by 4 KiB of guard bytes. Its length, its alignment
//! and [`Telemetry::live_bytes`] stay the same. Before a launch, cudakit fills the guard of each tensor that
//! an argument points into, as a tensor, a view, a [`DeviceAddress`] or a field of a struct. After the launch
//! it reads those guards back, so a launch is never blamed for what the memory held before.
//!
//! These errors go unnoticed, and need `compute-sanitizer`:
//!
//! - a read out of bounds, a write before a tensor, and a write that skips the whole guard;
//! - a write past a view that stays inside its tensor;
//! - a write past other memory: cudarc's slices, a tensor of a `MemoryPool`, a mapping or `from_raw`, and
//!   managed, pitched and growable tensors;
//! - a write past a tensor that the kernel reaches only through an address in device memory, or that belongs
//!   to another context.
//!
//! ## What is waited for
//!
//! | Work | With the variable set |
//! |---|---|
//! | a launch, typed or by name | waits for its stream before and after. A fault of earlier work is [`KernelErrorKind::Driver`] |
//! | allocating a tensor | waits for its stream |
//! | a launch that a [`Recorder`] takes | does not wait. [`Graph::launch`] waits for each replay and checks it as a whole, so run the same work outside a graph to find the launch at fault |
//! | a launch in a capture that the application began, or from a host callback | neither waits nor is checked. A tensor that is allocated there has no guard |
//! | a launch by C++ host code, cudarc, cuBLAS or cuDNN | neither waits nor is checked. `CUDA_LAUNCH_BLOCKING=1` makes the faulting launch the first call to fail |
//!
//! A fault ends all work in its context. If another thread's kernel, or unchecked work on another stream,
//! faults while a launch waits, that launch is blamed too. Run tests with `--test-threads=1` to be sure of
//! the kernel's name.
//!
//! The waits keep one thread's kernels from overlapping, which can hide a race. They also hang a program
//! whose kernel or host callback waits for something that the launching thread does later.

#![cfg_attr(docsrs, feature(doc_cfg))]
#![cfg_attr(not(feature = "driver"), allow(rustdoc::broken_intra_doc_links))]

// docs/contributing.md gives the order of these layers.
#[cfg(feature = "control")]
pub mod control;
#[cfg(feature = "probe")]
mod device;
#[cfg(feature = "driver")]
mod driver;
#[cfg(feature = "driver")]
mod error;
#[cfg(feature = "driver")]
mod graph;
#[cfg(feature = "host-code")]
mod host_code;
#[cfg(feature = "driver")]
pub mod identity;
#[cfg(feature = "driver")]
mod include;
#[cfg(feature = "interop")]
pub mod interop;
#[cfg(feature = "driver")]
mod launch;
#[cfg(feature = "driver")]
mod libraries;
#[cfg(feature = "driver")]
mod memory;
#[cfg(feature = "driver")]
mod module;
#[cfg(feature = "driver")]
mod runtime;
#[cfg(feature = "driver")]
mod size;
#[cfg(feature = "storage")]
pub mod storage;
#[cfg(feature = "driver")]
mod stream;
#[cfg(feature = "driver")]
mod telemetry;
#[cfg(feature = "driver")]
mod tensor;
#[cfg(feature = "texture")]
pub mod texture;
#[cfg(feature = "driver")]
mod transfer;
#[cfg(feature = "tune")]
mod tune;
#[cfg(feature = "driver")]
pub mod types;
#[cfg(feature = "driver")]
mod util;

/// Feature: `bundle`.
#[cfg(feature = "bundle")]
pub use cudakit_core::bundle::{BundleError, BundleErrorKind};
pub use cudakit_core::{
    hash::ArtifactHash,
    parse::ParseError,
    select::{Candidate, Jit, Policy, Rejection, Selection},
    target::{
        Arch, ArchVariant, ArtifactKind, ComputeCapability, CudaVersion, PtxIsa, PtxTier, TierSet,
    },
};
#[cfg(feature = "driver")]
pub use cudarc;
#[cfg(feature = "test-support")]
pub use device::DeviceAttributesBuilder;
#[cfg(feature = "host-code")]
pub use host_code::{HostCode, HostLoad};
#[cfg(feature = "libraries")]
pub use libraries::{
    BlasGuard, CudaSource, GemmElement, GemmExtras, Libraries, LibraryVersions, dnn,
};
#[cfg(feature = "jit")]
pub use module::PtxSupport;
#[cfg(all(feature = "driver", feature = "bundle"))]
pub use module::area::Bundle;
#[cfg(feature = "tune")]
pub use tune::{Trial, Tuner, TuningCandidates};
#[cfg(feature = "probe")]
pub use {cudakit_core::probe::DriverError, device::DeviceAttributes};
#[cfg(feature = "driver")]
pub use {
    device::{Gpu, Pools},
    error::{
        ArtifactLoadError, Error, KernelError, KernelErrorKind, LibraryError, LibraryErrorKind,
    },
    graph::{AllocatingQueue, Graph, GraphUpdate, Recorder, UpdateRefusal},
    launch::{
        AreaLaunchers, Kernel, Launch, Variable,
        arg::{
            Aliased, Arg, Args, Borrows, Buffer, BufferMut, Handle, Measured, Null, Ptr, PtrMut,
        },
    },
    libraries::{
        Activation, Conv2d, ExtraSymbols, Gemm, GemmAlgorithm, LibraryPolicy, Math, Profile, Sgemm,
        SgemmBatched, symbols,
    },
    memory::DeviceAddress,
    module::{
        Loadable, LoadedArea, LoadedKernels, Module, ModuleRequest,
        area::{AreaPtx, AreaSource, EmbeddedCubin, EmbeddedPtx, KernelArea},
        load_artifact,
    },
    runtime::{Options, Runtime},
    size::{check_len, element_count, to_c_int},
    stream::{DirectQueue, Queue},
    telemetry::Telemetry,
    tensor::{DeviceTensor, Tail, TensorView, TensorViewMut, Windows, unfold_windows},
    types::{
        artifact::LoadedArtifact,
        dim::{Count, Dim3},
        library::{Library, LibraryVersion},
        value::{AnyBits, Element, Pointee, Value},
    },
};
#[cfg(feature = "transfers")]
pub use {
    graph::{CallCache, HostCall},
    transfer::{PinnedBuffer, Transfer},
};

/// What generated code needs, and nothing else may use.
#[cfg(feature = "driver")]
#[doc(hidden)]
pub mod __private {
    pub use cudakit_core::table::Bounds;
    pub use include_bytes_aligned::include_bytes_aligned;

    #[cfg(feature = "host-code")]
    pub use crate::host_code::HostLink;
    pub use crate::{
        __cudakit_host_code as host_code, __cudakit_launchers as launchers,
        __cudakit_value as value,
        launch::{
            Instance, Launchers,
            arg::{Borrowed, split},
        },
        module::area::{Image, KernelInfo, VariableInfo},
        types::twins,
    };
}

/// Stands in for the macro of the feature `host-code`.
#[cfg(all(feature = "driver", not(feature = "host-code")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __cudakit_host_code {
    ($($ignored:tt)*) => {
        ::core::compile_error!(
            "this build has C++ host code: turn on the feature `host-code` of cudakit in Cargo.toml"
        );
    };
}
