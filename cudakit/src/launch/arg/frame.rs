//! One launch's list of arguments, turned into the array of pointers that the driver takes.

use std::{ffi::c_void, ptr};

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaStream;

use super::{Arg, Argument, Pointer, Ready};
use crate::{
    device::Gpu,
    driver::cudarc_error,
    error::{Error, KernelErrorKind, LaunchResult},
    stream::Target,
    types::ArgType,
};

/// The arguments of one launch, with room for what the driver needs of each.
#[expect(missing_debug_implementations, reason = "no user can name it")]
pub struct Frame<'a, 'b> {
    args: &'a mut [&'b mut dyn Argument],
    params: &'a mut [*mut c_void],
    addresses: &'a mut [u64],
}

impl<'a, 'b> Frame<'a, 'b> {
    /// A frame in room of the caller's.
    #[inline(always)]
    pub(crate) fn new<const N: usize>(
        args: &'a mut [&'b mut dyn Argument; N],
        params: &'a mut [*mut c_void; N],
        addresses: &'a mut [u64; N],
    ) -> Self {
        Self {
            args,
            params,
            addresses,
        }
    }

    /// Calls `launch` with a frame on the stack.
    #[inline(always)]
    pub(crate) fn on_stack<const N: usize, R>(
        mut args: [&'b mut dyn Argument; N],
        launch: impl FnOnce(&mut Frame) -> R,
    ) -> R {
        let (mut params, mut addresses) = ([ptr::null_mut(); N], [0; N]);
        launch(&mut Frame::new(&mut args, &mut params, &mut addresses))
    }

    /// Calls `launch` with a frame on the heap.
    pub(crate) fn on_heap<R>(
        mut args: Vec<&'b mut dyn Argument>,
        launch: impl FnOnce(&mut Frame) -> R,
    ) -> R {
        launch(&mut Frame {
            params: &mut vec![ptr::null_mut(); args.len()],
            addresses: &mut vec![0; args.len()],
            args: &mut args,
        })
    }

    #[inline]
    pub(crate) fn types(&self) -> impl ExactSizeIterator<Item = ArgType> {
        self.args.iter().map(|arg| arg.describe())
    }

    pub(crate) fn args(&self) -> &[&'b mut dyn Argument] {
        self.args
    }

    /// The address of each argument's bytes, if no buffer has to be ordered around the launch.
    #[inline(always)]
    pub(crate) fn ready(&mut self, stream: &CudaStream) -> Option<&mut [*mut c_void]> {
        for index in 0..self.args.len() {
            self.params[index] = match self.args[index].ready(stream) {
                // The driver only reads through it.
                Ready::Bytes(bytes) => bytes.cast_mut(),
                Ready::Address(address) => {
                    self.addresses[index] = address;
                    (&raw mut self.addresses[index]).cast()
                }
                Ready::No => return None,
            };
        }
        Some(self.params)
    }

    /// Calls `enqueue` with the address of each argument's bytes, and orders the buffers around it.
    pub(crate) fn lend(
        &mut self,
        target: Target,
        enqueue: &mut dyn FnMut(&mut [*mut c_void]) -> LaunchResult,
    ) -> LaunchResult {
        let stream = target.stream();
        // A graph has to see every argument, for the addresses in it.
        if !target.is_recording()
            && let Some(params) = self.ready(stream)
        {
            return enqueue(params);
        }
        let launched = lend_each(target, self.args, self.params, &mut |params| {
            kept_error(stream, "a call made by cudarc")?;
            enqueue(params)
        });
        // After a failure too, so that cudarc keeps nothing for a later call.
        let recorded = kept_error(stream, "cuEventRecord");
        launched?;
        Ok(recorded?)
    }
}

/// cudarc does not return the failure of a wait or a record: it keeps it in the context.
fn kept_error(stream: &CudaStream, call: &'static str) -> Result<(), DriverError> {
    let kept = stream.context().check_err();
    kept.map_err(|error| cudarc_error(call, error))
}

/// Fills the end of `params` from `args`. It recurses, so that each loan lives on the stack.
pub(super) fn lend_each(
    target: Target,
    args: &mut [&mut dyn Argument],
    params: &mut [*mut c_void],
    enqueue: &mut dyn FnMut(&mut [*mut c_void]) -> LaunchResult,
) -> LaunchResult {
    let at = params.len() - args.len();
    let Some((first, rest)) = args.split_first_mut() else {
        return enqueue(params);
    };
    first.lend(target, &mut |bytes| {
        params[at] = bytes.cast_mut();
        lend_each(target, rest, params, enqueue)
    })
}

impl Target<'_> {
    /// Calls `enqueue` with the address of `buffer`, and orders its work with the buffer's other
    /// uses.
    #[inline]
    pub(crate) fn lend<R>(
        self,
        buffer: &mut impl Pointer,
        enqueue: impl FnOnce(u64) -> Result<R, Error>,
    ) -> Result<R, Error> {
        if let Some(address) = buffer.ready_address(self.stream()) {
            return enqueue(address);
        }
        let mut result = None;
        let lent = buffer.lend_address(self, |address| {
            kept_error(self.stream(), "a call made by cudarc")?;
            result = Some(enqueue(address));
            Ok(())
        });
        self.outcome(lent, result)
    }

    /// As [`lend`](Self::lend), for several buffers, any of which may be null.
    ///
    /// # Safety
    /// Each must be a [`Pointer`].
    #[cfg(feature = "libraries")]
    #[inline]
    pub(crate) unsafe fn lend_all<const N: usize>(
        self,
        mut buffers: [&mut dyn Argument; N],
        mut enqueue: impl FnMut([u64; N]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut addresses = [0; N];
        let is_ready = (buffers.iter_mut().zip(&mut addresses)).all(|(buffer, slot)| {
            let Ready::Address(address) = buffer.ready(self.stream()) else {
                return false;
            };
            *slot = address;
            true
        });
        if is_ready {
            return enqueue(addresses);
        }
        let mut result = None;
        let lent = lend_each(
            self,
            &mut buffers,
            &mut [ptr::null_mut(); N],
            &mut |params| {
                kept_error(self.stream(), "a call made by cudarc")?;
                // SAFETY: what passes for a pointer lends the eight bytes of an address.
                let address = |index: usize| unsafe { params[index].cast::<u64>().read() };
                result = Some(enqueue(std::array::from_fn(address)));
                Ok(())
            },
        );
        self.outcome(lent, result)
    }

    /// The `result` of work on lent buffers, unless lending them failed.
    fn outcome<R>(self, lent: LaunchResult, result: Option<Result<R, Error>>) -> Result<R, Error> {
        // cudarc records its events as the loans end, and must keep no failure for a later call.
        let recorded = kept_error(self.stream(), "cuEventRecord");
        match (lent.map_err(|kind| *kind), result) {
            (Ok(()), Some(result)) => result.and_then(|value| Ok(recorded.map(|()| value)?)),
            (Err(KernelErrorKind::Driver(error)), _) => Err(error.into()),
            // Lending fails in no other way.
            _ => Err(Error::ForeignBuffer),
        }
    }
}

/// The arguments for [`Kernel::launch`](crate::Kernel::launch): a tuple of up to 32 [`Arg`]s, or,
/// where their number is known only at run time, a `Vec<Box<dyn Arg>>`.
///
/// Only cudakit implements this trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of kernel arguments",
    note = "pass a tuple such as `(2.0_f32, &x, &mut y)`; a single argument is `(&mut y,)`"
)]
pub trait Args<Q = Gpu>: ArgList<Q> {}

impl<Q, A: ArgList<Q>> Args<Q> for A {}

/// The private methods of [`Args`], which also seal it.
pub trait ArgList<Q> {
    /// Calls `launch` with the arguments, in order.
    fn with_frame<R>(&mut self, launch: impl FnOnce(&mut Frame) -> R) -> R;
}

impl<Q> ArgList<Q> for Vec<Box<dyn Arg<Q> + '_>> {
    fn with_frame<R>(&mut self, launch: impl FnOnce(&mut Frame) -> R) -> R {
        let each = self.iter_mut().map(|arg| &mut **arg as &mut dyn Argument);
        Frame::on_heap(each.collect(), launch)
    }
}

macro_rules! tuples {
    (@one $($arg:ident)*) => {
        impl<Q, $($arg: Arg<Q>),*> ArgList<Q> for ($($arg,)*) {
            #[allow(non_snake_case)]
            fn with_frame<R>(&mut self, launch: impl FnOnce(&mut Frame) -> R) -> R {
                let ($($arg,)*) = self;
                Frame::on_stack([$($arg),*], launch)
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
}

tuples! {
    A1 A2 A3 A4 A5 A6 A7 A8 A9 A10 A11 A12 A13 A14 A15 A16
    A17 A18 A19 A20 A21 A22 A23 A24 A25 A26 A27 A28 A29 A30 A31 A32
}
