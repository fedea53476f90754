//! Arguments that are passed by value.

use std::ffi::c_void;

use cudarc::driver::CudaStream;

use super::{Arg, Argument, Ready};
use crate::{
    device::Gpu,
    error::Outcome,
    stream::Target,
    types::{Given, Names, Value},
};

impl<T: Value> Argument for T {
    fn describe(&self) -> Given {
        T::as_argument()
    }

    #[inline]
    fn ready(&mut self, _: &CudaStream) -> Ready {
        Ready::Bytes((&raw const *self).cast())
    }

    fn lend(
        &mut self,
        target: Target,
        launch: &mut dyn FnMut(*const c_void) -> Outcome,
    ) -> Outcome {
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
