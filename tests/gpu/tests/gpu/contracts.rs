//! The examples' kernels in buffers of exactly their contracts' lengths, which `run sanitize` then watches.

use cudakit::{Gpu, KernelError, KernelErrorKind, cudarc::driver::CudaSlice};
use cudakit_gpu_tests::{Dice, gpu};
use kernels_example::kernels::{Math, Reduce, math::Shape};
use network_example::kernels::Layers;

use crate::Result;

const ROUNDS: u64 = 40;

/// Launches on buffers of the `lengths`, having checked that the contract takes no shorter ones.
fn exactly<const N: usize>(
    gpu: &Gpu,
    lengths: [usize; N],
    launch: impl Fn([usize; N]) -> std::result::Result<(), KernelError>,
) -> Result {
    for at in 0..N {
        let mut shorter = lengths;
        shorter[at] -= 1;
        let error = launch(shorter).unwrap_err();
        assert!(
            matches!(error.kind(), KernelErrorKind::Contract { .. }),
            "{error}"
        );
    }
    launch(lengths)?;
    Ok(gpu.synchronize()?)
}

/// An allocation of its own, whose very end the sanitizer knows.
fn buffer<T: cudakit::Element>(gpu: &Gpu, len: usize) -> CudaSlice<T> {
    match len {
        0 => gpu.stream().null().unwrap(),
        _ => gpu.stream().alloc_zeros(len).unwrap(),
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_first_examples_kernels_need_no_more_than_their_contracts_say() -> Result {
    let gpu = &gpu();
    let (math, reduce, floats) = (Math::load(gpu)?, Reduce::load(gpu)?, |len| {
        buffer::<f32>(gpu, len)
    });
    for mut dice in (0..ROUNDS).map(Dice::new) {
        let end = 1 << dice.below(21);
        let n = 1 + dice.below(end);
        exactly(gpu, [n, n], |[x, y]| {
            math.axpy(gpu, 2.0, &floats(x), &mut floats(y), n as i32)
        })?;
        exactly(gpu, [n, 1], |[x, total]| {
            reduce.sum(gpu, &floats(x), n, &mut floats(total))
        })?;
        exactly(gpu, [n, 1], |[x, count]| {
            reduce.count_above(gpu, &floats(x), n, 0.5, &mut buffer::<u32>(gpu, count))
        })?;

        let [rows, inner, columns] = [(); 3].map(|()| 1 + dice.below(70));
        let shape = Shape {
            rows: rows as i32,
            inner: inner as i32,
            columns: columns as i32,
        };
        let lengths = [rows * inner, inner * columns, rows * columns];
        exactly(gpu, lengths, |[a, b, c]| {
            math.matmul(gpu, &floats(a), &floats(b), &mut floats(c), shape)
        })?;
        let columns = 64 << dice.below(2);
        exactly(gpu, [rows * columns, rows], |[x, sums]| {
            reduce.row_sums_dyn::<f32>(
                gpu,
                columns as i32,
                &floats(x),
                &mut floats(sums),
                rows as i32,
            )
        })?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_networks_kernels_need_no_more_than_their_contracts_say() -> Result {
    let gpu = &gpu();
    let (layers, floats) = (Layers::load(gpu)?, |len| buffer::<f32>(gpu, len));
    for mut dice in (0..ROUNDS).map(Dice::new) {
        let (rows, width) = (1 + dice.below(300), 1 + dice.below(40));
        let n = rows * width;
        exactly(gpu, [n, n], |[pixels, y]| {
            layers.normalize(gpu, &buffer::<u8>(gpu, pixels), &mut floats(y), n as i32)
        })?;
        exactly(gpu, [4 * n, n], |[x, y]| {
            layers.max_pool(gpu, &floats(x), &mut floats(y), width as i32, n as i32)
        })?;
        exactly(gpu, [n], |[scores]| {
            layers.softmax(gpu, &mut floats(scores), rows as i32, width as i32)
        })?;
    }
    Ok(())
}
