//! The messages of error types. A derive macro would do the same, but compiling one, with `syn`,
//! takes a tenth of the time that a build script spends on these crates.

/// Implements `Display` and `Error` for a type, from a message for each pattern.
///
/// A message is a format string, or in parentheses a format string and its arguments.
///
/// ```
/// # use std::path::PathBuf;
/// use cudakit_core::message::error_messages;
///
/// #[derive(Debug)]
/// enum SourceError {
///     Missing(PathBuf),
///     TooLong { lines: usize },
/// }
///
/// error_messages!(SourceError {
///     Self::Missing(path) => ("there is no {}", path.display()),
///     Self::TooLong { lines } => "{lines} lines are too many",
/// });
///
/// assert_eq!(SourceError::Missing("a.cu".into()).to_string(), "there is no a.cu");
/// assert_eq!(SourceError::TooLong { lines: 9 }.to_string(), "9 lines are too many");
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __error_messages {
    ($name:ty { $($pattern:pat => $message:tt),+ $(,)? }) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self {
                    $($pattern => $crate::message::error_messages!(@write f $message),)+
                }
            }
        }

        impl std::error::Error for $name {}
    };
    (@write $f:ident ($($arguments:tt)+)) => { write!($f, $($arguments)+) };
    (@write $f:ident $text:tt) => { write!($f, $text) };
}
#[doc(inline)]
pub use __error_messages as error_messages;
