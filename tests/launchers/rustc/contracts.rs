// A line that must not compile ends in a comment with part of its error.

use renamed::{
    cudakit::{Aliased, DeviceTensor, Gpu, Launch, Null, Recorder, cudarc::driver::CudaSlice},
    kernels::{Contracts, contracts},
};

type Tensor = DeviceTensor<f32>;

pub fn safe(c: &Contracts, gpu: &Gpu, x: &Tensor, y: &mut Tensor) {
    _ = c.axpy(gpu, 2.0, x, &mut *y, 1);
    _ = c.fill_mut_i32(gpu, Null, Launch::new(1, 128)); //~ takes 2 arguments but 3 arguments were supplied
    _ = c.axpy(gpu, 2.0, x.address(), &mut *y, 1); //~ a safe launcher cannot check
    _ = c.mix(gpu, contracts::Blend::default()); //~ whose pointers borrow buffers
    let both = Aliased::new(y);
    _ = c.axpy(gpu, 2.0, x, &both, 1); //~ a safe launcher cannot check
}

pub fn unchecked(c: &Contracts, gpu: &Gpu, x: &Tensor, y: &mut Tensor) {
    _ = unsafe { c.axpy_unchecked(gpu, Launch::linear(1), 2.0, x.address(), &mut *y, 1) };
    _ = c.axpy_unchecked(gpu, Launch::linear(1), 2.0, x, y, 1); //~ is unsafe and requires unsafe
}

pub fn recorded(c: &Contracts, recorder: &Recorder, x: &CudaSlice<f32>, y: &mut Tensor) {
    _ = c.axpy(recorder, 2.0, x, y, 1); //~ cannot take work on borrowed memory
}

pub fn instances(c: &Contracts, gpu: &Gpu, x: &Tensor, y: &mut Tensor, z: &mut DeviceTensor<f64>) {
    _ = c.row_sums::<f32, 64>(gpu, x, &mut *y, 1.0, 1);
    _ = c.row_sums::<f32, 3>(gpu, x, &mut *y, 1.0, 1); //~ no instance of `row_sums` was built
    _ = c.row_sums::<f32, 64>(gpu, x, z, 1.0, 1); //~ wants a buffer of `f32`
}

pub fn types(c: &Contracts, gpu: &Gpu, x: &DeviceTensor<u8>, y: &mut DeviceTensor<u8>) {
    _ = c.row_sums_dyn::<u8>(gpu, 64, x, y, 1.0, 1); //~ no instance of `row_sums` was built
}

pub fn constants() -> u16 {
    contracts::tuning_LANES //~ cannot find value
}
