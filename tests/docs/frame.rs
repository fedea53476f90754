//! A snippet of host code, among the names that the manual takes as given.

#![allow(dead_code, unused_imports, unused_mut, unused_variables)]
#![allow(unnameable_test_items)]
#![allow(clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)]

use std::sync::Arc;

use cudakit::{cudarc::driver::CudaStream, *};

use crate::kernels;

fn snippet(
    (gpu, stream, runtime): (Gpu, Arc<CudaStream>, Runtime<kernels::Area>),
    (module, math, affine): (Module, kernels::Math, kernels::Affine),
    (libraries, plan, linear): (Libraries, dnn::Plan, Gemm),
    [mut x, mut y, a, b, mut c]: [DeviceTensor<f32>; 5],
    [filters, weights, bias, mut scores]: [DeviceTensor<f32>; 4],
    [m, n, k]: [usize; 3],
    [dtype, text]: [&str; 2],
) -> Result<(), Box<dyn std::error::Error>> {
    // SNIPPET
    Ok(())
}
