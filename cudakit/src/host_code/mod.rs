//! Modules for C++ host code, whose calls of the CUDA Runtime API go to cudakit's own layer.
//!
//! That layer is C++, in `cudakit-build`. It calls this module through the record in `link`.

mod assumed;
mod link;
mod loader;

use std::sync::Arc;

use cudakit_core::select::Policy;
pub use link::HostLink;

use crate::{
    device::Gpu,
    error::Error,
    launch::AreaLaunchers,
    module::{Module, area::AreaSource},
    types::LoadedArtifact,
    util::debug_fields,
};

/// Loads the modules that a build's C++ host code launches from. Feature: `host-code`.
///
/// A build with `host-code = true` generates one, as `HOST_CODE`. The host code needs no call of
/// it: an area is loaded into a context when it is first used there, and stays until the context
/// is destroyed. Use it to steer those loads, to see how they went, and to share their modules.
///
/// ```
/// # fn f(host_code: &cudakit::HostCode, launch_sums: fn() -> i32) -> Result<(), cudakit::Error> {
/// use cudakit::{Jit, Policy};
///
/// // `host_code` is `kernels::HOST_CODE`, and `launch_sums` a function of `kernels::ffi`.
/// host_code.set_policy(Policy::new().jit(Jit::Forbid))?;
/// if launch_sums() != 0 {
///     for load in host_code.loads() {
///         eprintln!("{load}");
///     }
/// }
/// # Ok(()) }
/// ```
///
/// # Contexts and modules
///
/// A call of host code works in the context that is current on its thread: a primary, created or
/// green one. With none, it takes the primary context of the thread's last `cudaSetDevice`, or of
/// device 0. As under cudart, a primary context that host code has used stays alive. Any other is
/// only borrowed, and you may destroy it. An area's first use may be during a stream capture.
///
/// Nothing touches the driver before the first call. With no driver the program starts, and calls
/// return `cudaErrorInsufficientDriver`. The last error is kept for each thread and each build, so
/// two crates do not see each other's.
///
/// A load that fails gives host code the driver's code, or `cudaErrorNoKernelImageForDevice` if no
/// artifact fits or it is not of the tier that the code assumes. The next use tries again.
///
/// An area's own `load` gives a separate module, with separate variables. To share variables with
/// host code, use [`kernels`](Self::kernels). A limit of dynamic shared memory that host code sets
/// for a kernel then binds its typed launcher too.
///
/// # Differences from cudart
///
/// | Case | cudart | cudakit |
/// |---|---|---|
/// | a driver of an earlier major version than the toolkit | refuses every call | works if an artifact fits. A function that the driver lacks gives `cudaErrorCallRequiresNewerDriver` |
/// | a `cudaKernel_t` or `CUfunction` in place of a kernel's address | launches it | `cudaErrorInvalidResourceHandle` |
/// | a kernel of another crate's host code, by its address | launches it, if both use one cudart | `cudaErrorInvalidResourceHandle` |
/// | a stream of another context than the current one | may run the kernel in the stream's context | the kernel is always the current context's. A green context's stream works under its primary context |
/// | `__managed__` variables, on GPUs that get different artifacts | one copy | the area works on GPUs with the first artifact that was loaded. On others its calls give `cudaErrorNotSupported` |
/// | a texture over linear or pitched memory | every channel format | integers of 8, 16 and 32 bits, and floats of 16 and 32. Others give `cudaErrorInvalidChannelDescriptor` |
/// | `cudaGetDeviceProperties` | may read changing values anew | reads each device once |
/// | `cudaFuncGetAttributes` | | fields that came after CUDA 13.0 are zero |
/// | `cudaGetErrorString` with no driver | describes every code | gives the name of a code that only a driver can cause |
/// | profilers | show Runtime API calls | show the driver's calls |
pub struct HostCode {
    /// The linker's choice among the records of this build, which host code uses.
    symbol: *const *const HostLink,
    own: &'static HostLink,
}

// SAFETY: it points to a constant, which refers to a static.
unsafe impl Send for HostCode {}
// SAFETY: nothing is written through the pointer, and a `HostLink` is `Sync`.
unsafe impl Sync for HostCode {}

impl HostCode {
    /// For generated code. It goes through the symbol that the C++ uses, so that both mean the same
    /// record where a program includes one build twice.
    ///
    /// # Safety
    /// `symbol` must be the address of a static constant that points to a static `HostLink`.
    #[doc(hidden)]
    pub const unsafe fn new(symbol: *const *const HostLink, own: &'static HostLink) -> Self {
        Self { symbol, own }
    }

    fn loader(&self) -> &'static loader::Loader {
        // SAFETY: the caller of `new` vouched for the pointer.
        let chosen = unsafe { HostLink::if_ours(*self.symbol) };
        chosen.unwrap_or(self.own).loader()
    }

    /// Sets the policy of all loads. An area that failed to load is tried again on its next use.
    ///
    /// # Errors
    /// An area is already loaded under another policy. Host code such as CUB's asks once which tier
    /// a device runs, for all areas and contexts, and would compute wrong results on another.
    pub fn set_policy(&self, policy: Policy) -> Result<(), Error> {
        self.loader().set_policy(policy)
    }

    /// The latest load of each area in each context, oldest first. It has those that failed under
    /// host code, which sees only an error code.
    ///
    /// ```
    /// # fn f(host_code: &cudakit::HostCode) {
    /// for load in host_code.loads() {
    ///     match load.outcome() {
    ///         Ok(artifact) => println!("{} runs {artifact} on GPU {}", load.area(), load.ordinal()),
    ///         Err(error) => eprintln!("{error}"),
    ///     }
    /// }
    /// # }
    /// ```
    pub fn loads(&self) -> Vec<HostLoad> {
        self.loader().loads()
    }

    /// The module that host code uses for `area` in the context of `gpu`, loaded now if need be.
    /// Its variables are those of the host code.
    ///
    /// Keep the result: dropping one whose kernels were launched waits for the context's work.
    ///
    /// ```
    /// # fn f(host_code: &cudakit::HostCode, area: impl cudakit::KernelArea) -> Result<(), cudakit::Error> {
    /// let gpu = cudakit::Gpu::open(0)?;
    /// println!("{}", host_code.module(&gpu, area)?.artifact());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// The area is not one of this build's with host code, no artifact fits, the one that fits is
    /// not of the tier that the host code assumes, or the driver refuses.
    pub fn module(&self, gpu: &Gpu, area: impl Into<AreaSource>) -> Result<Module, Error> {
        self.loader().module(gpu, &area.into())
    }

    /// The typed launchers of an area, on the [module](Self::module) that its host code uses.
    ///
    /// ```
    /// # fn f<Math: cudakit::AreaLaunchers>(host_code: &cudakit::HostCode) -> Result<(), cudakit::Error> {
    /// let gpu = cudakit::Gpu::open(0)?;
    /// let math: Math = host_code.kernels(&gpu)?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`module`](Self::module).
    pub fn kernels<K: AreaLaunchers>(&self, gpu: &Gpu) -> Result<K, Error> {
        Ok(self.module(gpu, K::embedded())?.try_into()?)
    }
}

debug_fields!(HostCode, |it| loads: it.loads());

/// How the load of one area into one context went. Feature: `host-code`.
///
/// It prints as `GPU 0: math is the cubin sm_90 sha256:3f9a…`, or as `GPU 0: ` and the error.
///
/// [`HostCode::loads`] has an example.
#[derive(Debug, Clone)]
pub struct HostLoad {
    area: String,
    ordinal: usize,
    context: u64,
    outcome: Outcome,
}

type Outcome = Result<LoadedArtifact, Arc<Error>>;

impl HostLoad {
    /// The area's name, as in `cudakit.toml`.
    pub fn area(&self) -> &str {
        &self.area
    }

    /// The number of the context's device, as [`Gpu::open`] takes it.
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// The artifact that was loaded.
    ///
    /// # Errors
    /// Why none was.
    pub fn outcome(&self) -> Result<LoadedArtifact, &Error> {
        self.outcome.as_ref().copied().map_err(|error| &**error)
    }
}

impl std::fmt::Display for HostLoad {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { area, ordinal, .. } = self;
        match self.outcome() {
            Ok(artifact) => write!(f, "GPU {ordinal}: {area} is the {artifact:.12}"),
            Err(error) => write!(f, "GPU {ordinal}: {error}"),
        }
    }
}
