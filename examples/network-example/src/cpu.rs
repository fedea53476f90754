//! The network in plain loops, to check the GPU against.

use crate::{BLOCK_FILTER, CLASSES, FEATURES, IMAGES, MAPS, SIDE, STEM_FILTER, Weights};

/// The probabilities of each class for each image in `pixels`.
pub fn classify(weights: &Weights, pixels: &[u8]) -> Vec<f32> {
    let images = Vec::from_iter(pixels.iter().map(|&it| f32::from(it) / 127.5 - 1.0));
    let same_size = |input, filter| Window {
        input,
        filter,
        stride: [1; 2],
        padding: [1; 2],
        dilation: [1; 2],
    };
    let bias = |bias: &[f32], at: usize| bias[at / (SIDE * SIDE) % bias.len()];

    let mut stem = same_size(IMAGES, STEM_FILTER).convolve(&images, &weights.stem_filter);
    for (at, value) in stem.iter_mut().enumerate() {
        *value = (*value + bias(&weights.stem_bias, at)).max(0.0);
    }
    let mut block = same_size(MAPS, BLOCK_FILTER).convolve(&stem, &weights.block_filter);
    for (at, value) in block.iter_mut().enumerate() {
        *value = (*value + bias(&weights.block_bias, at) + stem[at]).max(0.0);
    }

    let pooled = block.chunks(2 * SIDE).flat_map(|rows| {
        let corners = |left| [0, 1, SIDE, SIDE + 1].map(|offset| rows[left + offset]);
        (0..SIDE)
            .step_by(2)
            .map(move |left| corners(left).into_iter().fold(0.0, f32::max))
    });
    let probabilities = |features: &[f32]| {
        let score = |row: &[f32]| row.iter().zip(features).map(|(a, b)| a * b).sum::<f32>();
        let odds: [f32; CLASSES] = std::array::from_fn(|class| {
            score(&weights.linear[class * FEATURES..][..FEATURES]).exp()
        });
        odds.map(|it| it / odds.iter().sum::<f32>())
    };
    Vec::from_iter(pooled)
        .chunks(FEATURES)
        .flat_map(probabilities)
        .collect()
}

/// How a filter moves over its input. The fields are those of [`cudakit::Conv2d`].
#[derive(Debug, Clone, Copy)]
#[expect(missing_docs, reason = "see `Conv2d`")]
pub struct Window {
    pub input: [usize; 4],
    pub filter: [usize; 4],
    pub stride: [usize; 2],
    pub padding: [usize; 2],
    pub dilation: [usize; 2],
}

impl Window {
    /// The convolution of `x` with `w`, in as many groups as their channels imply.
    pub fn convolve(&self, x: &[f32], w: &[f32]) -> Vec<f32> {
        let ([batch, channels, height, width], [outputs, each, ..]) = (self.input, self.filter);
        let groups = channels.checked_div(each).unwrap_or(1);
        let (rows, columns) = (self.taps(0), self.taps(1));
        let mut y = Vec::new();
        for (image, output) in (0..batch * outputs).map(|at| (at / outputs, at % outputs)) {
            let first = image * channels + output / (outputs / groups) * each;
            for (row, column) in rows
                .iter()
                .flat_map(|row| columns.iter().map(move |it| (row, it)))
            {
                let mut sum = 0.0;
                for channel in 0..each {
                    for &(i, v) in row {
                        for &(j, h) in column {
                            let input = x[((first + channel) * height + v) * width + h];
                            let filter =
                                ((output * each + channel) * self.filter[2] + i) * self.filter[3];
                            sum += f64::from(input) * f64::from(w[filter + j]);
                        }
                    }
                }
                y.push(sum as f32);
            }
        }
        y
    }

    /// For each window along an axis, the places in the filter and the input that meet.
    fn taps(&self, axis: usize) -> Vec<Vec<(usize, usize)>> {
        let (size, taps, padding) = (
            self.input[2 + axis],
            self.filter[2 + axis],
            self.padding[axis],
        );
        let last_start = size + 2 * padding - 1 - (taps - 1) * self.dilation[axis];
        let window = |start| {
            let place = |tap| usize::checked_sub(start + tap * self.dilation[axis], padding);
            let places = (0..taps).filter_map(|tap| Some((tap, place(tap)?)));
            places.filter(|&(_, at)| at < size).collect()
        };
        (0..=last_start)
            .step_by(self.stride[axis])
            .map(window)
            .collect()
    }
}
