//! Write CUDA kernels in Rust.
//!
//! Put them in a `no_std` library that depends on this crate, and name that library's folder as
//! `crate` in `cudakit.toml`. `cudakit-build` compiles it for each architecture, and generates a
//! launcher with each kernel's own names and types.
//!
//! ```
//! use cudakit_device::{Float, SliceMut, kernel, thread};
//!
//! /// `y = a * x + y`.
//! #[kernel]
//! pub fn axpy(a: f32, x: &[f32], y: SliceMut<f32>) {
//!     let i = thread::global_index().x;
//!     if i < y.len() {
//!         // SAFETY: no other thread has this `i`.
//!         unsafe { y.write(i, a.mul_add(x[i], y.read(i))) };
//!     }
//! }
//! ```
//!
//! A panic traps: the launch fails, and the host's next synchronisation returns an error.
//!
//! The crate also compiles for the host, on stable Rust, so that `cargo check`, Clippy and editors
//! work on kernels. There, whatever needs the GPU panics.
//!
//! # From CUDA C++
//!
//! | CUDA C++ | Rust |
//! |---|---|
//! | `threadIdx`, `blockIdx`, `blockDim`, `gridDim` | `thread::index()`, `block::index()`, `block::size()`, `block::count()`; also `thread::global_index()` and `global_count()` |
//! | `__syncthreads()`, `__syncwarp()`, `__threadfence()` | `block::sync()`, `warp::sync()`, `fence()` |
//! | `__shared__ float a[256]`, `extern __shared__` | `shared!([f32; 256])`, `dynamic_shared::<f32>()` |
//! | `__shfl_sync` and its kin, `__ballot_sync` | `warp::shuffle`, `shuffle_up`, `shuffle_down`, `shuffle_xor`, `ballot`; also `warp::reduce` |
//! | `atomicAdd` and its kin | the methods of `Atomic<T>`, for integers and floats of 32 and 64 bits |
//! | `expf`, `erf`, `fmaf` and the rest of libdevice | the trait `Float`, under the names of `std` |
//! | `__trap()` | any panic. The context is then lost |
//!
//! For anything else, use `asm!` with
//! `#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch))]`. The PTX version rises
//! to what the assembly needs.
//!
//! # Code for one architecture
//!
//! The crate is built once for each architecture. `cfg(cuda_arch_at_least = "80")` holds for sm_80
//! and later, and `cfg(cuda_arch = "90a")` for that target alone. To keep the host's `cargo check`
//! quiet about them, add this to your manifest:
//!
//! ```toml
//! [lints.rust]
//! unexpected_cfgs = { level = "warn", check-cfg = ["cfg(cuda_arch, cuda_arch_at_least, values(any()))"] }
//! ```
//!
//! # Limits
//!
//! - A struct that a kernel takes cannot point to its own type, and a kernel cannot take an enum.
//!   For an array by value, the launcher takes any value of that size.
//! - In a launch by name, a slice is two arguments: the buffer, then its length as a `usize`.
//! - LLVM cannot convert between floats and 128-bit integers on the GPU, and its `%` of floats
//!   loses precision for large quotients.
//! - The host knows a `#[no_mangle]` static by its size alone.
//! - If you rename this dependency, add `extern crate NAME as cudakit_device;` to your crate's
//!   root.

#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(allow_internal_unstable, asm_experimental_arch, stdarch_nvptx),
    allow(internal_features)
)]

#[macro_use]
mod target;

mod atomic;
mod entry;
mod float;
mod param;
mod runtime;
mod shared;
mod signature;
mod slice;
mod space;

pub mod block;
pub mod thread;
pub mod warp;

pub use atomic::{Atomic, fence};
/// Lets a kernel take a struct, by value or as an element. The host gets a type of the same name
/// and layout.
///
/// The struct must be `Copy` and not generic, and have named fields that are all [values](trait@Value).
///
/// ```
/// #[derive(Clone, Copy, cudakit_device::Value)]
/// #[repr(C)]
/// pub struct Affine {
///     pub scale: f32,
///     pub shift: f32,
/// }
/// ```
pub use cudakit_device_macros::Value;
/// Makes a function a kernel of the same name. It stays callable from other kernels.
///
/// It must not be generic or return a value, and each parameter must be a name with the type of a
/// [`Param`]. No two kernels of an area can have one name, whatever their modules.
///
/// The clauses of a contract, in the attribute, give it a safe launcher. They are your promise that the
/// kernel is sound in every launch that meets them. A slice needs no `len` clause, and a clause may name
/// any integer constant that is in scope. Commas between the clauses are optional, and `sizeof` and
/// `alignof` take a Rust type.
///
/// ```
/// use cudakit_device::{SliceMut, kernel, thread};
///
/// #[kernel(threads(len(y)), require(len(x) == len(y)))]
/// fn copy(x: &[f32], y: SliceMut<f32>) {
///     let i = thread::global_index().x;
///     if i < y.len() {
///         // SAFETY: in a launch of one dimension, no other thread has this `i`.
///         unsafe { y.write(i, x[i]) };
///     }
/// }
/// ```
///
/// ```compile_fail,E0277
/// // Every thread would hold the same exclusive borrow.
/// #[cudakit_device::kernel]
/// fn clear(y: &mut [f32]) {}
/// ```
pub use cudakit_device_macros::kernel;
pub use float::Float;
pub use param::{Number, Param, Value};
pub use shared::dynamic_shared;
pub use slice::SliceMut;

/// What the macros need, and nothing else may use.
#[doc(hidden)]
pub mod __private {
    pub use crate::{
        shared::static_shared,
        signature::{Field, Notes, Type, signature, signature_len},
    };
}
