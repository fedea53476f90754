//! Looks up two embeddings and takes their softmax, with kernels of five files: `indexing`, `cast`,
//! `reduce`, `binary` and `unary`.
//!
//! Its argument is the time at which it was started, in nanoseconds since 1970. It prints the
//! milliseconds from then until the device was open, and until the result was on the host.

use std::{
    env,
    time::{Duration, UNIX_EPOCH},
};

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Tensor};

fn main() -> Result<()> {
    let start = env::args().nth(1).context("give the start time")?;
    let start = UNIX_EPOCH + Duration::from_nanos(start.parse()?);
    let device = Device::new_cuda(0)?;
    let opened = start.elapsed()?;

    let table = Tensor::new(&[[0u32, 0], [1, 2], [5, 3]], &device)?;
    let rows = table.index_select(&Tensor::new(&[2u32, 1], &device)?, 0)?;
    let rows = rows.to_dtype(DType::F32)?;
    let powers = rows.broadcast_sub(&rows.max_keepdim(1)?)?.exp()?;
    let softmax = powers.broadcast_div(&powers.sum_keepdim(1)?)?;
    let softmax = softmax.to_vec2::<f32>()?.concat();
    let finished = start.elapsed()?;

    let expected = [2.0f32, -2.0, -1.0, 1.0].map(|lead| 1.0 / (1.0 + (-lead).exp()));
    let is_right = (0..4).all(|i| (softmax[i] - expected[i]).abs() < 1e-6);
    ensure!(is_right, "got {softmax:?}, expected {expected:?}");
    println!("{} {}", opened.as_millis(), finished.as_millis());
    Ok(())
}
