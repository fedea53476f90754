//! The libraries' entry points, as their headers declare them.
//!
//! Enums are plain integers, so a value that is newer than this crate is only a number. One
//! declaration gives both the names to check and the functions to call, so the two cannot differ.

/// Declares `SYMBOLS` and, with the feature `libraries`, the module `bindings`. That holds the
/// trailing items, and `Api` with an `unsafe` method for each function.
///
/// The `preflight` ones have none: they are called before the rest are known to be there.
/// A `checked` function returns a status, which its method turns into a `Result` with the words of
/// `Api::describe`. The conditions of each are those of NVIDIA's documentation.
macro_rules! api {
    (
        library: $library:ident,
        preflight: [$($early:ident),*],
        plain { $(fn $plain:ident($($plain_arg:ident: $plain_type:ty),*) $(-> $output:ty)?;)* }
        checked { $(fn $name:ident($($arg:ident: $type:ty),* $(,)?);)* }
        $($item:item)*
    ) => {
        pub(crate) const SYMBOLS: &[&str] =
            &[$(stringify!($early),)* $(stringify!($plain),)* $(stringify!($name),)*];

        #[cfg(feature = "libraries")]
        pub(crate) mod bindings {
            use std::ffi::{c_char, c_int};
            use $crate::libraries::load::{Opaque, Table, text};

            $($item)*

            /// The functions of a library that is never closed.
            #[derive(Debug, Clone)]
            #[allow(non_snake_case, clippy::type_complexity)]
            pub(crate) struct Api {
                $($plain: unsafe extern "system" fn($($plain_type),*) $(-> $output)?,)*
                $($name: unsafe extern "system" fn($($type),*) -> u32,)*
            }

            impl Table for Api {
                const LIBRARY: $crate::types::Library = $crate::types::Library::$library;

                unsafe fn resolve(file: &libloading::Library) -> Option<Self> {
                    // SAFETY: the caller vouches that the file is this library, whose header each
                    // declaration repeats, and keeps it open.
                    unsafe {
                        Some(Self {
                            $($plain: *file.get(stringify!($plain)).ok()?,)*
                            $($name: *file.get(stringify!($name)).ok()?,)*
                        })
                    }
                }
            }

            #[allow(non_snake_case, clippy::too_many_arguments)]
            impl Api {
                $(
                    #[inline]
                    pub(crate) unsafe fn $name(
                        &self,
                        $($arg: $type),*
                    ) -> Result<(), $crate::error::LibraryError> {
                        // SAFETY: the caller meets the function's conditions.
                        match unsafe { (self.$name)($($arg),*) } {
                            0 => Ok(()),
                            code => Err(self.failure(stringify!($name), code)),
                        }
                    }
                )*

                #[cold]
                fn failure(&self, call: &'static str, code: u32) -> $crate::error::LibraryError {
                    let message = self.describe(code);
                    let kind = $crate::error::LibraryErrorKind::Call { call, code, message };
                    $crate::error::LibraryError::new($crate::types::Library::$library, kind)
                }
            }
        }
    };
}

pub(super) mod cublas;
pub(super) mod cublaslt;
pub(super) mod cudnn;
pub(super) mod nvrtc;
