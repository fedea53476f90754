//! cuBLAS, cuDNN and NVRTC, against plain loops on the CPU.

mod compiling;
mod convolutions;
mod gemm;
mod mapped;
mod products;

use cudakit::{DeviceTensor, Gpu, Libraries, Profile};

/// The first GPU on a stream of its own, and all its libraries.
fn libraries() -> crate::Result<(Gpu, Libraries)> {
    let gpu = Gpu::from_stream(cudakit_gpu_tests::gpu().context().new_stream()?)?;
    let libraries = Libraries::new(&gpu, Profile::Full);
    Ok((gpu, libraries))
}

fn upload(gpu: &Gpu, values: &[f32]) -> Result<DeviceTensor<f32>, cudakit::Error> {
    DeviceTensor::from_slice(gpu, [values.len()], values)
}

/// The greatest difference. NaN is equal to itself, and infinitely far from any number.
fn distance(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    let apart = |(a, b): (&f32, &f32)| match (a.is_nan(), b.is_nan()) {
        (false, false) => (a - b).abs(),
        (true, true) => 0.0,
        _ => f32::INFINITY,
    };
    found.iter().zip(expected).map(apart).fold(0.0, f32::max)
}
