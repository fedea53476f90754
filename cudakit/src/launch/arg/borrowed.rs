//! A struct argument whose pointers borrow buffers.

use std::{ffi::c_void, mem::MaybeUninit, ptr, slice};

use cudakit_core::contract;
use cudarc::driver::CudaStream;

use super::{Arg, Argument, Ready, frame::lend_each};
use crate::{
    device::Gpu,
    error::LaunchResult,
    stream::Target,
    transfer::bytes_of,
    types::{ArgType, Value},
};

/// The form of the generated struct `S` whose pointers are borrowed buffers.
///
/// A safe launcher takes it in place of `S`. The launch orders each buffer, and a graph keeps it alive.
///
/// ```text
/// struct Span { const float* data; int n; };      // C++
/// math::SpanRef { data: &x, n: 1024 }             // Rust
/// ```
///
/// # Safety
/// Only generated code implements this trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the form of `{S}` whose pointers borrow buffers",
    note = "pass the struct of that name with `Ref` after it, and a buffer in each of its pointers"
)]
pub unsafe trait Borrows<S, Q = Gpu> {
    /// The struct as an argument of a launch by name, or of a parameter that takes any [`Arg`].
    fn as_arg(&mut self) -> impl Arg<Q>;
}

/// An `S` with `N` pointers, which are filled in at the launch.
#[expect(missing_debug_implementations, reason = "no user can name it")]
pub struct Borrowed<'a, S, const N: usize> {
    value: MaybeUninit<S>,
    buffers: [&'a mut dyn Argument; N],
    /// Where the pointer to each of them lies in `value`.
    offsets: [usize; N],
}

impl<'a, S: Value, const N: usize> Borrowed<'a, S, N> {
    /// A struct of zeros, with each buffer at its offset.
    ///
    /// # Safety
    /// Each buffer must pass for a pointer that `S` has at that offset, on the queue of the launch.
    #[inline]
    pub unsafe fn new(offsets: [usize; N], buffers: [&'a mut dyn Argument; N]) -> Self {
        Self {
            value: MaybeUninit::zeroed(),
            buffers,
            offsets,
        }
    }

    /// Sets a field that has no pointer.
    ///
    /// # Safety
    /// `S` must have a field of type `T` at `offset`.
    #[inline]
    #[must_use]
    pub unsafe fn with<T: Copy>(mut self, offset: usize, field: T) -> Self {
        write(&mut self.value, offset, field);
        self
    }
}

#[inline]
fn write<S, T: Copy>(value: &mut MaybeUninit<S>, offset: usize, field: T) {
    assert!(offset <= size_of::<S>() && size_of::<T>() <= size_of::<S>() - offset);
    // SAFETY: the bytes lie within `value`, which may hold anything.
    unsafe {
        value
            .as_mut_ptr()
            .byte_add(offset)
            .cast::<T>()
            .write_unaligned(field)
    };
}

impl<S: Value, const N: usize> Argument for Borrowed<'_, S, N> {
    fn describe(&self) -> ArgType {
        S::as_argument()
    }

    fn value_bytes(&self) -> &[MaybeUninit<u8>] {
        bytes_of(slice::from_ref(&self.value))
    }

    fn buffer_at(&self, offset: usize, with_address: bool) -> contract::Buffer {
        match self.offsets.iter().position(|&it| it == offset) {
            Some(at) => self.buffers[at].buffer_at(0, with_address),
            None => contract::Buffer::Unmeasured,
        }
    }

    #[inline]
    fn ready(&mut self, stream: &CudaStream) -> Ready {
        for (buffer, &offset) in self.buffers.iter_mut().zip(&self.offsets) {
            let Ready::Address(address) = buffer.ready(stream) else {
                return Ready::No;
            };
            write(&mut self.value, offset, address);
        }
        Ready::Bytes(self.value.as_ptr().cast())
    }

    fn lend(
        &mut self,
        target: Target,
        launch: &mut dyn FnMut(*const c_void) -> LaunchResult,
    ) -> LaunchResult {
        // The pointers are still null, so this finds only the addresses in integer fields.
        target.hold_addresses_in(&self.value);
        lend_each(
            target,
            &mut self.buffers,
            &mut [ptr::null_mut(); N],
            &mut |addresses| {
                for (address, &offset) in addresses.iter().zip(&self.offsets) {
                    // SAFETY: what passes for a pointer lends the eight bytes of an address.
                    write(&mut self.value, offset, unsafe {
                        address.cast::<u64>().read()
                    });
                }
                launch(self.value.as_ptr().cast())
            },
        )
    }
}

impl<S: Value, Q, const N: usize> Arg<Q> for Borrowed<'_, S, N> {}
