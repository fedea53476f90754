//! What can be passed to a kernel.
//!
//! The public traits are markers that generated launchers use as bounds. The work is done by the
//! private [`Argument`], which a launch sees as a trait object, so that each launcher stays small.

mod borrowed;
mod buffer;
mod frame;
mod pointer;

use std::{ffi::c_void, mem::MaybeUninit, slice};

pub use borrowed::{Borrowed, Borrows};
use cudakit_core::contract;
use cudarc::driver::CudaStream;
#[cfg(feature = "transfers")]
pub(crate) use frame::ArgList;
pub use frame::Args;
pub(crate) use frame::Frame;
pub use pointer::{Aliased, Buffer, BufferMut, Measured, Null, Ptr, PtrMut, split};
pub(crate) use pointer::{Extent, Pointer, Sealed, pointer_argument, role, sealed};

use crate::{
    device::Gpu,
    error::LaunchResult,
    stream::Target,
    transfer::bytes_of,
    types::{ArgType, Names, Value},
};

/// Any argument of a kernel: a [`Value`], or anything that passes for a pointer.
///
/// A launcher asks for no more than this where it has no Rust type for a parameter, and checks the
/// size at the launch. `Q` is the [`Queue`](crate::Queue) of the launch. Only cudakit implements
/// this trait; a type of your own gets it through [`Value`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    note = "pass a number, a reference to a device buffer, or a type that implements `cudakit::Value`"
)]
pub trait Arg<Q = Gpu>: Argument {}

/// The private methods of [`Arg`], which also seal it.
pub trait Argument {
    /// What it is, to be checked against a signature.
    fn describe(&self) -> ArgType;

    /// The bytes of a value, for a contract to read. A pointer has none.
    fn value_bytes(&self) -> &[MaybeUninit<u8>] {
        &[]
    }

    /// What it passes for the pointer that lies `offset` bytes into it.
    fn buffer_at(&self, _offset: usize, _with_address: bool) -> contract::Buffer {
        contract::Buffer::Unmeasured
    }

    /// Its value if it is an integer, and its length if it is a buffer.
    fn contract_count(&self) -> Option<i64> {
        None
    }

    /// What the kernel receives, if a launch on `stream` has nothing to order for it.
    ///
    /// Where every argument is ready, none is lent. That is the usual launch, and the fast one.
    fn ready(&mut self, stream: &CudaStream) -> Ready;

    /// Calls `launch` with the address of the bytes that the kernel receives.
    ///
    /// The kernel is enqueued inside that call, so a buffer orders `target` after its earlier users
    /// before it, and its later users after `target` once it returns.
    fn lend(
        &mut self,
        target: Target,
        launch: &mut dyn FnMut(*const c_void) -> LaunchResult,
    ) -> LaunchResult;
}

/// Whether an argument can be passed without making the stream wait for anything.
#[derive(Debug, Clone, Copy)]
pub enum Ready {
    /// A value, whose bytes are here.
    Bytes(*const c_void),
    /// A pointer, to this device address.
    Address(u64),
    No,
}

impl<T: Value> Argument for T {
    fn describe(&self) -> ArgType {
        T::as_argument()
    }

    #[inline(always)]
    fn contract_count(&self) -> Option<i64> {
        self.as_contract_count()
    }

    fn value_bytes(&self) -> &[MaybeUninit<u8>] {
        bytes_of(slice::from_ref(self))
    }

    #[inline]
    fn ready(&mut self, _: &CudaStream) -> Ready {
        Ready::Bytes((&raw const *self).cast())
    }

    fn lend(
        &mut self,
        target: Target,
        launch: &mut dyn FnMut(*const c_void) -> LaunchResult,
    ) -> LaunchResult {
        target.hold_addresses_in(self);
        launch((&raw const *self).cast())
    }
}

impl<T: Value, Q> Arg<Q> for T {}

/// An argument for a texture object, a surface object or a tensor map, which `T` says.
///
/// That is a reference to the type that owns one, from the feature `texture`, or else the bare
/// value of [`types`](crate::types), which keeps nothing alive and orders nothing. Only cudakit
/// implements this trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for a `{T}`",
    note = "pass `&texture`, `&mut surface` or `&tensor_map`, of cudakit's feature `texture`"
)]
pub trait Handle<T, Q = Gpu>: Arg<Q> + Names<T> {}

impl<T, Q, H: Arg<Q> + Names<T>> Handle<T, Q> for H {}
