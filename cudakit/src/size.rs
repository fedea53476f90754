//! Arithmetic on sizes that cannot overflow unnoticed.

use std::{
    ffi::c_int,
    ops::{Bound, Range, RangeBounds},
};

use crate::error::Error;

/// The most elements, or bytes, in one buffer.
const MAX: usize = isize::MAX as usize;

/// Checks that the buffer described by `what` has `expected` elements.
///
/// ```
/// let error = cudakit::check_len("the bias", 64, 32).unwrap_err();
/// assert_eq!(error.to_string(), "the bias must have 64 elements, and has 32");
/// ```
///
/// # Errors
/// [`Error::Length`].
#[inline]
pub fn check_len(what: &'static str, expected: usize, actual: usize) -> Result<(), Error> {
    if expected == actual {
        return Ok(());
    }
    Err(Error::Length {
        what,
        expected,
        actual,
    })
}

/// The number of elements of a shape. With no axis, that is one.
///
/// ```
/// assert_eq!(cudakit::element_count(&[2, 3, 4])?, 24);
/// assert_eq!(cudakit::element_count(&[usize::MAX, 2, 0])?, 0);
/// assert!(cudakit::element_count(&[usize::MAX, 2]).is_err());
/// # Ok::<(), cudakit::Error>(())
/// ```
///
/// # Errors
/// [`Error::TooLarge`], past `isize::MAX`.
pub fn element_count(shape: &[usize]) -> Result<usize, Error> {
    let product = shape.iter().fold(1_usize, |it, &by| it.saturating_mul(by));
    at_most("the number of elements", product, MAX)
}

/// Converts the size described by `what` for a parameter of type `int`.
///
/// ```
/// assert_eq!(cudakit::to_c_int("the batch", 32)?, 32);
/// assert!(cudakit::to_c_int("the batch", 1 << 31).is_err());
/// # Ok::<(), cudakit::Error>(())
/// ```
///
/// # Errors
/// [`Error::TooLarge`].
#[inline]
pub fn to_c_int(what: &'static str, size: usize) -> Result<c_int, Error> {
    at_most(what, size, c_int::MAX as usize).map(|size| size as c_int)
}

/// The size of `len` values of `T`.
pub(crate) fn byte_count<T>(len: usize) -> Result<usize, Error> {
    let bytes = len.saturating_mul(size_of::<T>());
    at_most("the number of bytes", bytes, MAX)
}

/// The indices that `bounds` stand for among `len`.
pub(crate) fn within(bounds: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>, Error> {
    // `len` is at most `MAX`, so a bound that saturates is out of range.
    let start = match bounds.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match bounds.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start <= end && end <= len {
        return Ok(start..end);
    }
    Err(Error::OutOfRange { start, end, len })
}

#[inline]
pub(crate) fn at_most(what: &'static str, size: usize, max: usize) -> Result<usize, Error> {
    if size <= max {
        return Ok(size);
    }
    Err(Error::TooLarge { what, max })
}

/// An empty vector with room for `len` values, whose size does not overflow.
pub(crate) fn host_vec<T>(len: usize) -> Result<Vec<T>, Error> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|error| Error::Io {
        action: format!("allocate {} bytes on the host", len * size_of::<T>()),
        error: error.into(),
    })?;
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_refused_where_a_slice_would_refuse_it() {
        let ends = [0, 1, 3, 4, usize::MAX];
        let bounds = ends.map(Bound::Included).into_iter();
        let bounds = bounds.chain(ends.map(Bound::Excluded));
        let bounds: Vec<_> = bounds.chain([Bound::Unbounded]).collect();
        let model = [0, 1, 2];
        for &start in &bounds {
            for &end in &bounds {
                let found = within((start, end), 3).ok().map(|range| &model[range]);
                assert_eq!(found, model.get((start, end)), "{start:?} {end:?}");
            }
        }
    }

    #[test]
    fn bytes_that_overflow_are_refused() {
        assert_eq!(byte_count::<f32>(3).unwrap(), 12);
        assert!(byte_count::<f32>(MAX / 4 + 1).is_err());
        assert!(byte_count::<f32>(usize::MAX / 4 + 1).is_err());
    }
}
