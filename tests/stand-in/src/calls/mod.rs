//! The driver's entry points, one file for each group of calls. Handles are plain numbers.

use std::sync::{LazyLock, Mutex};

use crate::{Machine, State};

/// Exports each function under its own name. Its body gets the locked [`State`] first.
///
/// A body may use its pointers as the driver's documentation says the driver does.
macro_rules! exports {
    ($(fn $name:ident($state:ident $(, $arg:ident: $type:ty)* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(clippy::undocumented_unsafe_blocks, reason = "see the macro's documentation")]
        unsafe extern "C" fn $name($($arg: $type),*) -> u32 {
            $crate::calls::callbacks::block(stringify!($name));
            let $state = &mut *$crate::calls::stand_in_state().lock().unwrap();
            let begun = $state.begin(stringify!($name));
            let runs = begun.is_ok()
                || $crate::calls::releases(stringify!($name)) && !$state.forbids(stringify!($name));
            let result: Option<Result<(), u32>> = runs.then(|| $body);
            begun.err().or(result.and_then(Result::err)).unwrap_or(0)
        }
    )*};
}

mod callbacks;
mod context;
mod copy;
mod device;
mod function;
mod graph;
mod green;
mod host;
mod launch;
mod memory;
mod module;
mod peers;
mod stream;
mod tables;

pub use graph::Node;
pub use host::Page;
pub use memory::Pool;
pub(crate) use {
    graph::{CAPTURE_UNSUPPORTED, COPY_KERNEL},
    host::Pending,
};

/// A `CUresult`.
pub(crate) type Code = u32;

pub(crate) const INVALID_VALUE: Code = 1;
pub(crate) const OUT_OF_MEMORY: Code = 2;
pub(crate) const NO_DEVICE: Code = 100;
pub(crate) const INVALID_DEVICE: Code = 101;
pub(crate) const INVALID_CONTEXT: Code = 201;
pub(crate) const INVALID_HANDLE: Code = 400;
pub(crate) const NOT_FOUND: Code = 500;

/// Whether `function` gives an object up. Made to fail, it still does so, as when the driver reports
/// an earlier failure through it.
fn releases(function: &str) -> bool {
    let words = ["Destroy", "Free", "Release", "Unload", "Unregister"];
    words.iter().any(|word| function.contains(word))
}

#[unsafe(no_mangle)]
fn stand_in_state() -> &'static Mutex<State> {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
        let mut state = State::default();
        state.machine = Machine::from_env();
        Mutex::new(state)
    });
    &STATE
}

/// Returns `value` through an out-parameter.
///
/// # Safety
/// `out` must be valid for a write.
unsafe fn give<T>(out: *mut T, value: T) -> Result<(), Code> {
    // SAFETY: the caller vouches for it.
    unsafe { out.write(value) };
    Ok(())
}

/// Returns as much of `text` as fits, with its NUL.
///
/// # Safety
/// `out` must be valid for `capacity` bytes, which is at least one.
unsafe fn give_text(out: *mut u8, capacity: usize, text: &str) {
    let len = text.len().min(capacity - 1);
    // SAFETY: the text and its NUL fit in the capacity.
    unsafe {
        out.copy_from_nonoverlapping(text.as_ptr(), len);
        out.add(len).write(0);
    }
}
