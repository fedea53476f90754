//! The work of `#[kernel]`: an entry point, a signature and notes, beside the function.

/// Takes the function apart, and gives each parameter two names of its own.
#[doc(hidden)]
#[macro_export]
macro_rules! __kernel {
    (@each $name:ident [$($done:tt)*] ($text:expr, $type:ty) $($rest:tt)*) => {
        $crate::__kernel!(@each $name [$($done)* (first second $text, $type)] $($rest)*);
    };
    (@each $name:ident [$(($first:ident $second:ident $text:expr, $type:ty))*]) => {
        const _: () = {
            $crate::__entry! {
                $name,
                &[$(($text, <$type as $crate::Param>::TYPE)),*],
                ($(
                    $first: <$type as $crate::Param>::First,
                    $second: <$type as $crate::Param>::Second,
                )*) {
                    let _launch = ();
                    // SAFETY: the launcher is generated from the signature, and whoever calls it
                    // vouches for the rest.
                    unsafe { $name($(<$type as $crate::Param>::join($first, $second, &_launch)),*) }
                }
            }
        };
    };
    (
        [$clauses:literal] [$(($($constant:tt)+) ($value:expr))*] [$(($comment:expr))*]
        $(#[$attribute:meta])*
        $visibility:vis $(unsafe)? fn $name:ident($($($word:ident)+: $type:ty),* $(,)?) $body:block
    ) => {
        $crate::__kernel!(@each $name [] $((::core::stringify!($($word)+), $type))*);
        const _: () = {
            const __CUDAKIT_KERNEL: $crate::__private::Notes = $crate::__private::Notes {
                place: ::core::concat!(::core::file!(), ":", ::core::line!()),
                clauses: $clauses,
                constants: &[$((::core::stringify!($($constant)+), {
                    // The cast would take a float too.
                    let value = $value;
                    (value | value) as i128
                })),*],
                comment: ::core::concat!($($comment, "\n"),*),
            };
            $crate::__notes!($name, __CUDAKIT_KERNEL);
        };
    };
    ($($other:tt)*) => {
        ::core::compile_error!(
            "a kernel is a function that is not generic and returns nothing, \
             and each of its parameters is `name: Type`"
        );
    };
}

/// Exports the entry point and the signature.
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(abi_ptx)]
macro_rules! __entry {
    ($name:ident, $params:expr, $inputs:tt $body:block) => {
        #[unsafe(export_name = ::core::stringify!($name))]
        #[allow(improper_ctypes_definitions, improper_gpu_kernel_arg, unknown_lints, unused_unsafe)]
        unsafe extern "ptx-kernel" fn __cudakit_entry $inputs $body

        #[unsafe(export_name = ::core::concat!("__cudakit_signature_", ::core::stringify!($name)))]
        static __CUDAKIT_SIGNATURE: [u8; $crate::__private::signature_len($params)] =
            $crate::__private::signature($params);
    };
}

/// On the host, only checks the types.
#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __entry {
    ($name:ident, $params:expr, $inputs:tt $body:block) => {
        #[allow(dead_code, unused_unsafe, clippy::too_many_arguments)]
        unsafe fn __cudakit_entry $inputs $body
    };
}

/// Exports the contract and the comment.
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[macro_export]
macro_rules! __notes {
    ($name:ident, $notes:expr) => {
        #[unsafe(export_name = ::core::concat!("__cudakit_notes_", ::core::stringify!($name)))]
        static __CUDAKIT_NOTES: [u8; $notes.text_len()] = $notes.text();
    };
}

/// On the host, only checks the constants.
#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __notes {
    ($name:ident, $notes:expr) => {
        let _ = $notes;
    };
}
