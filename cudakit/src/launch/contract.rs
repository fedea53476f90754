//! From a kernel's contract and the arguments of one launch to its shape.

use cudakit_core::contract::{Arguments, Buffer, Contract, Geometry, Place, Refusal};

use super::{
    Launch,
    arg::Argument,
    config::{Block, Size},
};
use crate::{error::KernelErrorKind, module::Limits, types::Dim3};

/// The block for `threads(x, y)`, where the kernel allows it.
const SQUARE_BLOCK: Dim3 = Dim3::new(16, 16, 1);

/// The arguments of a launch, each with exactly the type of its parameter.
pub(super) struct Inputs<'a, 'b>(&'a [&'b mut dyn Argument]);

impl<'a, 'b> Inputs<'a, 'b> {
    /// # Safety
    /// The arguments must have the types that the contract was bound to, so that it reads no padding.
    pub(super) unsafe fn new(args: &'a [&'b mut dyn Argument]) -> Self {
        Self(args)
    }

    /// The geometry that `contract` gives these arguments, if all its clauses hold.
    pub(super) fn check(&self, contract: &Contract) -> Result<Geometry, KernelErrorKind> {
        contract
            .check(self)
            .map_err(|Refusal { clause, reason }| KernelErrorKind::Contract { clause, reason })
    }
}

impl Launch {
    /// The launch of `kernel` in the `geometry` that its contract gives.
    #[inline(always)]
    pub(super) fn by_contract(geometry: Geometry, kernel: &Limits) -> Self {
        let Geometry {
            size,
            counts_threads,
            block,
            cluster,
            shared,
        } = geometry;
        let is_square = || {
            size[1] > 1
                && kernel.required_block.is_none()
                && u64::from(kernel.max_threads) >= SQUARE_BLOCK.volume()
        };
        let block = match block {
            Some(block) => Block::Given(block.into()),
            None if is_square() => Block::Given(SQUARE_BLOCK),
            None => Block::Default,
        };
        let size = match counts_threads {
            true => Size::Threads(size.into()),
            false => Size::Blocks(size.into()),
        };
        Self {
            shared,
            cluster: cluster.map(Dim3::from),
            ..Self::of(size, block)
        }
    }
}

impl Arguments for Inputs<'_, '_> {
    fn integer(&self, at: Place, size: u8, signed: bool) -> Option<i128> {
        let bytes = self.0.get(at.argument)?.value_bytes();
        let start = bytes.get(at.offset..)?.get(..size.into())?.as_ptr();
        macro_rules! read {
            ($type:ty) => {
                // SAFETY: the argument has an integer of this size here, as `new` was promised.
                unsafe { start.cast::<$type>().read_unaligned() }
            };
        }
        match (size, signed) {
            (8, false) => Some(read!(u64).into()),
            (8, true) => Some(read!(i64).into()),
            (4, false) => Some(read!(u32).into()),
            (4, true) => Some(read!(i32).into()),
            (2, false) => Some(read!(u16).into()),
            (2, true) => Some(read!(i16).into()),
            (1, false) => Some(read!(u8).into()),
            (1, true) => Some(read!(i8).into()),
            (16, _) => Some(read!(i128)).filter(|it| signed || *it >= 0),
            _ => None,
        }
    }

    fn buffer(&self, at: Place, with_address: bool) -> Buffer {
        let argument = self.0.get(at.argument);
        argument.map_or(Buffer::Unmeasured, |it| {
            it.buffer_at(at.offset, with_address)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_of_each_integer_type_are_read_exactly() {
        macro_rules! check {
            ($($type:ty)*) => {$(
                for mut value in [<$type>::MIN, <$type>::MIN + 1, 0, <$type>::MAX / 2 + 1, <$type>::MAX].map(|it| [1, it]) {
                    let (expected, size) = (i128::try_from(value[1]).ok(), size_of::<$type>());
                    let (inputs, at) = ([&mut value as &mut dyn Argument], Place { argument: 0, offset: size });
                    assert_eq!(Inputs(&inputs).integer(at, size as u8, <$type>::MIN != 0), expected);
                    let past = Place { offset: size + 1, ..at };
                    assert_eq!(Inputs(&inputs).integer(past, size as u8, true), None);
                }
            )*};
        }
        check!(i8 u8 i16 u16 i32 u32 i64 u64 isize usize i128 u128);
    }
}
