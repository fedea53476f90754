//! The arguments of a kernel that was looked up by name.

use super::{Arg, Argument, Frame};
use crate::device::Gpu;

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

/// The workings of [`Args`].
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
