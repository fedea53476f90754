//! Greedy decoding of one sequence.

use cudakit::{DeviceTensor, Error, Graph};

use crate::model::{Model, Number, State};

/// The longest sequence, which keeps every position exact in a `float`.
const MAX_TOKENS: usize = 1 << 24;

/// A prompt, and the tokens that a model has added to it.
#[derive(Debug)]
pub struct Sequence<'a, T> {
    model: &'a Model<T>,
    state: State<T>,
    len: usize,
    /// One step for one token, from wherever the position on the device is.
    graph: Option<Graph>,
}

impl<'a, T: Number> Sequence<'a, T> {
    /// Runs all of `prompt` in one step, which adds a token. There is room for `more` after that one.
    pub fn start(model: &'a Model<T>, prompt: &[u32], more: usize) -> Result<Self, Error> {
        let (gpu, config) = (&model.gpu, &model.config);
        if prompt.is_empty()
            || prompt
                .iter()
                .any(|&token| token as usize >= config.vocab_size)
        {
            return Err(Error::other(format!(
                "the prompt needs tokens, each below {}",
                config.vocab_size
            )));
        }
        let (len, capacity) = (prompt.len() + 1, more.saturating_add(prompt.len() + 1));
        if capacity > MAX_TOKENS {
            return Err(Error::other(format!(
                "a sequence has at most {MAX_TOKENS} tokens"
            )));
        }
        let cache = |_| DeviceTensor::zeros(gpu, [2 * capacity, config.key_size()]);
        let mut state = State {
            tokens: DeviceTensor::zeros(gpu, [capacity])?,
            position: DeviceTensor::zeros(gpu, [1])?,
            caches: (0..config.num_hidden_layers)
                .map(cache)
                .collect::<Result<_, _>>()?,
            logits: DeviceTensor::zeros(gpu, [1, config.vocab_size])?,
        };
        state
            .tokens
            .slice_mut(..prompt.len())?
            .upload(gpu, prompt)?;
        model.step(gpu, &mut state, prompt.len(), prompt.len())?;
        Ok(Self {
            model,
            state,
            len,
            graph: None,
        })
    }

    /// Enqueues the step that adds one token. The host does not wait for it.
    pub fn advance(&mut self) -> Result<(), Error> {
        let (model, gpu, length) = (self.model, &self.model.gpu, self.len);
        if length == self.state.tokens.len() {
            return Err(Error::other("the sequence is full"));
        }
        match &self.graph {
            Some(graph) => graph.launch(gpu)?,
            None => {
                // Nothing is timed inside a capture, so the first step runs directly, and tunes.
                model.step(gpu, &mut self.state, 1, length)?;
                self.graph =
                    Some(gpu.capture(|recorder| model.step(recorder, &mut self.state, 1, length))?);
            }
        }
        self.len += 1;
        Ok(())
    }

    /// The prompt, and the tokens that have been added.
    pub fn tokens(&self) -> Result<Vec<u32>, Error> {
        self.state.tokens.slice(..self.len)?.to_vec(&self.model.gpu)
    }

    /// The logits from which the last token was picked.
    pub fn logits(&self) -> Result<Vec<f32>, Error> {
        self.state.logits.to_vec(&self.model.gpu)
    }
}
