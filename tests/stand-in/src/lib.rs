//! A stand-in for the NVIDIA driver, for tests that need another GPU, an old driver or a failure.
//!
//! Built as a shared library, this crate exports the driver's entry points (`calls`). They run no
//! kernel. They keep a [`State`]: each call, each live object, and which work waits for which.
//!
//! Linked into a test, it is the harness: [`Machine::run`] runs the test again in a process whose
//! `libcuda` is that library.

mod allocations;
mod calls;
mod harness;
mod machine;
mod state;

pub use allocations::{CountingAllocator, allocations};
pub use calls::{Node, Page, Pool};
pub use harness::{Driver, Installed, eventually, hide, isolated, start_watchdog};
pub use machine::{DRIVER_FILES, Machine};
pub use state::{Kernel, Launch, Object, State, Work};
