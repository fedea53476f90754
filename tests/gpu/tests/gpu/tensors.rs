//! Tensors and their pool.

use cudakit::{DeviceTensor, Error, Gpu, Launch, Queue};
use cudakit_gpu_tests::{another_stream, gpu, kernels::Shapes, plain::Math};

use crate::Result;

/// `*to = *from + 1`, after 20 ms.
pub fn increment(
    shapes: &Shapes,
    queue: &impl Queue,
    from: &DeviceTensor<i32>,
    to: &mut DeviceTensor<i32>,
) -> std::result::Result<(), Error> {
    // SAFETY: each caller's tensors have one element.
    Ok(unsafe { shapes.slow_increment(queue, Launch::new(1, 1), from, to) }?)
}

#[test]
#[ignore = "needs a GPU"]
fn launchers_and_cudarc_take_tensors_and_views() -> Result {
    let gpu = gpu();
    let math = Math::load(&gpu)?;
    let x = DeviceTensor::from_slice(&gpu, [2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    let mut y = DeviceTensor::<f32>::zeros(&gpu, [3, 3])?;
    // SAFETY: both views have three elements.
    unsafe {
        math.axpy_unchecked(
            &gpu,
            Launch::linear(3),
            2.0,
            x.rows(1..)?,
            y.rows_mut(1..2)?,
            3,
        )
    }?;
    y.slice_mut(..2)?.copy_from(&gpu, x.slice(1..3)?)?;
    gpu.stream().memcpy_htod(&[7.0], &mut y.slice_mut(8..)?)?;
    let expected = [2.0, 3.0, 0.0, 8.0, 10.0, 12.0, 0.0, 0.0, 7.0];
    assert_eq!(y.to_vec(&gpu)?, expected);
    assert_eq!(another_stream(&gpu).stream().clone_dtoh(&y)?, expected);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn slow_kernels_on_a_tensor_take_turns_among_streams() -> Result {
    let gpu = gpu();
    let shapes = Shapes::load(&gpu)?;
    let (first, second) = (another_stream(&gpu), another_stream(&gpu));
    let per_thread = gpu.context().per_thread_stream();
    let (mut a, mut b) = (
        DeviceTensor::zeros(&gpu, [1])?,
        DeviceTensor::zeros(&first, [1])?,
    );
    for _ in 0..3 {
        increment(&shapes, &first, &a, &mut b)?;
        increment(&shapes, &**second.stream(), &b, &mut a)?;
        increment(&shapes, &per_thread, &a, &mut b)?;
        a.copy_from(&gpu, &b)?;
    }
    increment(&shapes, &second, &a, &mut b)?;
    a.zero(&first)?;
    assert_eq!(gpu.stream().clone_dtoh(&b)?, [10]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn memory_that_a_kernel_still_reads_is_not_given_to_another_tensor() -> Result {
    let gpu = gpu();
    let (shapes, away) = (Shapes::load(&gpu)?, another_stream(&gpu));
    let from = DeviceTensor::from_slice(&gpu, [1], &[41])?;
    let mut to = DeviceTensor::zeros(&away, [1])?;
    increment(&shapes, &away, &from, &mut to)?;
    drop(from);
    let _overwrites = DeviceTensor::from_slice(&gpu, [1], &[-1])?;
    assert_eq!(to.to_vec(&away)?, [42]);
    Ok(())
}

fn reserved_after_freeing(gpu: &Gpu, bytes: usize) -> Result<usize> {
    drop(DeviceTensor::<u8>::zeros(gpu, [bytes])?);
    gpu.synchronize()?;
    Ok(gpu.pools().device_reserved()?)
}

#[test]
#[ignore = "needs a GPU"]
fn the_pool_keeps_idle_memory_up_to_its_limit_and_until_it_is_trimmed() -> Result {
    let gpu = gpu();
    gpu.pools().set_device_retention(256 << 20)?;
    let weights = DeviceTensor::<u8>::zeros(&gpu, [1 << 30])?;
    assert!(reserved_after_freeing(&gpu, 64 << 20)? >= (1 << 30) + (64 << 20));
    let hits = gpu.telemetry().device_pool_hits();
    reserved_after_freeing(&gpu, 64 << 20)?;
    assert_eq!(gpu.telemetry().device_pool_hits(), hits + 1);

    drop(weights);
    assert!(reserved_after_freeing(&gpu, 1 << 30)? <= 256 << 20);
    gpu.pools().trim()?;
    assert_eq!(gpu.pools().device_reserved()?, 0);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn all_of_the_devices_memory_is_refused_with_what_is_free() -> Result {
    let gpu = gpu();
    let all = gpu.attributes().total_memory();
    let _some = DeviceTensor::<u8>::zeros(&gpu, [1 << 30])?;
    match DeviceTensor::<u8>::zeros(&gpu, [all]) {
        Err(Error::OutOfMemory {
            requested, free, ..
        }) => {
            assert!(requested == all && (all / 2..all).contains(&free), "{free}");
        }
        other => panic!("{other:?}"),
    }
    assert_eq!(
        DeviceTensor::from_slice(&gpu, [1], &[1])?.to_vec(&gpu)?,
        [1]
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn one_launch_takes_both_parts_of_a_buffer_of_bytes_that_is_cast_and_split() -> Result {
    let gpu = gpu();
    let bytes = [0.0_f32, 1.0, 2.0, 10.0, 20.0].map(f32::to_ne_bytes);
    let mut blob = DeviceTensor::from_slice(&gpu, [20], bytes.as_flattened())?;
    let (x, y) = blob.slice_mut(4..)?.cast::<f32>()?.split_at_mut(2)?;
    kernels_example::kernels::Math::load(&gpu)?.axpy(&gpu, 2.0, &x, y, 2)?;
    assert_eq!(
        blob.view().cast::<f32>()?.to_vec(&gpu)?,
        [0.0, 1.0, 2.0, 12.0, 24.0]
    );
    Ok(())
}
