//! Three kernels in Rust. `kernels/cpp.cu` has the same three in CUDA C++.

#![no_std]

use cudakit_device::{Atomic, Float, SliceMut, block, kernel, shared, thread, warp};

/// The threads in a block of `sum` and of `softmax`.
const BLOCK: usize = 256;

/// `y = a * x + y`, with a thread for each element.
#[kernel(threads(len(y)), require(len(x) == len(y)))]
pub fn axpy(a: f32, x: &[f32], y: SliceMut<f32>) {
    let i = thread::global_index().x;
    if i < y.len() {
        // SAFETY: in a launch of one dimension, no other thread has this `i`.
        unsafe { y.write(i, a.mul_add(x[i], y.read(i))) };
    }
}

/// Adds all of `x` to `total[0]`.
#[kernel(grid(min(ceil_div(len(x), BLOCK), 2048)), block(BLOCK), len(total, 1))]
pub fn sum(x: &[f32], total: &[Atomic<f32>]) {
    let (partial, me) = (shared!([f32; BLOCK]), thread::index().x);
    let own = strided(thread::global_index().x, thread::global_count().x, x.len());
    // SAFETY: each thread writes its own element.
    unsafe { partial.write(me, own.map(|i| x[i]).sum()) };

    let mut half = BLOCK / 2;
    while half > 0 {
        block::sync();
        if me < half {
            // SAFETY: between two barriers, the upper half is only read, and each element of the
            // lower half is one thread's.
            unsafe { partial.write(me, partial.read(me) + partial.read(me + half)) };
        }
        half /= 2;
    }
    if me == 0 {
        // SAFETY: this thread wrote it last.
        total[0].fetch_add(unsafe { partial.read(0) });
    }
}

/// The softmax of each row of `x`, with a block for each row.
#[kernel(grid(len(x) / columns), block(BLOCK), len(y, len(x)), require(len(x) % columns == 0))]
pub fn softmax(x: &[f32], y: SliceMut<f32>, columns: usize) {
    let start = block::index().x * columns;
    let (x, y) = (&x[start..][..columns], y.slice(start..start + columns));
    let own = || strided(thread::index().x, BLOCK, columns);

    let peak = own().map(|i| x[i]).fold(f32::NEG_INFINITY, f32::max);
    let peak = reduce_block(peak, f32::max);
    let total = own().map(|i| (x[i] - peak).exp()).sum();
    let scale = 1.0 / reduce_block(total, |a, b| a + b);
    for i in own() {
        // SAFETY: the row is this block's, and the column this thread's.
        unsafe { y.write(i, (x[i] - peak).exp() * scale) };
    }
}

/// `start`, `start + step` and so on, below `end`. `step_by` would divide to count them.
fn strided(mut start: usize, step: usize, end: usize) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let next = start;
        start += step;
        (next < end).then_some(next)
    })
}

/// Combines the values of the whole block, and gives each thread the result.
fn reduce_block(value: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let of_warps = shared!([f32; BLOCK / warp::SIZE]);
    let value = warp::reduce(value, &combine);
    if warp::lane() == 0 {
        // SAFETY: each warp has its own element, and the last call's reads came before a barrier.
        unsafe { of_warps.write(thread::index().x / warp::SIZE, value) };
    }
    block::sync();
    // SAFETY: all were written before the barrier.
    let of_warp = |warp| unsafe { of_warps.read(warp) };
    let value = (1..of_warps.len()).map(of_warp).fold(of_warp(0), combine);
    block::sync();
    value
}
