//! Picking the fastest of several ways to do one piece of work, and remembering it.

mod candidates;
mod file;
mod format;
mod race;
mod trial;

use std::{
    fmt::Display,
    path,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

pub use candidates::Candidates;
use cudakit_core::hash::ArtifactHash;
use format::{Choices, Question, Topic};
pub use trial::Trial;

use crate::{
    device::Gpu,
    error::Error,
    identity::{Identity, driver_release},
    util::{debug_fields, lock},
};

/// Times a caller's [`Candidates`], and keeps the fastest for each key. Feature: `tune`.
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
#[doc(alias = "autotune")]
#[derive(Clone, Default)]
pub struct Tuner {
    path: Option<PathBuf>,
    choices: Arc<Mutex<Choices>>,
}

impl Tuner {
    /// A tuner that keeps its choices in memory only.
    pub fn new() -> Self {
        Self::default()
    }

    /// A tuner with the choices of the file at `path`, to which it adds each new one.
    ///
    /// The file and its folder are made at the first new choice. Any number of processes may share it.
    ///
    /// # Errors
    /// [`Error::TuningFile`] if the file is damaged or of a later format, and [`Error::Io`] if it cannot be read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let path = path::absolute(path).map_err(|error| file::failure("find", path, error))?;
        Ok(Self {
            choices: Arc::new(Mutex::new(file::read(&path)?)),
            path: Some(path),
        })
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
        self.learn(format::parse("the embedded text", text)?);
        Ok(self)
    }

    /// The `candidates` for the work called `name`, on the kind of device that `gpu` is.
    ///
    /// `artifacts` are the hashes of the modules that they launch from. A candidate is saved under the text
    /// that it prints as. Make the result once and keep it: it remembers its choices.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no candidate, or two print alike.
    pub fn candidates<C: Display>(
        &self,
        name: &str,
        gpu: &Gpu,
        artifacts: impl IntoIterator<Item = ArtifactHash>,
        candidates: impl IntoIterator<Item = C>,
    ) -> Result<Candidates<C>, Error> {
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
        Ok(Candidates::new(self.clone(), gpu.clone(), topic, values))
    }

    fn learn(&self, new: Choices) {
        let mut choices = lock(&self.choices);
        for (question, best) in new {
            choices.entry(question).or_insert(best);
        }
    }

    /// The keys of `topic` that have a choice, each with its candidate's index.
    fn known(&self, topic: &Topic) -> Vec<(Vec<usize>, usize)> {
        let choices = lock(&self.choices);
        let ours = choices
            .iter()
            .filter(|(question, _)| question.topic == *topic);
        Vec::from_iter(ours.map(|(question, &best)| (question.key.clone(), best)))
    }

    /// The choice for `question`, which another process may have saved since the file was opened.
    fn look_up(&self, question: &Question) -> Result<Option<usize>, Error> {
        if let Some(path) = &self.path
            && !lock(&self.choices).contains_key(question)
        {
            self.learn(file::read(path)?);
        }
        Ok(lock(&self.choices).get(question).copied())
    }

    /// Keeps `best`, unless another thread or process has chosen first, and gives the choice that stands. If
    /// the file cannot be written, the choice is still kept in memory.
    fn save(&self, question: Question, best: usize) -> Result<usize, Error> {
        let saved = self
            .path
            .as_ref()
            .map_or(Ok(best), |path| file::add(path, &question, best));
        let best = *saved.as_ref().unwrap_or(&best);
        let standing = *lock(&self.choices).entry(question).or_insert(best);
        saved.map(|_| standing)
    }
}

debug_fields!(Tuner, |it| path: it.path, choices: lock(&it.choices).len());
