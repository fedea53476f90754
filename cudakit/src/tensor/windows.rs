//! Cutting a signal into a batch of windows.

use crate::{
    error::Error,
    size::{byte_count, element_count, host_vec},
    types::Element,
};

/// What becomes of the samples at the end of a signal that no whole window reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tail {
    /// They are left out. A signal shorter than one window gives none.
    Drop,
    /// One more window starts a step after the last, if that is inside the signal, and is filled up
    /// with zeros.
    Pad,
}

/// Windows of a signal, one after the other.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Windows<T> {
    values: Vec<T>,
    shape: [usize; 2],
}

impl<T> Windows<T> {
    /// The number of windows, and the length of each.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// All their samples.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// All their samples, as a vector.
    pub fn into_values(self) -> Vec<T> {
        self.values
    }
}

/// Cuts `signal` into windows of `window` samples, which start `step` apart.
///
/// ```
/// use cudakit::{Tail, unfold_windows};
///
/// let signal = [1, 2, 3, 4, 5, 6];
/// assert_eq!(unfold_windows(&signal, 3, 2, Tail::Drop)?.values(), [1, 2, 3, 3, 4, 5]);
///
/// let batch = unfold_windows(&signal, 3, 2, Tail::Pad)?;
/// assert_eq!(batch.shape(), [3, 3]);
/// assert_eq!(batch.values(), [1, 2, 3, 3, 4, 5, 5, 6, 0]);
/// // DeviceTensor::from_slice(&gpu, batch.shape(), batch.values())
/// # Ok::<(), cudakit::Error>(())
/// ```
///
/// # Errors
/// `window` or `step` is zero, or the windows do not fit in memory.
pub fn unfold_windows<T: Element>(
    signal: &[T],
    window: usize,
    step: usize,
    tail: Tail,
) -> Result<Windows<T>, Error> {
    for (what, size) in [("the window", window), ("the step", step)] {
        if size == 0 {
            return Err(Error::invalid(what, "it must be at least one sample"));
        }
    }
    let shape = [count(signal.len(), window, step, tail), window];
    let len = element_count(&shape)?;
    byte_count::<T>(len)?;

    let mut values = host_vec(len)?;
    for start in (0..signal.len()).step_by(step).take(shape[0]) {
        let rest = &signal[start..];
        values.extend_from_slice(rest.get(..window).unwrap_or(rest));
    }
    // SAFETY: an element is valid when all its bytes are zero.
    values.resize(len, unsafe { std::mem::zeroed() });
    Ok(Windows { values, shape })
}

fn count(samples: usize, window: usize, step: usize, tail: Tail) -> usize {
    // The number of whole windows, and whether the last ends before the signal does.
    let (whole, is_left) = match samples.checked_sub(window) {
        Some(rest) => (rest / step + 1, rest % step != 0),
        None => (0, true),
    };
    let is_padded = tail == Tail::Pad && is_left && whole.saturating_mul(step) < samples;
    whole + usize::from(is_padded)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes windows for as long as the rule allows.
    fn model(signal: &[u8], window: usize, step: usize, tail: Tail) -> Vec<u8> {
        let (mut values, mut covered) = (Vec::new(), 0);
        for start in (0..signal.len()).step_by(step) {
            let is_whole = start + window <= signal.len();
            if is_whole || (tail == Tail::Pad && covered < signal.len()) {
                covered = start + window;
                values.extend((start..covered).map(|at| signal.get(at).unwrap_or(&0)));
            }
        }
        values
    }

    #[test]
    fn every_small_case_matches_the_rule() {
        for len in 0..12 {
            let signal = Vec::from_iter(1..=len);
            for (window, step) in (1..7).flat_map(|it| (1..7).map(move |step| (it, step))) {
                for tail in [Tail::Drop, Tail::Pad] {
                    let found = unfold_windows(&signal, window, step, tail).unwrap();
                    let expected = model(&signal, window, step, tail);
                    assert_eq!(found.shape(), [expected.len() / window, window]);
                    assert_eq!(found.values(), expected, "{len} {window} {step} {tail:?}");
                }
            }
        }
    }

    #[test]
    fn senseless_sizes_are_errors() {
        for (window, step) in [(0, 1), (1, 0), (usize::MAX, 1), (1 << 60, 1)] {
            assert!(unfold_windows(&[1_u8], window, step, Tail::Pad).is_err());
        }
        let far = unfold_windows(&[1_u8, 2, 3], 1, usize::MAX, Tail::Pad).unwrap();
        assert_eq!(far.values(), [1]);
    }
}
