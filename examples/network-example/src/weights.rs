//! Made-up weights, so that the example needs no file.

use crate::{BLOCK_FILTER, CHANNELS, CLASSES, FEATURES, STEM_FILTER};

/// The network's parameters, on the host.
#[derive(Debug, Clone)]
pub struct Weights {
    pub(crate) stem_filter: Vec<f32>,
    pub(crate) stem_bias: Vec<f32>,
    pub(crate) block_filter: Vec<f32>,
    pub(crate) block_bias: Vec<f32>,
    /// One row for each class.
    pub(crate) linear: Vec<f32>,
}

impl Weights {
    /// Random weights, small enough that no class takes all the probability.
    pub fn random(random: &mut Random) -> Self {
        Self {
            stem_filter: random.floats(STEM_FILTER.iter().product(), 0.5),
            stem_bias: random.floats(CHANNELS, 0.1),
            block_filter: random.floats(BLOCK_FILTER.iter().product(), 0.2),
            block_bias: random.floats(CHANNELS, 0.1),
            linear: random.floats(CLASSES * FEATURES, 0.05),
        }
    }
}

/// A linear congruential generator, whose field is its seed.
#[derive(Debug, Clone)]
pub struct Random(pub u64);

impl Random {
    /// A number from 0 up to `bound`, which is at most 2^31.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    /// `count` numbers between `-scale` and `scale`.
    pub fn floats(&mut self, count: usize, scale: f32) -> Vec<f32> {
        let mut unit = || self.below(1 << 24) as f32 / (1 << 23) as f32 - 1.0;
        (0..count).map(|_| unit() * scale).collect()
    }
}
