//! A few CUDA kernels, each launched once and checked against the CPU.
//!
//! Each kernel has a contract, so its launcher is safe: it works out the launch's shape, and refuses a
//! buffer that is too short.

use cudakit::Gpu;

/// What `build.rs` made of the files in `kernels/`.
pub mod kernels {
    cudakit::include_kernels!();
}

/// A result, or any error.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The length of a row in [`row_sums`]: two elements for each thread.
pub const COLUMNS: i32 = 2 * kernels::reduce::WARP;

/// Checks `y = a * x + y`.
pub fn axpy(gpu: &Gpu, math: &kernels::Math) -> Result {
    let n = 100_003;
    let (x, y) = (numbers(n, 1), numbers(n, 2));
    let device_x = gpu.stream().clone_htod(&x)?;
    let mut device_y = gpu.stream().clone_htod(&y)?;

    math.axpy(gpu, 2.0, &device_x, &mut device_y, n as i32)?;

    let expected = x.iter().zip(&y).map(|(x, y)| 2.0 * x + y);
    compare(&gpu.stream().clone_dtoh(&device_y)?, expected)
}

/// Checks a tiled matrix product whose sizes are not whole tiles.
pub fn matmul(gpu: &Gpu, math: &kernels::Math) -> Result {
    let (rows, inner, columns) = (70, 45, 130);
    let (a, b) = (numbers(rows * inner, 3), numbers(inner * columns, 4));
    let device_a = gpu.stream().clone_htod(&a)?;
    let device_b = gpu.stream().clone_htod(&b)?;
    let mut device_c = gpu.stream().alloc_zeros(rows * columns)?;

    let shape = kernels::math::Shape {
        rows: rows as i32,
        inner: inner as i32,
        columns: columns as i32,
    };
    math.matmul(gpu, &device_a, &device_b, &mut device_c, shape)?;

    let expected = (0..rows * columns).map(|at| {
        let (row, column) = (at / columns, at % columns);
        (0..inner)
            .map(|k| a[row * inner + k] * b[k * columns + column])
            .sum()
    });
    compare(&gpu.stream().clone_dtoh(&device_c)?, expected)
}

/// Checks a sum over a grid that is smaller than its input.
pub fn sum(gpu: &Gpu, reduce: &kernels::Reduce) -> Result {
    let x = numbers(1_000_003, 5);
    let device_x = gpu.stream().clone_htod(&x)?;
    let mut total = gpu.stream().alloc_zeros(1)?;

    reduce.sum(gpu, &device_x, x.len(), &mut total)?;

    compare(&gpu.stream().clone_dtoh(&total)?, [x.iter().sum()])
}

/// Checks the kernel that takes another path from sm_80 up.
pub fn count_above(gpu: &Gpu, reduce: &kernels::Reduce) -> Result {
    let x = numbers(1_000_003, 6);
    let device_x = gpu.stream().clone_htod(&x)?;
    let mut count = gpu.stream().alloc_zeros(1)?;

    reduce.count_above(gpu, &device_x, x.len(), 2.5, &mut count)?;

    let expected = x.iter().filter(|&&x| x > 2.5).count();
    compare(&gpu.stream().clone_dtoh(&count)?, [expected as u32])
}

/// Checks a template's instance for `T`, in code that is generic over it.
pub fn row_sums<T>(gpu: &Gpu, reduce: &kernels::Reduce) -> Result
where
    T: kernels::reduce::RowSums<COLUMNS> + From<f32> + PartialEq + std::fmt::Debug,
{
    let rows = 77;
    let x = numbers(rows * COLUMNS as usize, 7);
    let device_x = gpu
        .stream()
        .clone_htod(&Vec::from_iter(x.iter().map(|&it| T::from(it))))?;
    let mut sums = gpu.stream().alloc_zeros::<T>(rows)?;

    reduce.row_sums::<T, COLUMNS>(gpu, &device_x, &mut sums, rows as i32)?;

    let expected = x
        .chunks(COLUMNS as usize)
        .map(|row| T::from(row.iter().sum()));
    compare(&gpu.stream().clone_dtoh(&sums)?, expected)
}

/// Scattered whole numbers from -8 to 7, so that sums are exact in any order.
fn numbers(count: usize, seed: u32) -> Vec<f32> {
    let next = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    let states = std::iter::successors(Some(seed), next).take(count);
    states.map(|state| (state >> 28) as f32 - 8.0).collect()
}

fn compare<T: PartialEq + std::fmt::Debug>(gpu: &[T], cpu: impl IntoIterator<Item = T>) -> Result {
    match gpu.iter().zip(cpu).enumerate().find(|(_, (a, b))| *a != b) {
        Some((at, (gpu, cpu))) => Err(format!("at {at}, the GPU has {gpu:?} for {cpu:?}").into()),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs a GPU"]
    fn every_kernel_matches_the_cpu() -> Result {
        let gpu = Gpu::open(0)?;
        let (math, reduce) = (kernels::Math::load(&gpu)?, kernels::Reduce::load(&gpu)?);
        axpy(&gpu, &math)?;
        matmul(&gpu, &math)?;
        sum(&gpu, &reduce)?;
        count_above(&gpu, &reduce)?;
        row_sums::<f32>(&gpu, &reduce)?;
        row_sums::<f64>(&gpu, &reduce)
    }
}
