//! Arguments for pointer parameters, and the ways to pass null, an address or one buffer twice.

use std::cell::RefCell;

use cudakit_core::contract;
use cudarc::driver::CudaStream;

use super::Arg;
use crate::{
    device::Gpu,
    error::LaunchResult,
    memory::DeviceAddress,
    stream::{DirectQueue, Target},
    types::{ArgType, Pointee, Value},
};

/// An argument for a `const T*`.
///
/// | To pass | Write |
/// |---|---|
/// | a tensor, cudarc's `CudaSlice` or `UnifiedSlice`, or a view | `&x`, or the view itself |
/// | null | [`Null`], or `None` of an `Option` |
/// | one buffer for several parameters | a reference to an [`Aliased`] |
/// | memory that cudarc does not own | a [`DeviceAddress`] |
///
/// `Q` is the [`Queue`](crate::Queue) of the launch. Only cudakit implements this trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for a `const {T}*`",
    label = "expected a reference to a device buffer of `{T}`",
    note = "to pass null, use `cudakit::Null`"
)]
pub trait Ptr<T, Q = Gpu>: Arg<Q> + Pointer + Sealed<T, Q, role::Ptr> {}

/// An argument for a `T*`: as for [`Ptr`], but a buffer is borrowed exclusively, as `&mut y`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for a `{T}*`, which the kernel may write to",
    label = "expected `&mut` of a device buffer of `{T}`",
    note = "to pass one buffer twice, use `cudakit::Aliased`; to pass null, use `cudakit::Null`"
)]
pub trait PtrMut<T, Q = Gpu>: Ptr<T, Q> + Sealed<T, Q, role::PtrMut> {}

/// A buffer of `T` with a known length, borrowed for reading.
///
/// That is `&x` or a view, of a [`DeviceTensor`](crate::DeviceTensor) on any
/// [`Queue`](crate::Queue), and of a cudarc slice on a [`DirectQueue`]. Only cudakit implements this
/// trait, for your element types too:
///
/// ```compile_fail,E0277
/// struct Large([u8; 64]);
/// impl cudakit::Buffer<Large> for &cudakit::DeviceTensor<u8> {}
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer of `{T}` that `{Q}` can take",
    label = "expected a reference to a device buffer of `{T}`, or a view"
)]
pub trait Buffer<T, Q = Gpu>:
    Pointer + Extent + super::Argument + Sealed<T, Q, role::Buffer>
{
}

/// A [`Buffer`] that is borrowed exclusively, as `&mut y`, for writing.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer of `{T}` that `{Q}` can write to",
    label = "expected `&mut` of a device buffer of `{T}`, or a mutable view"
)]
pub trait BufferMut<T, Q = Gpu>: Buffer<T, Q> + Sealed<T, Q, role::BufferMut> {}

/// An argument for a pointer whose length a safe launcher can check: a [`Buffer`], [`Null`], or an
/// `Option` of a buffer.
///
/// A [`DeviceAddress`] has no length, and an [`Aliased`] buffer is outside what a contract promises. Only
/// cudakit implements this trait.
#[diagnostic::on_unimplemented(
    message = "a safe launcher cannot check `{Self}`",
    label = "expected a buffer of its own, with a length",
    note = "a bare address or an `Aliased` buffer needs the launcher whose name ends in `_unchecked`"
)]
pub trait Measured: Extent {}

impl<B: Extent> Measured for B {}

/// The private methods of [`Buffer`] and [`Measured`], which also seal it.
pub trait Extent {
    /// The number of its elements.
    fn elements(&self) -> usize;
}

/// The two arguments that a Rust kernel takes for a slice.
#[inline]
pub fn split<B: Extent>(buffer: B) -> (B, usize) {
    let len = buffer.elements();
    (buffer, len)
}

/// The private methods of [`Ptr`], which also seal it.
pub trait Pointer {
    /// What it is, to be checked against a signature.
    fn describe_pointer(&self) -> ArgType;

    /// As `Argument::buffer_at`.
    fn measure(&self, _with_address: bool) -> contract::Buffer {
        contract::Buffer::Unmeasured
    }

    /// As `Argument::ready`: the device address, if there is nothing to order.
    fn ready_address(&mut self, stream: &CudaStream) -> Option<u64>;

    /// As `Argument::lend`, with the device address.
    fn lend_address(
        &mut self,
        target: Target,
        launch: impl FnOnce(u64) -> LaunchResult,
    ) -> LaunchResult;
}

/// Makes a [`Pointer`] an argument. One blanket impl cannot, beside the one for values.
macro_rules! pointer_argument {
    ([$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> $crate::launch::arg::Argument for $type {
            fn describe(&self) -> ArgType {
                self.describe_pointer()
            }

            #[inline(always)]
            fn contract_count(&self) -> Option<i64> {
                match self.measure(false) {
                    cudakit_core::contract::Buffer::Measured { len, .. } => len.try_into().ok(),
                    _ => None,
                }
            }

            fn buffer_at(&self, _: usize, with_address: bool) -> cudakit_core::contract::Buffer {
                self.measure(with_address)
            }

            #[inline]
            fn ready(&mut self, stream: &CudaStream) -> $crate::launch::arg::Ready {
                use $crate::launch::arg::Ready;
                self.ready_address(stream).map_or(Ready::No, Ready::Address)
            }

            fn lend(
                &mut self,
                target: Target,
                launch: &mut dyn FnMut(*const std::ffi::c_void) -> LaunchResult,
            ) -> LaunchResult {
                self.lend_address(target, |address| launch((&raw const address).cast()))
            }
        }
    };
}
pub(crate) use pointer_argument;

/// The null pointer, for a parameter of any pointer type.
#[derive(Debug, Clone, Copy)]
pub struct Null;

impl Pointer for Null {
    fn describe_pointer(&self) -> ArgType {
        ArgType::Null
    }

    fn measure(&self, _: bool) -> contract::Buffer {
        contract::Buffer::Null
    }

    fn ready_address(&mut self, _: &CudaStream) -> Option<u64> {
        Some(0)
    }

    fn lend_address(
        &mut self,
        _: Target,
        launch: impl FnOnce(u64) -> LaunchResult,
    ) -> LaunchResult {
        launch(0)
    }
}
pointer_argument!([] Null);
impl<Q> Arg<Q> for Null {}
sealed!([T, Q] Ptr<T, Q> for Null);
sealed!([T, Q] PtrMut<T, Q> for Null);
sealed!([T, Q] Buffer<T, Q> for Null);

/// As a buffer, it is an empty one.
impl Extent for Null {
    fn elements(&self) -> usize {
        0
    }
}

impl<B: Extent> Extent for Option<B> {
    fn elements(&self) -> usize {
        self.as_ref().map_or(0, B::elements)
    }
}

impl<P: Pointer> Pointer for Option<P> {
    fn describe_pointer(&self) -> ArgType {
        self.as_ref().map_or(ArgType::Null, P::describe_pointer)
    }

    #[inline]
    fn measure(&self, with_address: bool) -> contract::Buffer {
        self.as_ref()
            .map_or(contract::Buffer::Null, |it| it.measure(with_address))
    }

    fn ready_address(&mut self, stream: &CudaStream) -> Option<u64> {
        self.as_mut()
            .map_or(Some(0), |pointer| pointer.ready_address(stream))
    }

    fn lend_address(
        &mut self,
        target: Target,
        launch: impl FnOnce(u64) -> LaunchResult,
    ) -> LaunchResult {
        match self {
            Some(pointer) => pointer.lend_address(target, launch),
            None => launch(0),
        }
    }
}
pointer_argument!([P: Pointer] Option<P>);
impl<Q, P: Pointer + Arg<Q>> Arg<Q> for Option<P> {}
sealed!([T, Q, P: Ptr<T, Q>] Ptr<T, Q> for Option<P>);
sealed!([T, Q, P: PtrMut<T, Q>] PtrMut<T, Q> for Option<P>);

/// An exclusive borrow that can be passed for several parameters of one launch.
///
/// The launch counts as a write to the buffer. Do not use it for parameters that the kernel marks
/// `__restrict__`.
///
/// ```no_run
/// # fn f(gpu: cudakit::Gpu, negate: cudakit::Kernel) -> Result<(), Box<dyn std::error::Error>> {
/// use cudakit::{Aliased, Launch};
///
/// // __global__ void negate(const float* from, float* to, int n)
/// let mut x = gpu.stream().clone_htod(&[1.0_f32, 2.0])?;
/// let in_place = Aliased::new(&mut x);
/// unsafe { negate.launch(&gpu, Launch::linear(2), (&in_place, &in_place, 2)) }?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Aliased<P>(RefCell<P>);

impl<P> Aliased<P> {
    /// Shares `buffer`, such as `&mut y`, among parameters.
    pub fn new(buffer: P) -> Self {
        Self(RefCell::new(buffer))
    }
}

impl<P: Pointer> Pointer for &Aliased<P> {
    fn describe_pointer(&self) -> ArgType {
        self.0.borrow().describe_pointer()
    }

    fn ready_address(&mut self, stream: &CudaStream) -> Option<u64> {
        self.0.borrow_mut().ready_address(stream)
    }

    /// The other parameters need the buffer during `launch`, so it is lent twice instead: before,
    /// to wait for its earlier users, and after, so that later ones wait for the kernel.
    fn lend_address(
        &mut self,
        target: Target,
        launch: impl FnOnce(u64) -> LaunchResult,
    ) -> LaunchResult {
        let mut address = 0;
        self.0.borrow_mut().lend_address(target, |found| {
            address = found;
            Ok(())
        })?;
        launch(address)?;
        self.0.borrow_mut().lend_address(target, |_| Ok(()))
    }
}
pointer_argument!([P: Pointer] &Aliased<P>);
impl<Q, P: Pointer + Arg<Q>> Arg<Q> for &Aliased<P> {}
sealed!([T, Q, P: Ptr<T, Q>] Ptr<T, Q> for &Aliased<P>);
sealed!([T, Q, P: PtrMut<T, Q>] PtrMut<T, Q> for &Aliased<P>);

impl<T: 'static> Pointer for DeviceAddress<T> {
    fn describe_pointer(&self) -> ArgType {
        Self::as_argument()
    }

    fn ready_address(&mut self, _: &CudaStream) -> Option<u64> {
        Some(self.get())
    }

    fn lend_address(
        &mut self,
        target: Target,
        launch: impl FnOnce(u64) -> LaunchResult,
    ) -> LaunchResult {
        target.hold_addresses_in(self);
        launch(self.get())
    }
}
sealed!([T: Pointee<E>, Q: DirectQueue, E: 'static] Ptr<T, Q> for DeviceAddress<E>);
sealed!([T: Pointee<E>, Q: DirectQueue, E: 'static] PtrMut<T, Q> for DeviceAddress<E>);

/// Implemented just where the public trait that `Role` stands for is, with the same parameters.
///
/// A private supertrait without parameters is not enough. With an element type of their own, users
/// could implement `Buffer<Theirs>` for a buffer of something smaller.
pub trait Sealed<T, Q, Role> {}

/// A type for each public trait, under its name.
pub mod role {
    macro_rules! roles {
        ($($name:ident)*) => {$(
            #[derive(Debug)]
            pub enum $name {}
        )*};
    }
    roles!(Ptr PtrMut Buffer BufferMut);
}

/// Implements a public trait and its seal.
macro_rules! sealed {
    ([$($generics:tt)*] $trait:ident<$element:ty, $queue:ty> for $type:ty) => {
        impl<$($generics)*> $trait<$element, $queue> for $type {}
        impl<$($generics)*> $crate::launch::arg::Sealed<$element, $queue, $crate::launch::arg::role::$trait> for $type {}
    };
}
pub(crate) use sealed;
