//! The libraries of one GPU.

use std::{
    ffi::c_void,
    fmt,
    path::{Path, PathBuf},
    ptr::NonNull,
    sync::{Arc, Mutex, OnceLock},
};

use super::{
    LibraryPolicy,
    api::nvrtc::bindings as nvrtc,
    blas::Blas,
    dnn::Dnn,
    gemm::Lt,
    load::{Loaded, Table, load},
};
use crate::{
    device::Gpu,
    error::{Error, LibraryError, LibraryErrorKind},
    types::{Library, LibraryVersion},
    util::{debug_fields, lock},
};

/// cuBLAS, cuBLASLt, cuDNN and NVRTC for one [`Gpu`], each loaded on first use if the policy allows it.
/// Feature: `libraries`.
///
/// A [`Runtime`](crate::Runtime) has one. Any thread may use it, on any stream of the GPU's context.
///
/// ```no_run
/// use cudakit::{DeviceTensor, Gemm, Gpu, Libraries, Profile};
///
/// let gpu = Gpu::open(0)?;
/// let libraries = Libraries::new(&gpu, Profile::Blas);
///
/// let a = DeviceTensor::from_slice(&gpu, [1, 2], &[1.0_f32, 2.0])?;
/// let b = DeviceTensor::from_slice(&gpu, [2, 2], &[3.0_f32, 4.0, 5.0, 6.0])?;
/// let mut c = DeviceTensor::<f32>::zeros(&gpu, [1, 2])?;
/// libraries.gemm(&gpu, &Gemm::new(1, 2, 2), &a, &b, &mut c)?;
/// assert_eq!(c.to_vec(&gpu)?, [13.0, 16.0]);
/// # Ok::<(), cudakit::Error>(())
/// ```
///
/// Products and convolution plans take a [`Recorder`](crate::Recorder) as their queue. The graph then holds
/// their buffers, workspaces and handles, so this value and the plans may be dropped.
///
/// # Where the libraries are found
/// Nothing is linked, and libcudart is never loaded. A loaded library stays until the process ends. Without
/// [`LibraryPolicy::search_only`], the places are, in order:
///
/// 1. the system's library path, which starts with what the process has already loaded;
/// 2. `VIRTUAL_ENV`, `CONDA_PREFIX`, `CUDA_HOME` and `CUDA_PATH`;
/// 3. the environment of the first Python on `PATH`, and `~/.local`;
/// 4. `/usr/local/cuda`, `/opt/cuda` and `/usr/local`.
///
/// A place may hold the files itself, or be a toolkit, a conda or Python environment, or a `site-packages`
/// folder. On Arm, a toolkit's `targets/sbsa-linux` and `targets/aarch64-linux` both count. On Windows, the
/// system's library path is the usual search for a DLL, which includes `PATH`, and the Unix folders are left
/// out. There every `cudnn_*64_9.dll` beside cuDNN is loaded with it, since cuDNN later asks for them by name.
///
/// | Library | Versions | pip, for CUDA 13 | pip, for CUDA 12 | conda |
/// |---|---|---|---|---|
/// | cuBLAS and cuBLASLt | 12.0 and later | `nvidia-cublas` | `nvidia-cublas-cu12` | `libcublas` |
/// | cuDNN | 9 | `nvidia-cudnn-cu13` | `nvidia-cudnn-cu12` | `cudnn` |
/// | NVRTC | 12.0 and later | `nvidia-cuda-nvrtc` | `nvidia-cuda-nvrtc-cu12` | `cuda-nvrtc` |
///
/// Maxwell, Pascal and Volta GPUs get the builds for CUDA 12, even under a driver for 13, whose libraries
/// have dropped them. That choice has run only on the stand-in driver.
///
/// The first copy that passes every check is used. If none does, the [`LibraryError`] is about the first
/// that was found.
pub struct Libraries {
    gpu: Gpu,
    policy: LibraryPolicy,
    blas: Lazy<Arc<Blas>>,
    lt: Lazy<Lt>,
    dnn: Lazy<Arc<Dnn>>,
    nvrtc: Lazy<nvrtc::Api>,
}

impl Libraries {
    /// Loads nothing yet. `policy` is a [`LibraryPolicy`] or a [`Profile`](crate::Profile).
    pub fn new(gpu: &Gpu, policy: impl Into<LibraryPolicy>) -> Self {
        Self {
            gpu: gpu.clone(),
            policy: policy.into(),
            blas: Lazy::new(),
            lt: Lazy::new(),
            dnn: Lazy::new(),
            nvrtc: Lazy::new(),
        }
    }

    /// The policy.
    pub fn policy(&self) -> &LibraryPolicy {
        &self.policy
    }

    /// Loads `library` now if it is not loaded, so that a bad installation shows at start-up.
    ///
    /// # Errors
    /// [`Error::Library`]: it is forbidden, missing, too old or incomplete. A failure is not
    /// remembered, so a later call looks again.
    pub fn load(&self, library: Library) -> Result<LibraryVersion, Error> {
        Ok(self.loaded(library)?.version())
    }

    /// The libraries that are loaded so far. It loads none.
    pub fn versions(&self) -> LibraryVersions {
        let loaded = [
            (Library::Cublas, self.blas.peek()),
            (Library::CublasLt, self.lt.peek()),
            (Library::Cudnn, self.dnn.peek()),
            (Library::Nvrtc, self.nvrtc.peek()),
        ];
        let entry = |(library, it): (_, Option<&Loaded>)| {
            it.map(|it| (library, it.version(), it.path().to_owned()))
        };
        LibraryVersions(loaded.into_iter().filter_map(entry).collect())
    }

    /// The address of the function `name`, in the copy of `library` that cudakit's handles belong
    /// to. It is valid until the process ends.
    ///
    /// # Errors
    /// Those of [`load`](Self::load), or the library has no such function. List it in
    /// [`ExtraSymbols`](crate::ExtraSymbols) to learn that when the library loads.
    pub fn symbol(&self, library: Library, name: &str) -> Result<NonNull<c_void>, Error> {
        Ok(self.loaded(library)?.address(name)?)
    }

    fn loaded(&self, library: Library) -> Result<&Loaded, LibraryError> {
        Ok(match library {
            Library::Cublas => self.cublas()?.0,
            Library::CublasLt => self.cublas_lt()?.0,
            Library::Cudnn => self.cudnn()?.0,
            Library::Nvrtc => self.nvrtc()?.0,
        })
    }

    pub(super) fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    #[inline]
    pub(super) fn cublas(&self) -> Result<(&Loaded, &Arc<Blas>), LibraryError> {
        self.blas
            .get(self, |api| Arc::new(Blas::new(api, &self.gpu)))
    }

    #[inline]
    pub(super) fn cublas_lt(&self) -> Result<(&Loaded, &Lt), LibraryError> {
        self.lt.get(self, |api| Lt::new(api, &self.gpu))
    }

    pub(super) fn cudnn(&self) -> Result<(&Loaded, &Arc<Dnn>), LibraryError> {
        self.dnn.get(self, |api| Arc::new(Dnn::new(api, &self.gpu)))
    }

    pub(super) fn nvrtc(&self) -> Result<(&Loaded, &nvrtc::Api), LibraryError> {
        self.nvrtc.get(self, |api| api)
    }
}

debug_fields!(Libraries, |it| policy: it.policy, versions: it.versions());

/// A library that one thread loads while the others that need it wait.
struct Lazy<T> {
    loaded: OnceLock<(Loaded, T)>,
    loading: Mutex<()>,
}

impl<T> Lazy<T> {
    fn new() -> Self {
        Self {
            loaded: OnceLock::new(),
            loading: Mutex::new(()),
        }
    }

    fn peek(&self) -> Option<&Loaded> {
        self.loaded.get().map(|(loaded, _)| loaded)
    }

    #[inline]
    fn get<A: Table>(
        &self,
        owner: &Libraries,
        wrap: impl FnOnce(A) -> T,
    ) -> Result<(&Loaded, &T), LibraryError> {
        let (loaded, value) = match self.loaded.get() {
            Some(pair) => pair,
            None => self.load(owner, wrap)?,
        };
        Ok((loaded, value))
    }

    #[cold]
    fn load<A: Table>(
        &self,
        owner: &Libraries,
        wrap: impl FnOnce(A) -> T,
    ) -> Result<&(Loaded, T), LibraryError> {
        let _loading = lock(&self.loading);
        if let Some(pair) = self.loaded.get() {
            return Ok(pair);
        }
        let (loaded, api) = load(&owner.policy, owner.gpu.attributes())?;
        Ok(self.loaded.get_or_init(|| (loaded, wrap(api))))
    }
}

/// The version and the file of each library that is loaded. Feature: `libraries`.
///
/// It prints as `cuBLAS 13.1.0, cuDNN 9.19.0`, or `none`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LibraryVersions(Vec<(Library, LibraryVersion, PathBuf)>);

impl LibraryVersions {
    /// The version of `library`, if it is loaded.
    pub fn get(&self, library: Library) -> Option<LibraryVersion> {
        self.0.iter().find(|it| it.0 == library).map(|it| it.1)
    }

    /// The file of `library`, if it is loaded.
    pub fn path(&self, library: Library) -> Option<&Path> {
        self.0.iter().find(|it| it.0 == library).map(|it| &*it.2)
    }
}

impl fmt::Display for LibraryVersions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.pad("none");
        }
        let each = self
            .0
            .iter()
            .map(|(library, version, _)| format!("{library} {version}"));
        f.pad(&Vec::from_iter(each).join(", "))
    }
}

impl LibraryError {
    #[cold]
    pub(crate) fn new(library: Library, kind: LibraryErrorKind) -> Self {
        let kind = Box::new(kind);
        Self { library, kind }
    }
}
