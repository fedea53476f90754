//! The one error type, and what each stage's errors count as.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use crate::{
    bundle::{BudgetError, PrebuiltError},
    config::ConfigError,
    nvcc::CompileError,
    project::ProjectError,
    temporary::NoTempDir,
    toolkit::ToolkitError,
};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a build failed.
///
/// `Display` and `Debug` both print the whole message, with the way out, so it reads well from
/// `unwrap` and from a `main` that returns it.
pub struct Error {
    kind: ErrorKind,
    cause: Box<dyn std::error::Error + Send + Sync>,
}

/// The kind of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// `cudakit.toml`, a variable or a builder call is wrong, or names what is not there.
    Config,
    /// No usable toolkit or host compiler was found, or the toolkit lacks an architecture.
    Toolkit,
    /// A compiler refused the kernels, or they cannot be offered to Rust.
    Compile,
    /// A kernel takes more than its budget.
    Budget,
    /// A bundle is damaged, stale or too new.
    Bundle,
    /// A file could not be read or written, or a program could not be started.
    Io,
    /// A source kept changing while it was being built.
    SourceChanged,
}

impl Error {
    pub(crate) fn new(
        kind: ErrorKind,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self {
            kind,
            cause: cause.into(),
        }
    }

    /// What went wrong, broadly.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn downcast_mut<E: std::error::Error + 'static>(&mut self) -> Option<&mut E> {
        self.cause.downcast_mut()
    }

    /// The message for a terminal. A compiler's own words come first, with nothing before them.
    pub(crate) fn for_terminal(&self) -> String {
        match self.cause.is::<CompileError>() {
            true => self.to_string(),
            false => format!("error: {self}"),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.cause, f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

macro_rules! counts_as {
    ($($cause:ty => $kind:ident,)*) => {$(
        #[doc(hidden)]
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::new(ErrorKind::$kind, cause)
            }
        }
    )*};
}

counts_as! {
    BudgetError => Budget,
    CompileError => Compile,
    ConfigError => Config,
    NoTempDir => Io,
    PrebuiltError => Bundle,
    ProjectError => Config,
    ToolkitError => Toolkit,
    cudakit_core::bundle::BundleError => Bundle,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {error}", path.display())]
struct IoError {
    action: &'static str,
    path: PathBuf,
    error: io::Error,
}

/// Says which file an I/O error is about.
pub(crate) trait IoContext<T> {
    /// Completes "cannot {action} {path}".
    fn cannot(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| {
            let path = path.as_ref().into();
            Error::new(
                ErrorKind::Io,
                IoError {
                    action,
                    path,
                    error,
                },
            )
        })
    }
}
