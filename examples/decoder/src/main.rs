//! Continues a prompt, and prints the tokens and the time for each. It needs a GPU.

#![forbid(unsafe_code)]

use std::{env, error::Error, fs, path::PathBuf, process::ExitCode, time::Instant};

use cudakit::{Gpu, Tuner};
use decoder::{Checkpoint, Config, Model, Number, Sequence};
use half::{bf16, f16};
use safetensors::Dtype;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "\
usage: decoder [OPTION...] [TOKEN...]
  --model FOLDER  config.json and model.safetensors of a Llama; without it, seeded weights
  --steps N       the steps after the prompt's (128)
  --logits FILE   where to write the logits of every step, as little-endian f32
  --tuning FILE   where to keep the tuner's choices";

const SEEDED: Config = Config {
    vocab_size: 4096,
    hidden_size: 512,
    intermediate_size: 1536,
    num_hidden_layers: 8,
    num_attention_heads: 8,
    num_key_value_heads: 2,
    rms_norm_eps: 1e-5,
    rope_theta: 10_000.0,
};

#[derive(Default)]
struct Options {
    model: Option<PathBuf>,
    steps: usize,
    logits: Option<PathBuf>,
    tuning: Option<PathBuf>,
    prompt: Vec<u32>,
}

fn main() -> ExitCode {
    match options()
        .ok_or(USAGE.into())
        .and_then(|options| run(&options))
    {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn options() -> Option<Options> {
    let mut options = Options {
        steps: 128,
        ..Options::default()
    };
    let mut arguments = env::args_os().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.to_str()? {
            "--model" => options.model = Some(arguments.next()?.into()),
            "--steps" => options.steps = arguments.next()?.to_str()?.parse().ok()?,
            "--logits" => options.logits = Some(arguments.next()?.into()),
            "--tuning" => options.tuning = Some(arguments.next()?.into()),
            token => options.prompt.push(token.parse().ok()?),
        }
    }
    if options.prompt.is_empty() {
        options.prompt = Vec::from_iter(1..=32);
    }
    Some(options)
}

fn run(options: &Options) -> Result {
    let checkpoint = match &options.model {
        Some(folder) => Checkpoint::read(folder)?,
        None => Checkpoint::seeded::<bf16>(SEEDED),
    };
    match checkpoint.dtype {
        Dtype::BF16 => decode::<bf16>(options, &checkpoint),
        Dtype::F16 => decode::<f16>(options, &checkpoint),
        Dtype::F32 => decode::<f32>(options, &checkpoint),
        other => {
            Err(format!("the weights are of {other}; convert them to BF16, F16 or F32").into())
        }
    }
}

fn decode<T: Number>(options: &Options, checkpoint: &Checkpoint) -> Result {
    let gpu = Gpu::open(0)?;
    let tuner = options
        .tuning
        .as_ref()
        .map_or_else(|| Ok(Tuner::new()), Tuner::open)?;
    let model = Model::<T>::load(&gpu, checkpoint, &tuner)?;
    let mut sequence = Sequence::start(&model, &options.prompt, options.steps)?;

    let (mut logits, mut times) = (sequence.logits()?, Vec::new());
    for _ in 0..options.steps {
        let start = Instant::now();
        sequence.advance()?;
        gpu.synchronize()?;
        times.push(start.elapsed());
        if options.logits.is_some() {
            logits.extend(sequence.logits()?);
        }
    }
    println!("tokens: {:?}", sequence.tokens()?);
    times.sort();
    if let Some(median) = times.get(times.len() / 2) {
        println!("microseconds for a token: {}", median.as_micros());
    }
    if let Some(path) = &options.logits {
        let bytes = Vec::from_iter(logits.into_iter().flat_map(f32::to_le_bytes));
        fs::write(path, bytes)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    Ok(())
}
