//! A model's sizes and weights: from a folder in Hugging Face's layout, or seeded.

use std::{collections::HashMap, fs, ops::Range, path::Path};

use cudakit::{DeviceTensor, Error, Gpu, TensorView};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

use crate::Number;

/// The sizes of a model, under their names in `config.json`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[expect(missing_docs, reason = "they are Hugging Face's names")]
pub struct Config {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: u32,
    pub num_key_value_heads: u32,
    pub rms_norm_eps: f32,
    pub rope_theta: f32,
}

impl Config {
    /// Parses `config.json`.
    fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let mut json: serde_json::Value = serde_json::from_slice(bytes).map_err(Error::other)?;
        let rope = &json["rope_parameters"];
        let is_plain =
            json["rope_scaling"].is_null() && (rope.is_null() || rope["rope_type"] == "default");
        if json["model_type"] != "llama" || !is_plain {
            return Err(Error::other(
                "it is not a Llama with unscaled rotary positions",
            ));
        }
        if !rope.is_null() {
            json["rope_theta"] = rope["rope_theta"].clone();
        }
        serde_json::from_value(json).map_err(Error::other)
    }

    /// The size of one head.
    pub(crate) fn head(&self) -> usize {
        self.hidden_size / self.num_attention_heads.max(1) as usize
    }

    /// The size of a token's keys, and of its values.
    pub(crate) fn key_size(&self) -> usize {
        self.num_key_value_heads as usize * self.head()
    }
}

/// A model on the host.
#[derive(Debug)]
pub struct Checkpoint {
    /// Its sizes.
    pub config: Config,
    /// The type of all its weights.
    pub dtype: Dtype,
    bytes: Vec<u8>,
    places: HashMap<String, Place>,
}

/// The bytes of one tensor, and its shape.
type Place = (Range<usize>, Vec<usize>);

impl Checkpoint {
    /// Reads `config.json` and `model.safetensors` from `folder`.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        fn open<T>(
            path: &Path,
            parse: impl FnOnce(Vec<u8>) -> Result<T, Error>,
        ) -> Result<T, Error> {
            let parsed = fs::read(path).map_err(Error::other).and_then(parse);
            parsed.map_err(|error| Error::other(format!("cannot use {}: {error}", path.display())))
        }

        let config = open(&folder.join("config.json"), |bytes| Config::parse(&bytes))?;
        open(&folder.join("model.safetensors"), |mut bytes| {
            let (header, metadata) = SafeTensors::read_metadata(&bytes).map_err(Error::other)?;
            let tensors = metadata.tensors();
            let dtype = tensors.values().next().map_or(Dtype::F32, |it| it.dtype);
            if (tensors.iter()).any(|(name, it)| it.dtype != dtype || name.ends_with(".bias")) {
                return Err(Error::other("it has biases, or weights of several types"));
            }
            let places = tensors.into_iter().map(|(name, it)| {
                (
                    name,
                    (it.data_offsets.0..it.data_offsets.1, it.shape.clone()),
                )
            });
            // Without the header, the tensors are as aligned on the device as they are among themselves.
            bytes.drain(..size_of::<u64>() + header);
            Ok(Self {
                config,
                dtype,
                bytes,
                places: places.collect(),
            })
        })
    }

    /// A model of these sizes, with the same random weights at every call.
    pub fn seeded<T: Number>(config: Config) -> Self {
        let (hidden, inner, keys) = (
            config.hidden_size,
            config.intermediate_size,
            config.key_size(),
        );
        let mut shapes = vec![
            (
                "model.embed_tokens".to_owned(),
                vec![config.vocab_size, hidden],
            ),
            ("model.norm".to_owned(), vec![hidden]),
            ("lm_head".to_owned(), vec![config.vocab_size, hidden]),
        ];
        for layer in 0..config.num_hidden_layers {
            let each = [
                ("input_layernorm", vec![hidden]),
                ("self_attn.q_proj", vec![hidden, hidden]),
                ("self_attn.k_proj", vec![keys, hidden]),
                ("self_attn.v_proj", vec![keys, hidden]),
                ("self_attn.o_proj", vec![hidden, hidden]),
                ("post_attention_layernorm", vec![hidden]),
                ("mlp.gate_proj", vec![inner, hidden]),
                ("mlp.up_proj", vec![inner, hidden]),
                ("mlp.down_proj", vec![hidden, inner]),
            ];
            shapes
                .extend(each.map(|(name, shape)| (format!("model.layers.{layer}.{name}"), shape)));
        }

        let (mut bytes, mut places, mut seed) = (Vec::new(), HashMap::new(), 1_u32);
        for (name, shape) in shapes {
            let (start, mean) = (bytes.len(), if shape.len() == 1 { 1.0 } else { 0.0 });
            let spread = (3.0 / shape[shape.len() - 1] as f32).sqrt();
            for _ in 0..shape.iter().product() {
                seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                T::append(
                    mean + spread * seed.cast_signed() as f32 / i32::MAX as f32,
                    &mut bytes,
                );
            }
            places.insert(name + ".weight", (start..bytes.len(), shape));
        }
        Self {
            config,
            dtype: T::DTYPE,
            bytes,
            places,
        }
    }

    pub(crate) fn upload(&self, gpu: &Gpu) -> Result<Weights, Error> {
        let blob = DeviceTensor::from_slice(gpu, [self.bytes.len()], &self.bytes)?;
        Ok(Weights {
            blob,
            places: self.places.clone(),
        })
    }
}

/// All weights, in one buffer on the device.
#[derive(Debug)]
pub(crate) struct Weights {
    blob: DeviceTensor<u8>,
    places: HashMap<String, Place>,
}

impl Weights {
    /// The weights of the module `name`, which must have `shape`.
    pub(crate) fn get<T: Number>(
        &self,
        name: &str,
        shape: &[usize],
    ) -> Result<TensorView<'_, T>, Error> {
        match self.places.get(&format!("{name}.weight")) {
            Some((bytes, found)) if found == shape => {
                self.blob.slice(bytes.clone())?.cast()?.reshape(shape)
            }
            _ => Err(Error::other(format!(
                "the model has no `{name}.weight` of the shape {shape:?}"
            ))),
        }
    }

    /// The module that gives the logits. A small model uses its embeddings for that too.
    pub(crate) fn output(&self) -> &'static str {
        match self.places.contains_key("lm_head.weight") {
            true => "lm_head",
            false => "model.embed_tokens",
        }
    }
}
