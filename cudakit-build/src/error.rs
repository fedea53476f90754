//! The one error type. Each module converts its own errors into it, with [`error_kind`].

use std::{fmt, io, path::Path};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a build failed.
///
/// `Display` and `Debug` both print the whole message, with the way out, so it reads well from
/// `unwrap` and from a `main` that returns it.
///
/// ```no_run
/// use cudakit_build::{Build, ErrorKind};
///
/// // Compile the GPU code where there is a toolkit, and leave it out elsewhere.
/// println!("cargo::rustc-check-cfg=cfg(has_kernels)");
/// match Build::new().run() {
///     Ok(_) => println!("cargo::rustc-cfg=has_kernels"),
///     Err(error) if error.kind() == ErrorKind::Toolkit => println!("cargo::warning=no CUDA toolkit"),
///     Err(error) => panic!("{error}"),
/// }
/// ```
pub struct Error {
    kind: ErrorKind,
    cause: Box<dyn std::error::Error + Send + Sync>,
    /// Whether the message starts with a compiler's own diagnostics.
    is_diagnostic: bool,
}

/// The kind of an [`Error`], which has an example of matching on it.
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
    /// Headers or the files of a prebuilt bundle could not be downloaded. A toolkit that could not be
    /// fetched is [`Toolkit`](Self::Toolkit).
    Fetch,
}

impl Error {
    pub(crate) fn new(
        kind: ErrorKind,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self {
            kind,
            cause: cause.into(),
            is_diagnostic: false,
        }
    }

    /// Marks the message as one that starts with a compiler's diagnostics.
    pub(crate) fn into_diagnostic(self) -> Self {
        Self {
            is_diagnostic: true,
            ..self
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
        match self.is_diagnostic {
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

/// Lets `?` turn the error `$cause` into an [`Error`] of one kind.
macro_rules! error_kind {
    ($cause:ty => $kind:ident) => {
        #[doc(hidden)]
        impl From<$cause> for $crate::error::Error {
            fn from(cause: $cause) -> Self {
                Self::new($crate::error::ErrorKind::$kind, cause)
            }
        }
    };
}
pub(crate) use error_kind;

/// Says which file an I/O error is about.
pub(crate) trait IoContext<T> {
    /// Completes "cannot {action} {path}".
    fn cannot(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| {
            let path = path.as_ref().display();
            Error::new(ErrorKind::Io, format!("cannot {action} {path}: {error}"))
        })
    }
}
