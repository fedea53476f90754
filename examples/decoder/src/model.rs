//! One step of the model, on any queue and in any element type.

use std::marker::PhantomData;

use cudakit::{
    AllocatingQueue, DeviceTensor, Error, Gemm, GemmElement, Gpu, Libraries, Profile, Queue,
    TensorView, Tuner, TuningCandidates,
};
use half::{bf16, f16};
use safetensors::Dtype;

use crate::{
    checkpoint::{Checkpoint, Config, Weights},
    kernels::{
        Llama, llama,
        llama::{Heads, Step},
    },
};

/// An element type that has products, and an instance of each kernel.
pub trait Number:
    GemmElement + llama::Embed + llama::RmsNorm + llama::RopeDyn + llama::AttendDyn + llama::Swiglu
{
    /// Its name in a file of weights.
    const DTYPE: Dtype;

    /// Rounds `value` to this type, and adds its bytes to `bytes`.
    fn append(value: f32, bytes: &mut Vec<u8>);
}

macro_rules! numbers {
    ($($type:ty: $dtype:ident, $round:expr;)*) => {$(
        impl Number for $type {
            const DTYPE: Dtype = Dtype::$dtype;

            fn append(value: f32, bytes: &mut Vec<u8>) {
                bytes.extend($round(value).to_le_bytes());
            }
        }
    )*};
}
numbers! {
    f32: F32, f32::from;
    f16: F16, f16::from_f32;
    bf16: BF16, bf16::from_f32;
}

/// A model on the device.
#[derive(Debug)]
pub struct Model<T> {
    pub(crate) gpu: Gpu,
    pub(crate) config: Config,
    weights: Weights,
    kernels: Llama,
    libraries: Libraries,
    /// How many warps share the keys of one query.
    warps: TuningCandidates<u32>,
    element: PhantomData<T>,
}

/// What a sequence keeps on the device from step to step.
#[derive(Debug)]
pub(crate) struct State<T> {
    pub(crate) tokens: DeviceTensor<u32>,
    /// The index of the next step's first token.
    pub(crate) position: DeviceTensor<u32>,
    /// For each layer, the keys of all tokens and then their values.
    pub(crate) caches: Vec<DeviceTensor<T>>,
    pub(crate) logits: DeviceTensor<f32>,
}

impl<T: Number> Model<T> {
    /// Uploads `checkpoint`, whose weights must be of `T`.
    pub fn load(gpu: &Gpu, checkpoint: &Checkpoint, tuner: &Tuner) -> Result<Self, Error> {
        if checkpoint.dtype != T::DTYPE {
            return Err(Error::other(format!(
                "the weights are of {}, not {}",
                checkpoint.dtype,
                T::DTYPE
            )));
        }
        let kernels = Llama::load(gpu)?;
        let name = format!("attend {}", T::DTYPE);
        Ok(Self {
            gpu: gpu.clone(),
            config: checkpoint.config,
            weights: checkpoint.upload(gpu)?,
            warps: tuner.candidates(
                &name,
                gpu,
                [kernels.artifact().hash()],
                [1, 2, 4, 8, 16, 32],
            )?,
            kernels,
            libraries: Libraries::new(gpu, Profile::Blas),
            element: PhantomData,
        })
    }

    /// Enqueues a step over `rows` tokens, which picks the token after them.
    ///
    /// `length` is about how long the sequence is by then. Only the tuner uses it.
    pub(crate) fn step(
        &self,
        queue: &impl AllocatingQueue,
        state: &mut State<T>,
        rows: usize,
        length: usize,
    ) -> Result<(), Error> {
        let Self {
            kernels, config, ..
        } = self;
        let (vocabulary, width, capacity) =
            (config.vocab_size, config.hidden_size, state.tokens.len());
        let step = Step {
            rows: rows as u32,
            capacity: capacity as u32,
        };
        let heads = Heads {
            queries: config.num_attention_heads,
            keys: config.num_key_value_heads,
        };
        let head = config.head() as i32;
        let key = [
            rows.next_power_of_two(),
            length.next_power_of_two(),
            width,
            config.key_size(),
            config.head(),
        ];

        // Every layer uses the same few temporaries.
        let matrix = |columns| queue.zeros::<T>([rows, columns]);
        let (mut x, mut y, mut q) = (matrix(width)?, matrix(width)?, matrix(width)?);
        let (mut k, mut v) = (matrix(config.key_size())?, matrix(config.key_size())?);
        let (mut gate, mut up) = (
            matrix(config.intermediate_size)?,
            matrix(config.intermediate_size)?,
        );

        let table = self
            .weights
            .get::<T>("model.embed_tokens", &[vocabulary, width])?;
        kernels.embed::<T>(
            queue,
            table,
            &state.tokens,
            &state.position,
            &mut x,
            step,
            vocabulary,
            width,
        )?;
        for (layer, cache) in state.caches.iter_mut().enumerate() {
            let name = |module| format!("model.layers.{layer}.{module}");
            let (mut keys, mut values) = cache.view_mut().split_at_mut(capacity)?;

            self.norm(queue, &name("input_layernorm"), x.view(), &mut y)?;
            self.linear(queue, &name("self_attn.q_proj"), &y, &mut q, 0.0)?;
            self.linear(queue, &name("self_attn.k_proj"), &y, &mut k, 0.0)?;
            self.linear(queue, &name("self_attn.v_proj"), &y, &mut v, 0.0)?;
            let (position, theta) = (&state.position, config.rope_theta);
            kernels.rope_dyn::<T>(
                queue,
                head,
                &mut q,
                &k,
                &v,
                &mut keys,
                &mut values,
                position,
                step,
                heads,
                theta,
            )?;
            self.warps.run(queue, key, |_, &warps| {
                Ok(kernels.attend_dyn::<T>(
                    queue, head, &q, &keys, &values, &mut y, position, step, heads, warps,
                )?)
            })?;
            self.linear(queue, &name("self_attn.o_proj"), &y, &mut x, 1.0)?;

            self.norm(queue, &name("post_attention_layernorm"), x.view(), &mut y)?;
            self.linear(queue, &name("mlp.gate_proj"), &y, &mut gate, 0.0)?;
            self.linear(queue, &name("mlp.up_proj"), &y, &mut up, 0.0)?;
            kernels.swiglu::<T>(queue, &mut gate, &up, up.len())?;
            self.linear(queue, &name("mlp.down_proj"), &gate, &mut x, 1.0)?;
        }

        let mut last = queue.zeros([1, width])?;
        self.norm(queue, "model.norm", x.rows(rows - 1..)?, &mut last)?;
        self.linear(queue, self.weights.output(), &last, &mut state.logits, 0.0)?;
        Ok(kernels.pick(
            queue,
            &state.logits,
            &mut state.tokens,
            &mut state.position,
            step,
            vocabulary,
        )?)
    }

    /// `y = x * weightsᵀ + beta * y`.
    fn linear<U: GemmElement>(
        &self,
        queue: &impl Queue,
        name: &str,
        x: &DeviceTensor<T>,
        y: &mut DeviceTensor<U>,
        beta: f32,
    ) -> Result<(), Error> {
        let (rows, inputs, outputs) = (x.shape()[0], x.shape()[1], y.shape()[1]);
        let weights = self.weights.get::<T>(name, &[outputs, inputs])?;
        let product = Gemm::new(rows, outputs, inputs)
            .transpose_b(true)
            .beta(beta);
        self.libraries.gemm(queue, &product, x, weights, y)
    }

    fn norm(
        &self,
        queue: &impl Queue,
        name: &str,
        x: TensorView<T>,
        y: &mut DeviceTensor<T>,
    ) -> Result<(), Error> {
        let (rows, width) = (x.shape()[0], x.shape()[1]);
        let weight = self.weights.get::<T>(name, &[width])?;
        Ok(self.kernels.rms_norm::<T>(
            queue,
            x,
            weight,
            y,
            rows,
            width,
            self.config.rms_norm_eps,
        )?)
    }
}
