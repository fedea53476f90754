//! The network on the GPU.

use cudakit::{
    Conv2d, DeviceTensor, Error, Gpu, Graph, Null, Runtime, Sgemm,
    dnn::{Plan, PlanOptions},
    to_c_int,
};

use crate::{
    BATCH, BLOCK_FILTER, CHANNELS, CLASSES, FEATURES, IMAGES, MAPS, SIDE, STEM_FILTER, Weights,
    kernels::{Area, Layers},
};

/// The whole network as one graph, with its two ends.
///
/// The graph keeps the weights, the plans and the tensors between the layers alive.
#[derive(Debug)]
pub struct Network {
    gpu: Gpu,
    graph: Graph,
    pixels: DeviceTensor<u8>,
    probabilities: DeviceTensor<f32>,
}

impl Network {
    /// Uploads `weights`, plans the convolutions, and records every layer.
    ///
    /// # Errors
    /// cuDNN or cuBLAS cannot be loaded, or the GPU fails.
    pub fn capture(runtime: &Runtime<Area>, weights: &Weights) -> Result<Self, Error> {
        let (gpu, libraries) = (runtime.gpu(), runtime.libraries());
        let layers: Layers = runtime.kernels()?;

        let conv = |input, filter| {
            Conv2d::new(input, filter)
                .padding([1, 1])
                .bias(true)
                .relu(true)
        };
        let plan = |conv| Plan::new(libraries, &conv, &PlanOptions::new());
        let stem = plan(conv(IMAGES, STEM_FILTER))?;
        let block = plan(conv(MAPS, BLOCK_FILTER).residual(true))?;
        let linear = Sgemm::new(BATCH, CLASSES, FEATURES).transpose_b(true);

        let stem_filter = DeviceTensor::from_slice(gpu, STEM_FILTER, &weights.stem_filter)?;
        let stem_bias = DeviceTensor::from_slice(gpu, [CHANNELS], &weights.stem_bias)?;
        let block_filter = DeviceTensor::from_slice(gpu, BLOCK_FILTER, &weights.block_filter)?;
        let block_bias = DeviceTensor::from_slice(gpu, [CHANNELS], &weights.block_bias)?;
        let classes = DeviceTensor::from_slice(gpu, [CLASSES, FEATURES], &weights.linear)?;

        let pixels = DeviceTensor::zeros(gpu, IMAGES)?;
        let mut images = DeviceTensor::zeros(gpu, IMAGES)?;
        let mut shallow = DeviceTensor::zeros(gpu, stem.output_shape())?;
        let mut deep = DeviceTensor::zeros(gpu, block.output_shape())?;
        let mut features = DeviceTensor::zeros(gpu, [BATCH, FEATURES])?;
        let mut probabilities = DeviceTensor::zeros(gpu, [BATCH, CLASSES])?;

        let graph = gpu.capture(|recorder| {
            let n = to_c_int("the images", images.len())?;
            layers.normalize(recorder, &pixels, &mut images, n)?;

            stem.run(
                recorder,
                &images,
                &stem_filter,
                &stem_bias,
                Null,
                &mut shallow,
            )?;
            block.run(
                recorder,
                &shallow,
                &block_filter,
                &block_bias,
                &shallow,
                &mut deep,
            )?;

            let (n, width) = (to_c_int("the features", features.len())?, SIDE as i32 / 2);
            layers.max_pool(recorder, &deep, &mut features, width, n)?;

            libraries.sgemm(recorder, &linear, &features, &classes, &mut probabilities)?;

            layers.softmax(recorder, &mut probabilities, BATCH as i32, CLASSES as i32)?;
            Ok(())
        })?;
        Ok(Self {
            gpu: gpu.clone(),
            graph,
            pixels,
            probabilities,
        })
    }

    /// The probabilities of each class for each image in `pixels`.
    ///
    /// # Errors
    /// `pixels` is not one batch of images, or the GPU fails.
    pub fn classify(&mut self, pixels: &[u8]) -> Result<Vec<f32>, Error> {
        self.pixels.upload(&self.gpu, pixels)?;
        self.graph.launch(&self.gpu)?;
        self.probabilities.to_vec(&self.gpu)
    }
}
