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
//! // __global__ void axpy(float a, const float* x, float* y, int n)
//! let x = gpu.stream().clone_htod(&[1.0_f32; 1024])?;
//! let mut y = gpu.stream().alloc_zeros::<f32>(1024)?;
//! unsafe { math.axpy(&gpu, cudakit::Launch::linear(1024), 2.0, &x, &mut y, 1024) }?;
//! ```
//!
//! # Where to look
//!
//! A first program needs only [`include_kernels!`], [`Gpu`] and [`Launch`].
//!
//! | To | Start at |
//! |---|---|
//! | see what a build embedded | [`KernelArea`], [`AreaPtx`] |
//! | load an area, and know which artifact it got | [`load_artifact`], [`Module`], [`LoadedArtifact`] |
//! | steer or explain that choice | [`Policy`], [`ModuleRequest`], [`Selection`] |
//! | load each area once, for all threads | [`Runtime`] |
//! | launch a kernel by name, or reach a variable | [`Kernel`], [`Variable`] |
//! | learn what a parameter takes | [`Ptr`], [`PtrMut`], [`Value`], [`Null`], [`Aliased`], [`types`] |
//! | hold data on the device | [`DeviceTensor`], [`Pools`] |
//! | record work and replay it | [`Gpu::capture`], [`Graph`] |
//! | describe a product or a convolution | [`Sgemm`], [`Conv2d`], [`LibraryPolicy`] |
//! | handle a failure | [`Error`], into which those of loading, launching and the driver convert |
//!
//! # Features
//!
//! | Feature | Gives |
//! |---|---|
//! | `driver` (default) | loading and launching; `Runtime`, `DeviceTensor` and `Graph` |
//! | `transfers` | pinned buffers, asynchronous and ranged transfers, and `HostCall` |
//! | `jit` | modules from PTX at run time, and a probe of the driver's compiler |
//! | `libraries` | `Libraries`: products with cuBLAS, convolutions with cuDNN, and NVRTC |
//! | `control` | device queries, host callbacks, explicit graphs, launch attributes, green contexts |
//! | `storage` | `control`, and managed, pitched, pooled, virtual and multicast memory |
//! | `texture` | `storage`, and arrays, textures, surfaces and tensor maps |
//! | `interop` | `storage`, and sharing with other processes, Vulkan and OpenGL |
//! | `bundle` | `Bundle`, which opens a bundle on disk |
//! | `f16`, `f8` | the types of the crates `half` and `float8` as arguments |
//! | `serde` | serialising architectures, tiers, versions, hashes and identities |
//! | `tracing` | events with the target `cudakit` |
//! | `test-support` | `DeviceAttributesBuilder`, for tests with no GPU |
//!
//! The default features also pick cudarc's `cuda-12000` and `fallback-dynamic-loading`. An
//! application that picks its own uses `default-features = false, features = ["driver"]`.

#![cfg_attr(not(feature = "driver"), allow(rustdoc::broken_intra_doc_links))]

// docs/architecture.md gives the order of these layers.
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
#[cfg(feature = "driver")]
pub mod identity;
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
mod sync;
#[cfg(feature = "driver")]
mod telemetry;
#[cfg(feature = "driver")]
mod tensor;
#[cfg(feature = "texture")]
pub mod texture;
#[cfg(feature = "driver")]
mod transfer;
#[cfg(feature = "driver")]
pub mod types;

#[cfg(feature = "bundle")]
pub use cudakit_core::bundle::BundleError;
#[cfg(feature = "bundle")]
pub use cudakit_core::bundle::BundleErrorKind;
#[cfg(feature = "probe")]
pub use cudakit_core::probe::DriverError;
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
#[cfg(feature = "probe")]
pub use device::DeviceAttributes;
#[cfg(feature = "test-support")]
pub use device::DeviceAttributesBuilder;
#[cfg(feature = "driver")]
pub use device::Gpu;
#[cfg(feature = "driver")]
pub use device::Pools;
#[cfg(feature = "driver")]
pub use error::ArtifactLoadError;
#[cfg(feature = "driver")]
pub use error::Error;
#[cfg(feature = "driver")]
pub use error::KernelError;
#[cfg(feature = "driver")]
pub use error::KernelErrorKind;
#[cfg(feature = "driver")]
pub use error::LibraryError;
#[cfg(feature = "driver")]
pub use error::LibraryErrorKind;
#[cfg(feature = "transfers")]
pub use graph::CallCache;
#[cfg(feature = "driver")]
pub use graph::Graph;
#[cfg(feature = "driver")]
pub use graph::GraphUpdate;
#[cfg(feature = "transfers")]
pub use graph::HostCall;
#[cfg(feature = "driver")]
pub use graph::Recorder;
#[cfg(feature = "driver")]
pub use graph::UpdateRefusal;
#[cfg(feature = "driver")]
pub use launch::AreaLaunchers;
#[cfg(feature = "driver")]
pub use launch::Kernel;
#[cfg(feature = "driver")]
pub use launch::Launch;
#[cfg(feature = "driver")]
pub use launch::Variable;
#[cfg(feature = "driver")]
pub use launch::arg::Aliased;
#[cfg(feature = "driver")]
pub use launch::arg::Arg;
#[cfg(feature = "driver")]
pub use launch::arg::Args;
#[cfg(feature = "driver")]
pub use launch::arg::Buffer;
#[cfg(feature = "driver")]
pub use launch::arg::BufferMut;
#[cfg(feature = "driver")]
pub use launch::arg::Handle;
#[cfg(feature = "driver")]
pub use launch::arg::Null;
#[cfg(feature = "driver")]
pub use launch::arg::Ptr;
#[cfg(feature = "driver")]
pub use launch::arg::PtrMut;
#[cfg(feature = "libraries")]
pub use libraries::BlasGuard;
#[cfg(feature = "driver")]
pub use libraries::Conv2d;
#[cfg(feature = "libraries")]
pub use libraries::CudaSource;
#[cfg(feature = "driver")]
pub use libraries::ExtraSymbols;
#[cfg(feature = "libraries")]
pub use libraries::Libraries;
#[cfg(feature = "driver")]
pub use libraries::LibraryPolicy;
#[cfg(feature = "libraries")]
pub use libraries::LibraryVersions;
#[cfg(feature = "driver")]
pub use libraries::Math;
#[cfg(feature = "driver")]
pub use libraries::Profile;
#[cfg(feature = "driver")]
pub use libraries::Sgemm;
#[cfg(feature = "driver")]
pub use libraries::SgemmBatched;
#[cfg(feature = "libraries")]
pub use libraries::dnn;
#[cfg(feature = "driver")]
pub use libraries::symbols;
#[cfg(feature = "driver")]
pub use memory::DeviceAddress;
#[cfg(feature = "driver")]
pub use module::Loadable;
#[cfg(feature = "driver")]
pub use module::LoadedArea;
#[cfg(feature = "driver")]
pub use module::LoadedKernels;
#[cfg(feature = "driver")]
pub use module::Module;
#[cfg(feature = "driver")]
pub use module::ModuleRequest;
#[cfg(feature = "jit")]
pub use module::PtxSupport;
#[cfg(feature = "driver")]
pub use module::area::AreaPtx;
#[cfg(feature = "driver")]
pub use module::area::AreaSource;
#[cfg(all(feature = "driver", feature = "bundle"))]
pub use module::area::Bundle;
#[cfg(feature = "driver")]
pub use module::area::EmbeddedCubin;
#[cfg(feature = "driver")]
pub use module::area::EmbeddedPtx;
#[cfg(feature = "driver")]
pub use module::area::KernelArea;
#[cfg(feature = "driver")]
pub use module::load_artifact;
#[cfg(feature = "driver")]
pub use runtime::Options;
#[cfg(feature = "driver")]
pub use runtime::Runtime;
#[cfg(feature = "driver")]
pub use size::check_len;
#[cfg(feature = "driver")]
pub use size::element_count;
#[cfg(feature = "driver")]
pub use size::to_c_int;
#[cfg(feature = "driver")]
pub use stream::DirectQueue;
#[cfg(feature = "driver")]
pub use stream::Queue;
#[cfg(feature = "driver")]
pub use telemetry::Telemetry;
#[cfg(feature = "driver")]
pub use tensor::DeviceTensor;
#[cfg(feature = "driver")]
pub use tensor::Tail;
#[cfg(feature = "driver")]
pub use tensor::TensorView;
#[cfg(feature = "driver")]
pub use tensor::TensorViewMut;
#[cfg(feature = "driver")]
pub use tensor::Windows;
#[cfg(feature = "driver")]
pub use tensor::unfold_windows;
#[cfg(feature = "transfers")]
pub use transfer::PinnedBuffer;
#[cfg(feature = "transfers")]
pub use transfer::Transfer;
#[cfg(feature = "driver")]
pub use types::artifact::LoadedArtifact;
#[cfg(feature = "driver")]
pub use types::dim::Count;
#[cfg(feature = "driver")]
pub use types::dim::Dim3;
#[cfg(feature = "driver")]
pub use types::library::Library;
#[cfg(feature = "driver")]
pub use types::library::LibraryVersion;
#[cfg(feature = "driver")]
pub use types::value::Element;
#[cfg(feature = "driver")]
pub use types::value::Pointee;
#[cfg(feature = "driver")]
pub use types::value::Value;

/// What generated code needs, and nothing else may use.
#[cfg(feature = "driver")]
#[doc(hidden)]
pub mod __private {
    pub use cudakit_core::table::Bounds;
    pub use include_bytes_aligned::include_bytes_aligned;

    pub use crate::{
        __cudakit_launchers as launchers, __cudakit_value as value,
        launch::{Launchers, arg::split},
        module::area::{Image, KernelInfo, VariableInfo},
    };
}

/// Includes the kernels that `cudakit-build` compiled: the enum `Area`, and for each area a type
/// with a launcher for each kernel.
///
/// Give it a module of its own. Where one `build.rs` runs several builds, pass the build's name.
///
/// ```ignore
/// mod kernels {
///     cudakit::include_kernels!();
/// }
/// mod fast_kernels {
///     cudakit::include_kernels!("fast");
/// }
/// ```
#[cfg(feature = "driver")]
#[macro_export]
macro_rules! include_kernels {
    ($($name:literal)?) => {
        // Generated code cannot know what the dependency is called. Rust 1.89 needs the braces.
        // It is also compiled in the consumer's edition, and in 2015 `::core` is not a crate.
        use ::core as __core;
        use $crate::{self as __cudakit};

        ::core::include!(::core::concat!(
            ::core::env!("OUT_DIR", "call `cudakit_build::build()` from this package's build.rs"),
            "/cudakit",
            $("-", $name,)?
            ".rs",
        ));
    };
}
