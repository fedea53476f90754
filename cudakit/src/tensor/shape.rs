//! The axes of a tensor.

use std::ops::{Range, RangeBounds};

use crate::{
    error::Error,
    size::{at_most, check_len, element_count, within},
};

const MAX_AXES: usize = 8;

/// The length of each axis, kept inline so that a view allocates nothing.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shape {
    axes: [usize; MAX_AXES],
    rank: usize,
    len: usize,
}

impl Shape {
    pub(super) fn new(given: &[usize]) -> Result<Self, Error> {
        let rank = at_most("the number of axes", given.len(), MAX_AXES)?;
        let mut axes = [0; MAX_AXES];
        axes[..rank].copy_from_slice(given);
        let len = element_count(given)?;
        Ok(Self { axes, rank, len })
    }

    #[inline]
    pub(super) fn axes(&self) -> &[usize] {
        &self.axes[..self.rank]
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Other axes for as many elements.
    pub(super) fn reshape(&self, axes: &[usize]) -> Result<Self, Error> {
        let shape = Self::new(axes)?;
        check_len("the new shape", self.len, shape.len)?;
        Ok(shape)
    }

    /// The first of some elements, and their shape of one axis.
    pub(super) fn slice(&self, bounds: impl RangeBounds<usize>) -> Result<(usize, Self), Error> {
        let range = within(bounds, self.len)?;
        Ok((range.start, Self::new(&[range.len()])?))
    }

    /// The first element of some indices of the first axis, and their shape.
    pub(super) fn rows(&self, bounds: impl RangeBounds<usize>) -> Result<(usize, Self), Error> {
        let Some(&rows) = self.axes().first() else {
            return Err(Error::invalid("the shape", "with no axis, it has no rows"));
        };
        let Range { start, end } = within(bounds, rows)?;
        let row = self.len.checked_div(rows).unwrap_or(0);
        let mut part = *self;
        (part.axes[0], part.len) = (end - start, (end - start) * row);
        Ok((start * row, part))
    }

    /// The shape of the same bytes, once elements of `from` bytes are read as elements of `to`.
    pub(super) fn cast(&self, from: usize, to: usize) -> Result<Self, Error> {
        let rescale = |len: usize| {
            let bytes = len.checked_mul(from)?;
            (bytes.checked_rem(to)? == 0).then(|| bytes / to)
        };
        let Some(len) = rescale(self.len) else {
            let bytes = self.len * from;
            let reason = format!("{bytes} bytes are not a whole number of elements of {to} bytes");
            return Err(Error::invalid("the cast", reason));
        };
        let mut cast = Self { len, ..*self };
        match self.axes().last().map(|&last| rescale(last)) {
            Some(Some(last)) => cast.axes[self.rank - 1] = last,
            None if len == 1 => {}
            _ => cast = Self::new(&[len])?,
        }
        Ok(cast)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(axes: &[usize], bounds: Range<usize>) -> Result<(usize, Vec<usize>, usize), Error> {
        let (first, part) = Shape::new(axes)?.rows(bounds)?;
        Ok((first, part.axes().into(), part.len()))
    }

    #[test]
    fn rows_keep_the_other_axes() {
        assert_eq!(rows(&[4, 2, 3], 1..3).unwrap(), (6, vec![2, 2, 3], 12));
        assert_eq!(rows(&[4, 0], 1..3).unwrap(), (0, vec![2, 0], 0));
        assert_eq!(rows(&[0, 5], 0..0).unwrap(), (0, vec![0, 5], 0));
        assert!(matches!(rows(&[4, 2], 3..5), Err(Error::OutOfRange { .. })));
        assert!(matches!(rows(&[], 0..1), Err(Error::Invalid { .. })));
    }

    #[test]
    fn a_cast_rescales_the_last_axis_or_else_flattens() {
        let cast = |axes: &[usize], from, to| {
            let shape = Shape::new(axes)?.cast(from, to)?;
            assert_eq!(shape.len(), shape.axes().iter().product());
            Ok::<_, Error>(shape.axes().to_vec())
        };
        assert_eq!(cast(&[3, 4], 1, 2).unwrap(), [3, 2]);
        assert_eq!(cast(&[3, 4], 4, 2).unwrap(), [3, 8]);
        assert_eq!(cast(&[4, 3], 1, 2).unwrap(), [6]);
        assert_eq!(cast(&[], 4, 4).unwrap(), [0; 0]);
        assert_eq!(cast(&[], 4, 1).unwrap(), [4]);
        assert_eq!(cast(&[0, usize::MAX], 4, 1).unwrap(), [0]);
        assert!(matches!(cast(&[3], 1, 2), Err(Error::Invalid { .. })));
        assert!(matches!(cast(&[3], 1, 0), Err(Error::Invalid { .. })));
    }

    #[test]
    fn a_shape_has_up_to_eight_axes() {
        assert_eq!(Shape::new(&[]).unwrap().len(), 1);
        assert_eq!(Shape::new(&[2; 8]).unwrap().len(), 256);
        assert!(matches!(Shape::new(&[1; 9]), Err(Error::TooLarge { .. })));
    }
}
