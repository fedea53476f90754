//! Small helpers that every layer uses.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`, poisoned or not. What our locks guard is whole between any two statements, and
/// destructors that take them must not panic.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes each type unwind safe under any features, which would otherwise depend on the trait objects
/// that they add. Its state must be behind [`lock`], or never change.
macro_rules! unwind_safe {
    ($($type:ty),*) => {$(
        impl std::panic::UnwindSafe for $type {}
        impl std::panic::RefUnwindSafe for $type {}
    )*};
}
pub(crate) use unwind_safe;

/// Implements `Debug` as `Type { name: value, .. }`, for a type whose own fields would say little.
macro_rules! debug_fields {
    ($type:ident $(<$generic:ident>)? $(, |$this:ident| $($name:ident: $value:expr),*)?) => {
        impl$(<$generic>)? std::fmt::Debug for $type$(<$generic>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $(let $this = self;)?
                f.debug_struct(stringify!($type))
                    $($(.field(stringify!($name), &$value))*)?
                    .finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use debug_fields;
