// A line that must not compile ends in a comment with part of its error.

use renamed::{
    cudakit::{DeviceTensor, Gpu, Launch},
    names::{Generic, generic::*},
};

pub fn prelude<T: Copy>(value: T) -> [T; 2] {
    [value, value]
}

pub fn bound<T: Copy_>(g: &Generic, gpu: &Gpu, x: &DeviceTensor<T>, y: &mut DeviceTensor<T>) {
    _ = g.copy::<T>(gpu, x, y);
}

pub fn specialised(g: &Generic, gpu: &Gpu, x: &DeviceTensor<f64>, y: &mut DeviceTensor<f64>) {
    _ = unsafe { g.copy_f64(gpu, Launch::new(1, 1), x, &mut *y) };
    _ = g.copy::<f64>(gpu, x, y); //~ no instance of `copy` was built with a contract
}
