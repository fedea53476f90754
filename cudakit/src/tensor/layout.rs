//! Shapes of up to three axes, and the boxes that lie within them.

use std::ops::Range;

use crate::{
    error::Error,
    size::{at_most, byte_count, check_len, element_count, within},
};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Layout {
    /// Depth, height and width, of which those that it lacks are 1.
    pub(crate) axes: [usize; 3],
    rank: usize,
    /// The size of an element.
    pub(super) element: usize,
}

/// A box that lies within a layout, in the same order of axes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Part {
    pub(super) origin: [usize; 3],
    pub(super) extent: [usize; 3],
}

impl Layout {
    pub(super) fn new<T>(shape: &[usize]) -> Result<Self, Error> {
        let rank = at_most("the number of axes", shape.len(), 3)?;
        byte_count::<T>(element_count(shape)?)?;
        let (mut axes, element) = ([1; 3], size_of::<T>());
        axes[3 - rank..].copy_from_slice(shape);
        Ok(Self {
            axes,
            rank,
            element,
        })
    }

    /// A layout that is not empty, as the driver requires of pitched memory and arrays.
    pub(crate) fn occupied<T>(shape: &[usize]) -> Result<Self, Error> {
        if shape.is_empty() || shape.contains(&0) || size_of::<T>() == 0 {
            let reason = "it must have an axis, and bytes along each";
            return Err(Error::invalid("the shape", reason));
        }
        Self::new::<T>(shape)
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.axes[3 - self.rank..]
    }

    /// All of each axis.
    pub(crate) fn ranges(&self) -> Vec<Range<usize>> {
        self.shape().iter().map(|&len| 0..len).collect()
    }

    pub(crate) fn whole(&self) -> Part {
        let (origin, extent) = ([0; 3], self.axes);
        Part { origin, extent }
    }

    pub(crate) fn part(&self, ranges: &[Range<usize>]) -> Result<Part, Error> {
        check_len("the list of ranges", self.rank, ranges.len())?;
        let mut part = self.whole();
        for (axis, range) in (3 - self.rank..).zip(ranges) {
            let range = within(range.clone(), self.axes[axis])?;
            (part.origin[axis], part.extent[axis]) = (range.start, range.len());
        }
        Ok(part)
    }

    /// A box of `extent` that starts at `origin`.
    pub(super) fn part_at(&self, origin: &[usize], extent: [usize; 3]) -> Result<Part, Error> {
        check_len("the origin", self.rank, origin.len())?;
        let mut part = Part {
            extent,
            ..self.whole()
        };
        part.origin[3 - self.rank..].copy_from_slice(origin);
        for (axis, start) in part.origin.into_iter().enumerate() {
            within(start..start.saturating_add(extent[axis]), self.axes[axis])?;
        }
        Ok(part)
    }
}

impl Part {
    pub(crate) fn len(&self) -> usize {
        self.extent.into_iter().fold(1, usize::saturating_mul)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_is_refused_on_whichever_axis_it_sticks_out() {
        let image = Layout::new::<f32>(&[4, 6]).unwrap();
        let (origin, extent) = ([0, 1, 2], [1, 3, 4]);
        assert_eq!(image.part(&[1..4, 2..6]).unwrap(), Part { origin, extent });
        assert_eq!(
            image.part_at(&[1, 2], extent).unwrap(),
            Part { origin, extent }
        );
        for ranges in [[1..5, 0..1], [0..1, 6..7], [0..1, 0..usize::MAX]] {
            assert!(matches!(image.part(&ranges), Err(Error::OutOfRange { .. })));
        }
        for (origin, extent) in [
            ([2, 2], extent),
            ([0, usize::MAX], extent),
            ([0, 0], [2, 1, 1]),
        ] {
            assert!(matches!(
                image.part_at(&origin, extent),
                Err(Error::OutOfRange { .. })
            ));
        }
        assert!(matches!(
            image.part(&[0..1, 0..1, 0..1]),
            Err(Error::Length { .. })
        ));
    }
}
