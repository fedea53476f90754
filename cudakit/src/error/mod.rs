//! The errors of the runtime. They import only the plain data of `types`.

mod kernel;
mod library;
mod load;

use cudakit_core::probe::{DriverError, describe_code};
pub(crate) use kernel::LaunchResult;
pub use kernel::{KernelError, KernelErrorKind};
pub use library::{LibraryError, LibraryErrorKind};
pub use load::ArtifactLoadError;

/// Why a call on a tensor, a graph, a library or a [`Runtime`](crate::Runtime) failed.
///
/// The narrower errors of this crate and cudarc's `DriverError` convert into it,
/// so one `?` serves for all. An error about a size, a range or an argument means that nothing was done.
///
/// ```
/// use cudakit::{Error, check_len};
///
/// match check_len("the bias", 64, 32) {
///     Err(Error::Length { expected, .. }) => assert_eq!(expected, 64),
///     other => panic!("{other:?}"),
/// }
/// ```
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The driver refused a call, or earlier work on the device failed.
    #[error(transparent)]
    Driver(#[from] DriverError),
    /// An area could not be loaded.
    #[error(transparent)]
    Load(#[from] ArtifactLoadError),
    /// A kernel could not be found or launched.
    #[error(transparent)]
    Kernel(#[from] KernelError),
    /// cuBLAS, cuDNN or NVRTC could not be loaded, or refused a call.
    #[error(transparent)]
    Library(#[from] LibraryError),
    /// A buffer has the wrong number of elements.
    #[error("{what} must have {expected} elements, and has {actual}")]
    #[non_exhaustive]
    Length {
        /// The buffer, in words.
        what: &'static str,
        /// The number that it should have.
        expected: usize,
        /// The number that it has.
        actual: usize,
    },
    /// A size is past a limit, or overflows.
    #[error("{what} is too large: the most is {max}")]
    #[non_exhaustive]
    TooLarge {
        /// The size, in words.
        what: &'static str,
        /// The limit.
        max: usize,
    },
    /// A range is reversed, or reaches past the end.
    #[error("the range {start}..{end} does not lie within 0..{len}")]
    #[non_exhaustive]
    OutOfRange {
        /// Its first index.
        start: usize,
        /// The index after its last.
        end: usize,
        /// The length that it should lie within.
        len: usize,
    },
    /// An argument makes no sense.
    #[error("{what} is invalid: {reason}")]
    #[non_exhaustive]
    Invalid {
        /// The argument, in words.
        what: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// A buffer is of another context than the stream.
    #[error("a buffer belongs to another context than the stream; copy it through the host")]
    ForeignBuffer,
    /// The stream is of another context than the object that was to run on it.
    #[error("the stream belongs to another context; use one of the `Gpu` that made this object")]
    ForeignStream,
    /// A graph's replay faulted, and the context is lost. Only with `CUDAKIT_DEBUG=1`.
    #[error(
        "a graph's replay faulted with {}, and the context is lost. It launches {}; run its work \
         outside a graph to find the launch at fault",
        describe_code(*code),
        comma_separated(kernels.iter().map(|name| format!("`{}`", name.escape_debug())))
    )]
    #[non_exhaustive]
    GraphFault {
        /// The kernels that cudakit recorded in the graph, each once, sorted.
        kernels: Vec<String>,
        /// The fault's `CUresult`.
        code: u32,
    },
    /// A graph's replay wrote just past the end of a tensor. Only with `CUDAKIT_DEBUG=1`.
    #[error(
        "a graph's replay wrote past the end of a tensor, at byte {offset} of {bytes}. It passes \
         that tensor as {}; run its work outside a graph to find the launch at fault",
        comma_separated(arguments.iter().map(|(name, index)| {
            format!("argument {index} (from 0) of `{}`", name.escape_debug())
        }))
    )]
    #[non_exhaustive]
    GraphOverrun {
        /// Each kernel that the graph passes the tensor to, with the argument's position from 0.
        arguments: Vec<(String, usize)>,
        /// The size of the tensor.
        bytes: usize,
        /// The first byte past its end that changed, counted from the tensor's start.
        offset: usize,
    },
    /// The device has too little memory, even after the pool gave back what was idle.
    #[error(
        "cannot allocate {requested} bytes on the GPU, where {free} of {total} are free; drop \
         tensors and the graphs that hold them, or ask for less"
    )]
    #[non_exhaustive]
    OutOfMemory {
        /// The bytes asked for.
        requested: usize,
        /// The bytes that were free.
        free: usize,
        /// The bytes that the device has.
        total: usize,
    },
    /// The host cannot pin that much memory, even after the pool gave back what was idle.
    #[error("cannot pin {requested} bytes of host memory; drop pinned buffers, or ask for less")]
    #[non_exhaustive]
    OutOfPinnedMemory {
        /// The bytes asked for.
        requested: usize,
    },
    /// The device or its driver lacks a capability. Feature: `control`.
    #[cfg(feature = "control")]
    #[error("{capability} needs {needs}")]
    #[non_exhaustive]
    Unsupported {
        /// What was used.
        capability: crate::types::Capability,
        /// What is lacking, in words.
        needs: String,
    },
    /// A file of tuned choices cannot be read. It has not been changed.
    #[error(
        "the tuned choices in {origin} cannot be read: {reason}\nCorrect the file, or delete it to tune again"
    )]
    #[non_exhaustive]
    TuningFile {
        /// The file's path, or words for an embedded text.
        origin: String,
        /// What is wrong, and where.
        reason: String,
    },
    /// Each of a tuner's candidates failed to launch, or gave a wrong result.
    #[error(
        "no candidate for `{name}` works at {key:?}:{}",
        String::from_iter(rejected.iter().map(|(candidate, error)| format!("\n  {candidate}: {error}")))
    )]
    #[non_exhaustive]
    NoCandidate {
        /// The name that the candidates were given.
        name: String,
        /// The key that was being tuned.
        key: Vec<usize>,
        /// Each candidate's name, and its error.
        rejected: Vec<(String, Error)>,
    },
    /// The operating system refused a file, or memory.
    #[error("cannot {action}: {error}")]
    #[non_exhaustive]
    Io {
        /// What was tried, in words.
        action: String,
        /// The system's answer.
        error: std::io::Error,
    },
    /// The caller's own error, on its way out of a closure. See [`Error::other`].
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// Wraps an error of your own, to return it from a closure such as that of
    /// [`Gpu::capture`](crate::Gpu::capture).
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Other(error.into())
    }

    #[cold]
    pub(crate) fn invalid(what: &'static str, reason: impl ToString) -> Self {
        let reason = reason.to_string();
        Self::Invalid { what, reason }
    }
}

macro_rules! debug_as_message {
    ($($type:ty),*) => {$(
        /// It is the message and those of its sources, which is what `main` and `unwrap` print.
        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{self}")?;
                std::iter::successors(std::error::Error::source(self), |it| it.source())
                    .try_for_each(|source| write!(f, "\ncaused by: {source}"))
            }
        }
    )*};
}

debug_as_message!(Error, ArtifactLoadError, KernelError, LibraryError);

fn comma_separated(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}
