//! The ways to do one piece of work, and which of them is the fastest for each key.

use std::sync::{Arc, OnceLock};

use super::{
    Trial, Tuner, Winners,
    format::{Question, Topic},
    race,
    trial::{Originals, Purpose},
};
use crate::{
    device::Gpu,
    driver::capture,
    error::Error,
    launch::Kernel,
    stream::Queue,
    telemetry::event,
    util::{debug_fields, lock},
};

/// The ways to do one piece of work, from [`Tuner::candidates`]: a template's instances, launch shapes,
/// algorithms, or anything else that prints. Any thread may use it. Feature: `tune`.
///
/// ```no_run
/// # fn f(gpu: cudakit::Gpu, tuner: cudakit::Tuner, module: cudakit::Module) -> Result<(), cudakit::Error> {
/// let blocks = tuner.candidates("scale", &gpu, [module.artifact().hash()], [64_u32, 256, 1024])?;
/// match blocks.known([1 << 20]) {
///     Some(block) => println!("blocks of {block} threads are the fastest"),
///     None => println!("`run` will tune this size"),
/// }
/// # Ok(()) }
/// ```
pub struct TuningCandidates<C> {
    tuner: Tuner,
    gpu: Gpu,
    topic: Topic,
    /// In the order of the topic's names.
    values: Vec<C>,
    /// The tuner's own list for the topic.
    winners: Arc<Winners>,
    /// Kept from key to key, since unloading it waits for the whole context.
    hold: OnceLock<Option<Kernel>>,
}

/// Enqueues the candidate at an index, for a purpose.
type Attempt<'a> = dyn FnMut(usize, Purpose) -> Result<(), Error> + 'a;

impl<C> TuningCandidates<C> {
    pub(super) fn new(tuner: Tuner, gpu: Gpu, topic: Topic, values: Vec<C>) -> Self {
        Self {
            winners: tuner.winners(&topic),
            tuner,
            gpu,
            topic,
            values,
            hold: OnceLock::new(),
        }
    }

    /// The choice for `key`, if it has been made. It calls no driver and allocates nothing.
    pub fn known(&self, key: impl AsRef<[usize]>) -> Option<&C> {
        let key = key.as_ref();
        let index = *lock(&self.winners).get(key)?;
        Some(&self.values[index])
    }

    /// Calls `work` with the fastest candidate for `key`, and returns that candidate.
    ///
    /// `work` enqueues one run on `queue`. `key` is whatever numbers the choice depends on, such as a rounded
    /// size. Once the choice is [known](Self::known), that one call is all that happens, so use this method
    /// wherever you would have launched.
    ///
    /// Until then, `work` is first called up to about 500 times for each candidate, while the host waits. A
    /// candidate whose first run returns an error is passed over. If the work changes a buffer in place, have
    /// the [`Trial`] preserve it: the buffer then ends as one run leaves it or, after an error, as it was.
    ///
    /// # Errors
    /// - [`Error::NoCandidate`] if all were passed over.
    /// - [`Error::Invalid`] if the key is new and this thread is inside a capture. Run the work once before.
    /// - [`Error::TuningFile`] or [`Error::Io`] if the tuner's file cannot be read or written. A choice that could
    ///   not be written is kept in memory, so the next call succeeds.
    /// - Any error of a later run, or a fault on the device.
    pub fn run<Q: Queue>(
        &self,
        queue: &Q,
        key: impl AsRef<[usize]>,
        mut work: impl FnMut(&mut Trial<'_, Q>, &C) -> Result<(), Error>,
    ) -> Result<&C, Error> {
        let key = key.as_ref();
        let known = self
            .known(key)
            .map_or_else(|| self.look_up(key), |best| Ok(Some(best)))?;
        if let Some(best) = known {
            return work(&mut Trial::new(queue, None), best).map(|()| best);
        }
        let mut originals = Originals::new(&self.gpu);
        let mut attempt = |originals: &mut Originals, index: usize, purpose| {
            work(
                &mut Trial::new(queue, Some((originals, purpose))),
                &self.values[index],
            )
        };
        // A candidate whose run is known to reach every preserved buffer.
        let mut restorer = 0;
        let tuned = self.tune(queue, key, &mut |index, purpose| {
            let before = originals.count();
            let result = attempt(&mut originals, index, purpose);
            if originals.count() > before {
                restorer = index;
            }
            result
        });
        if tuned.is_err() {
            for _ in 0..originals.count() {
                _ = attempt(&mut originals, restorer, Purpose::Restore);
            }
        }
        tuned
    }

    /// The choice for `key` that another process has saved.
    #[cold]
    fn look_up(&self, key: &[usize]) -> Result<Option<&C>, Error> {
        let found = self.tuner.look_up(&self.question(key))?;
        Ok(found.map(|index| &self.values[index]))
    }

    /// Makes the choice for `key`, saves it, and runs it.
    #[cold]
    fn tune(
        &self,
        queue: &impl Queue,
        key: &[usize],
        attempt: &mut Attempt<'_>,
    ) -> Result<&C, Error> {
        let working = self.working(queue, key, attempt)?;
        // A driver whose compiler is turned off cannot load it. Short kernels then time the host too.
        let hold = self.hold.get_or_init(|| race::load_hold(&self.gpu).ok());
        let fastest = race::fastest(queue, hold.as_ref(), &working, &mut |index| {
            attempt(index, Purpose::Run)
        })?;
        event!(
            DEBUG,
            "tuned",
            name = &*self.topic.name,
            best = &*self.topic.candidates[fastest]
        );
        let index = self.tuner.save(&self.question(key), fastest)?;
        attempt(index, Purpose::Run).map(|()| &self.values[index])
    }

    fn question(&self, key: &[usize]) -> Question {
        Question {
            topic: self.topic.clone(),
            key: key.to_vec(),
        }
    }

    /// Runs each candidate once, and gives the indices of those that launch and pass the check.
    fn working(
        &self,
        queue: &impl Queue,
        key: &[usize],
        attempt: &mut Attempt<'_>,
    ) -> Result<Vec<usize>, Error> {
        let (name, stream) = (&self.topic.name, queue.target().stream());
        if stream.context().cu_ctx() != self.gpu.context().cu_ctx() {
            return Err(Error::ForeignStream);
        }
        if capture::is_open_on_this_thread() || capture::is_capturing(&self.gpu.enter()?, stream)? {
            let reason = format!(
                "`{name}` has no choice for {key:?}, and nothing is timed inside a capture; run the work once \
                 before capturing it"
            );
            return Err(Error::invalid("the key", reason));
        }
        let (mut working, mut rejected) = (Vec::new(), Vec::new());
        for (index, candidate) in self.topic.candidates.iter().enumerate() {
            match attempt(index, Purpose::Check) {
                Ok(()) => working.push(index),
                Err(error) => rejected.push((candidate.clone(), error)),
            }
            // A fault ends the context, and so says nothing of the other candidates.
            self.gpu.enter()?.synchronize_stream(stream)?;
        }
        if working.is_empty() {
            let (name, key) = (name.clone(), key.to_vec());
            return Err(Error::NoCandidate {
                name,
                key,
                rejected,
            });
        }
        Ok(working)
    }
}

debug_fields!(TuningCandidates<C>, |it| name: it.topic.name, candidates: it.topic.candidates);
