//! The decoder against itself: step by step and all at once, and in each element type.

use cudakit::{Error, Gpu, Tuner};
use decoder::{Checkpoint, Config, Model, Number, Sequence};
use half::{bf16, f16};

const PROMPT: [u32; 5] = [3, 141, 59, 26, 5];

fn model<T: Number>(head: usize) -> Result<Model<T>, Error> {
    let config = Config {
        vocab_size: 301,
        hidden_size: 4 * head,
        intermediate_size: 200,
        num_hidden_layers: 2,
        num_attention_heads: 4,
        num_key_value_heads: 2,
        rms_norm_eps: 1e-5,
        rope_theta: 10_000.0,
    };
    Model::load(
        &Gpu::open(0)?,
        &Checkpoint::seeded::<T>(config),
        &Tuner::new(),
    )
}

fn distance(a: &[f32], b: &[f32]) -> f32 {
    let squares: f32 = a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum();
    (squares / b.iter().map(|b| b * b).sum::<f32>()).sqrt()
}

#[test]
#[ignore = "needs a GPU"]
fn replayed_steps_give_the_logits_of_one_step_over_all_tokens() -> Result<(), Error> {
    for head in [64, 128] {
        let model = model::<f32>(head)?;
        let mut stepped = Sequence::start(&model, &PROMPT, 40)?;
        (0..40).try_for_each(|_| stepped.advance())?;
        assert!(stepped.advance().is_err());

        let (tokens, logits) = (stepped.tokens()?, stepped.logits()?);
        let (&last, before) = tokens.split_last().unwrap();
        assert!(logits.iter().all(|&logit| logit <= logits[last as usize]));
        let whole = Sequence::start(&model, before, 0)?;
        assert!(distance(&logits, &whole.logits()?) < 1e-4);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn half_precision_is_as_close_to_f32_as_its_mantissa_allows() -> Result<(), Error> {
    fn logits<T: Number>() -> Result<Vec<f32>, Error> {
        Sequence::start(&model::<T>(64)?, &PROMPT, 0)?.logits()
    }

    let exact = logits::<f32>()?;
    assert!(distance(&logits::<f16>()?, &exact) < 4e-3);
    assert!(distance(&logits::<bf16>()?, &exact) < 3e-2);
    Ok(())
}
