//! Picking the fastest of several ways to do one piece of work, and remembering it.

mod candidates;
mod file;
mod format;
mod race;
mod trial;

use std::{
    collections::BTreeMap,
    fmt::Display,
    path::Path,
    sync::{Arc, Mutex},
};

pub use candidates::TuningCandidates;
use cudakit_core::hash::ArtifactHash;
use file::TuningFile;
use format::{Choices, Question, Topic};
pub use trial::Trial;

use crate::{
    device::Gpu,
    error::Error,
    identity::{Identity, driver_release},
    util::{debug_fields, lock},
};

/// Times a caller's [`TuningCandidates`], and keeps the fastest for each key. Feature: `tune`.
///
/// A choice is kept under the candidates' names and an [`Identity`]: the driver, the kind of GPU and the
/// kernels' hashes. It is made again when one of those changes, and only then. Clones share their choices.
///
/// ```no_run
/// # use cudakit::{DeviceTensor, Launch};
/// # fn f(gpu: cudakit::Gpu, scale: cudakit::Kernel, mut x: DeviceTensor<f32>) -> Result<(), cudakit::Error> {
/// let tuner = cudakit::Tuner::open("tuning.toml")?;
/// let kernels = [scale.module().artifact().hash()];
/// let blocks = tuner.candidates("scale", &gpu, kernels, [64_u32, 256, 1024])?;
///
/// let n = x.len();
/// blocks.run(&gpu, [n.next_power_of_two()], |trial, &block| {
///     trial.preserve(&mut x)?;
///     Ok(unsafe { scale.launch(&gpu, Launch::covering(n, block), (&mut x, 2.0_f32, n)) }?)
/// })?;
/// # Ok(()) }
/// ```
///
/// # How it measures
/// Candidates take turns, in a rotating order, for 2 rounds of warming up and 15 that count. The lowest
/// median wins, and a candidate that takes 1.5 times as long as the best is dropped after 3 rounds. In its
/// turn a candidate is repeated for about 0.5 ms, and at most 32 times.
///
/// A kernel of the tuner's holds the stream back until the whole turn is enqueued, so that the host's time
/// for a launch does not hide the difference between short kernels. That kernel is PTX, and is left out if the
/// driver's compiler is turned off. It is loaded for the first new key, and dropping the
/// [`TuningCandidates`] then waits for the context, as dropping any module does.
///
/// - The caches are warm, so a choice may not be the best for data that must come from memory.
/// - Other work on the GPU disturbs the timing, and a choice that it has spoilt stays until you delete it.
#[doc(alias = "autotune")]
#[derive(Clone, Default)]
pub struct Tuner {
    file: Option<Arc<Mutex<TuningFile>>>,
    topics: Arc<Mutex<BTreeMap<Topic, Arc<Winners>>>>,
}

/// For each key of one topic, the index of the candidate that was chosen.
type Winners = Mutex<BTreeMap<Vec<usize>, usize>>;

impl Tuner {
    /// A tuner that keeps its choices in memory only.
    pub fn new() -> Self {
        Self::default()
    }

    /// A tuner with the choices of the file at `path`, to which it adds each new one.
    ///
    /// The file and its folder are made at the first new choice. It is TOML in UTF-8, of at most 16 MiB,
    /// which is about 40,000 choices:
    ///
    /// ```text
    /// format = 1
    ///
    /// [[choice]]
    /// name = "axpy"
    /// key = [1048576]
    /// best = "256"
    /// candidates = ["1024", "256", "64"]
    /// identity = "cudakit-1;driver=580.178.04;cuda=13.0;device=NVIDIA H200;capability=9.0;multiprocessors=132;artifacts=9c9b…"
    /// ```
    ///
    /// - A choice holds for its name, key, candidates and identity, so one file can serve many machines. A
    ///   key's number from 2^63 up is stored as the negative one with the same bits.
    /// - You may edit the file. Of two choices for the same thing, the later one counts.
    /// - A new choice is appended under a lock on the file, so the file system must have locks. Processes
    ///   that share the file lose nothing, and comments stay. If two tune the same key at once, both take
    ///   the choice of the first to finish.
    /// - Nothing is ever removed, not even the choices of an older build. Delete the file to start again.
    /// - For a file that is meant to be read-only, read it and [`embed`](Self::embed) its text.
    ///
    /// # Errors
    /// [`Error::TuningFile`] if the file is damaged or of a later format, and [`Error::Io`] if it cannot be read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (mut tuner, mut file) = (Self::new(), TuningFile::new(path.as_ref())?);
        tuner.learn(file.read()?);
        tuner.file = Some(Arc::new(Mutex::new(file)));
        Ok(tuner)
    }

    /// Adds the choices in `text`, a tuning file that the program carries. Those that it already has stay.
    ///
    /// ```
    /// # let text = "format = 1";
    /// // let text = include_str!("../tuning.toml");
    /// let tuner = cudakit::Tuner::new().embed(text)?;
    /// # Ok::<(), cudakit::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::TuningFile`] if the text is damaged or of a later format.
    pub fn embed(self, text: &str) -> Result<Self, Error> {
        self.learn(&format::parse("the embedded text", text)?);
        Ok(self)
    }

    /// The `candidates` for the work called `name`, on the kind of device that `gpu` is.
    ///
    /// `artifacts` are the hashes of the modules that they launch from. A candidate is saved under the text
    /// that it prints as. Make the result once, and keep it.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no candidate, or two print alike.
    pub fn candidates<C: Display>(
        &self,
        name: &str,
        gpu: &Gpu,
        artifacts: impl IntoIterator<Item = ArtifactHash>,
        candidates: impl IntoIterator<Item = C>,
    ) -> Result<TuningCandidates<C>, Error> {
        let named = candidates.into_iter().map(|it| (it.to_string(), it));
        let mut named = Vec::from_iter(named);
        named.sort_by(|a, b| a.0.cmp(&b.0));
        let (names, values): (Vec<_>, _) = named.into_iter().unzip();
        if names.is_empty() {
            let reason = format!("`{name}` needs at least one");
            return Err(Error::invalid("the list of candidates", reason));
        }
        if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            let reason = format!(
                "two of `{name}` print as `{}`; give each a text of its own",
                pair[0]
            );
            return Err(Error::invalid("the list of candidates", reason));
        }
        let topic = Topic {
            name: name.to_owned(),
            candidates: names,
            identity: Identity::new(gpu.attributes(), driver_release(), artifacts),
        };
        Ok(TuningCandidates::new(
            self.clone(),
            gpu.clone(),
            topic,
            values,
        ))
    }

    fn winners(&self, topic: &Topic) -> Arc<Winners> {
        Arc::clone(lock(&self.topics).entry(topic.clone()).or_default())
    }

    /// Keeps `best` in memory unless there is a choice already, and gives the choice that stands.
    fn remember(&self, Question { topic, key }: &Question, best: usize) -> usize {
        *lock(&self.winners(topic))
            .entry(key.clone())
            .or_insert(best)
    }

    fn learn(&self, choices: &Choices) {
        for (question, &best) in choices {
            self.remember(question, best);
        }
    }

    /// The choice for `question` that another process has saved since the file was opened.
    fn look_up(&self, question: &Question) -> Result<Option<usize>, Error> {
        let Some(file) = &self.file else {
            return Ok(None);
        };
        let saved = lock(file).read()?.get(question).copied();
        Ok(saved.map(|best| self.remember(question, best)))
    }

    /// Keeps `best`, unless another thread or process has chosen first, and gives the choice that stands. If
    /// the file cannot be written, the choice is still kept in memory.
    fn save(&self, question: &Question, best: usize) -> Result<usize, Error> {
        let saved = (self.file.as_ref()).map_or(Ok(best), |file| lock(file).add(question, best));
        let standing = self.remember(question, *saved.as_ref().unwrap_or(&best));
        saved.map(|_| standing)
    }
}

debug_fields!(Tuner, |it|
    path: it.file.as_ref().map(|file| lock(file).path.clone()),
    choices: lock(&it.topics).values().map(|winners| lock(winners).len()).sum::<usize>()
);
