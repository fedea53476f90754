//! A small convolutional network, on the GPU and on the CPU.
//!
//! | Layer | Output for one image | Runs on |
//! |---|---|---|
//! | normalise | 1 x 28 x 28 | our kernel |
//! | convolution, bias, ReLU | 8 x 28 x 28 | cuDNN |
//! | convolution, bias, residual, ReLU | 8 x 28 x 28 | cuDNN |
//! | max pool | 8 x 14 x 14 | our kernel |
//! | linear | 10 | cuBLAS |
//! | softmax | 10 | our kernel |

pub mod cpu;
mod network;
mod weights;

pub use network::Network;
pub use weights::{Random, Weights};

/// The kernels in `kernels/`.
pub mod kernels {
    cudakit::include_kernels!();
}

/// The images in one run.
pub const BATCH: usize = 4;
/// The height and the width of an image.
pub const SIDE: usize = 28;
/// The probabilities for one image.
pub const CLASSES: usize = 10;

const CHANNELS: usize = 8;
const FEATURES: usize = CHANNELS * (SIDE / 2) * (SIDE / 2);

const IMAGES: [usize; 4] = [BATCH, 1, SIDE, SIDE];
const MAPS: [usize; 4] = [BATCH, CHANNELS, SIDE, SIDE];
const STEM_FILTER: [usize; 4] = [CHANNELS, 1, 3, 3];
const BLOCK_FILTER: [usize; 4] = [CHANNELS, CHANNELS, 3, 3];
