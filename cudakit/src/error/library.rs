//! Why a library could not be used.

use std::{fmt, path::PathBuf};

use cudakit_core::target::{ComputeCapability, CudaVersion};

use crate::types::{Library, LibraryVersion};

/// A library was not loaded, or refused a call.
///
/// ```
/// use cudakit::{Error, Library, LibraryErrorKind};
///
/// fn lacks_cudnn(error: &Error) -> bool {
///     let Error::Library(error) = error else { return false };
///     error.library() == Library::Cudnn
///         && matches!(error.kind(), LibraryErrorKind::NotFound { .. })
/// }
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct LibraryError {
    pub(crate) library: Library,
    pub(crate) kind: Box<LibraryErrorKind>,
}

/// What went wrong in a [`LibraryError`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum LibraryErrorKind {
    /// The policy does not allow the library. Nothing was opened.
    Forbidden,
    /// No file of the library's name was found.
    #[non_exhaustive]
    NotFound {
        /// The name that suits the driver best.
        file: String,
        /// Each place that was tried.
        places: Vec<String>,
    },
    /// The file is there, and the system cannot load it or a library that it needs, such as a part of
    /// cuDNN, cuBLASLt or NVRTC's builtins.
    #[non_exhaustive]
    Unloadable {
        /// The library's file.
        path: PathBuf,
        /// The system loader's words.
        reason: String,
    },
    /// It is older than cudakit or the policy allows.
    #[non_exhaustive]
    TooOld {
        /// The library's file.
        path: PathBuf,
        /// Its version.
        found: LibraryVersion,
        /// The oldest that would do.
        needed: LibraryVersion,
    },
    /// It was built for a later major version of CUDA than the driver supports.
    #[non_exhaustive]
    DriverTooOld {
        /// The library's file.
        path: PathBuf,
        /// The driver's version.
        driver: CudaVersion,
        /// The oldest driver that would do.
        needed: CudaVersion,
    },
    /// It lacks functions that cudakit or the application needs.
    #[non_exhaustive]
    MissingSymbols {
        /// The library's file.
        path: PathBuf,
        /// All that it lacks.
        symbols: Vec<String>,
    },
    /// A call failed.
    #[non_exhaustive]
    Call {
        /// The library's function.
        call: &'static str,
        /// The status that it returned.
        code: u32,
        /// The library's own words for that.
        message: String,
    },
    /// No algorithm for a convolution is within the plan's options, or there is none for a product.
    #[non_exhaustive]
    NoAlgorithm {
        /// Each algorithm that cuDNN offered, and why it was passed over. For a product, what may be in
        /// the way.
        rejected: Vec<String>,
    },
    /// A source did not compile.
    #[non_exhaustive]
    Compile {
        /// The source's name.
        name: String,
        /// What the compiler wrote.
        log: String,
    },
    /// It was built for a major version of CUDA that has dropped the device.
    #[non_exhaustive]
    DeviceTooOld {
        /// The library's file.
        path: PathBuf,
        /// The device's compute capability.
        device: ComputeCapability,
        /// The last major version of CUDA that supports the device.
        last_cuda: u32,
    },
    /// The device cannot multiply matrices of this element type.
    #[non_exhaustive]
    UnsupportedType {
        /// The type, such as `bf16`.
        element: &'static str,
        /// The device's compute capability.
        device: ComputeCapability,
        /// The lowest that has the type.
        needed: ComputeCapability,
    },
}

impl LibraryError {
    /// The library that failed.
    pub fn library(&self) -> Library {
        self.library
    }

    /// What went wrong.
    pub fn kind(&self) -> &LibraryErrorKind {
        &self.kind
    }
}

impl fmt::Display for LibraryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use LibraryErrorKind as Kind;

        let library = self.library;
        let list = |f: &mut fmt::Formatter<'_>, items: &[String]| {
            items.iter().try_for_each(|item| write!(f, "\n  {item}"))
        };
        match self.kind() {
            Kind::Forbidden => write!(
                f,
                "the library policy forbids {library}; choose a `Profile` that has it, or use \
                 `LibraryPolicy::allow`"
            ),
            Kind::NotFound { file, places } => {
                write!(
                    f,
                    "{library} ({file}) was not found; install it with the CUDA toolkit, pip or \
                     conda, or name its folder with `LibraryPolicy::search_only`. Tried:"
                )?;
                list(f, places)
            }
            Kind::Unloadable { path, reason } => write!(
                f,
                "{library} at {} cannot be loaded ({reason}); reinstall it with its dependencies",
                path.display()
            ),
            Kind::TooOld {
                path,
                found,
                needed,
            } => write!(
                f,
                "{library} at {} is version {found}; install {needed} or later",
                path.display()
            ),
            Kind::DriverTooOld {
                path,
                driver,
                needed,
            } => write!(
                f,
                "{library} at {} needs a driver for CUDA {needed}, and this one is for {driver}; \
                 update the driver, or install a build for CUDA {}",
                path.display(),
                driver.major()
            ),
            Kind::DeviceTooOld {
                path,
                device,
                last_cuda,
            } => write!(
                f,
                "{library} at {} has no code for a GPU of compute capability {device}; install a \
                 build for CUDA {last_cuda}",
                path.display()
            ),
            Kind::MissingSymbols { path, symbols } => write!(
                f,
                "{library} at {} does not export {symbols:?}; install a version that does",
                path.display()
            ),
            Kind::Call {
                call,
                code,
                message,
            } => {
                write!(f, "{library}'s {call} failed with status {code}: {message}")
            }
            Kind::NoAlgorithm { rejected } => {
                let problem = match library {
                    Library::Cudnn => "convolution within its `PlanOptions`",
                    _ => "product",
                };
                write!(f, "{library} has no algorithm for this {problem}:")?;
                list(f, rejected)
            }
            Kind::UnsupportedType {
                element,
                device,
                needed,
            } => write!(
                f,
                "a product of {element} needs a GPU of compute capability {needed}, and this one \
                 has {device}; convert the matrices to f16 or f32"
            ),
            Kind::Compile { name, log } => write!(f, "{library} cannot compile `{name}`:\n{log}"),
        }
    }
}

impl std::error::Error for LibraryError {}
