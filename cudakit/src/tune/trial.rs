//! One run of a candidate, and what keeps such runs from doing harm.

use std::{any::Any, fmt};

use crate::{
    device::Gpu, error::Error, launch::arg::BufferMut, size::check_len, stream::Queue,
    tensor::DeviceTensor, types::Element,
};

/// What [`TuningCandidates::run`](crate::TuningCandidates::run) gives its closure, to keep the runs that it only times from
/// doing harm. Once a choice is known, its methods do nothing. Feature: `tune`.
///
/// ```no_run
/// # use cudakit::{DeviceTensor, Launch};
/// # fn f(gpu: cudakit::Gpu, blocks: cudakit::TuningCandidates<u32>, scale: cudakit::Kernel,
/// #     mut x: DeviceTensor<f32>, expected: Vec<f32>) -> Result<(), cudakit::Error> {
/// let n = x.len();
/// blocks.run(&gpu, [n], |trial, &block| {
///     trial.preserve(&mut x)?;
///     unsafe { scale.launch(&gpu, Launch::covering(n, block), (&mut x, 2.0_f32, n)) }?;
///     trial.check(|| Ok(x.to_vec(&gpu)? == expected))
/// })?;
/// # Ok(()) }
/// ```
pub struct Trial<'a, Q = Gpu> {
    queue: &'a Q,
    /// Absent unless the key is being tuned.
    tuning: Option<(&'a mut Originals, Purpose)>,
    /// How many buffers this run has preserved.
    preserved: usize,
}

/// A copy of each preserved buffer as it was before the first run, in the order that the closure names them.
pub(super) struct Originals {
    gpu: Gpu,
    tensors: Vec<Box<dyn Any>>,
}

/// Why the closure is called while a key is being tuned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// A candidate's first run, whose result is checked.
    Check,
    /// A run that is timed, or the last one, whose result stays.
    Run,
    /// Tuning has failed. The run ends as soon as the last of the originals is put back, which is then dropped.
    Restore,
}

impl Originals {
    pub(super) fn new(gpu: &Gpu) -> Self {
        Self {
            gpu: gpu.clone(),
            tensors: Vec::new(),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.tensors.len()
    }
}

impl<'a, Q: Queue> Trial<'a, Q> {
    pub(super) fn new(queue: &'a Q, tuning: Option<(&'a mut Originals, Purpose)>) -> Self {
        Self {
            queue,
            tuning,
            preserved: 0,
        }
    }

    /// Gives `buffer` the contents that it had before the first run. Call it before the work, for each buffer
    /// that the work changes in place, in the same order at every run.
    ///
    /// The copy is timed with each candidate, so preserve only the part of a large buffer that changes.
    ///
    /// # Errors
    /// There is no memory for the copy, or the buffer differs in type or length from the first run's. After
    /// tuning has failed, a last run for each buffer restores it, and is ended by an error from here.
    pub fn preserve<T: Element>(&mut self, mut buffer: impl BufferMut<T, Q>) -> Result<(), Error> {
        let Some((originals, purpose)) = &mut self.tuning else {
            return Ok(());
        };
        let (index, len) = (self.preserved, buffer.elements());
        self.preserved += 1;
        let Some(original) = originals.tensors.get(index) else {
            // SAFETY: it is filled before anyone can read it.
            let mut original = unsafe { DeviceTensor::<T>::uninit(&originals.gpu, [len]) }?;
            original.copy_from(self.queue, buffer)?;
            originals.tensors.push(Box::new(original));
            return Ok(());
        };
        let Some(original) = original.downcast_ref::<DeviceTensor<T>>() else {
            let reason =
                "its type changed; preserve the same buffers in the same order at every run";
            return Err(Error::invalid("a preserved buffer", reason));
        };
        check_len("a preserved buffer", original.len(), len)?;
        // SAFETY: it has as many values of `T`, is borrowed exclusively, and is not our own copy.
        unsafe { original.region().copy_to(self.queue.target(), &mut buffer) }?;
        if *purpose == Purpose::Restore && self.preserved == originals.tensors.len() {
            originals.tensors.pop();
            return Err(Error::other(
                "tuning has failed, and this run only restores buffers",
            ));
        }
        Ok(())
    }

    /// Rejects the candidate unless `is_right`. Call it after the work; `is_right` is called once for each
    /// candidate, and is not timed.
    ///
    /// [Preserve](Self::preserve) the output too, or a candidate that writes nothing passes with the result of
    /// the one before.
    ///
    /// # Errors
    /// The result is wrong, or `is_right` failed. Return that from the closure.
    pub fn check(&self, is_right: impl FnOnce() -> Result<bool, Error>) -> Result<(), Error> {
        match self.tuning {
            Some((_, Purpose::Check)) if !is_right()? => {
                Err(Error::invalid("its result", "the check refused it"))
            }
            _ => Ok(()),
        }
    }
}

impl<Q> fmt::Debug for Trial<'_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let purpose = self.tuning.as_ref().map(|(_, purpose)| purpose);
        f.debug_tuple("Trial").field(&purpose).finish()
    }
}
