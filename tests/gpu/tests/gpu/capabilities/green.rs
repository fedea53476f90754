//! Green contexts, and the streams that outlive them.

use cudakit::{DeviceTensor, Error, Gpu, Launch, Libraries, Profile, Sgemm};
use cudakit_gpu_tests::{
    gpu,
    kernels::{Probes, Shapes},
};

use crate::Result;

/// A `Gpu` on a few multiprocessors, whose stream alone holds its green context. Making it destroys
/// the streams of earlier ones that nothing holds.
fn part_of(gpu: &Gpu) -> Result<Gpu> {
    Ok(gpu.split(1, 8)?.parts[0].gpu()?)
}

#[test]
#[ignore = "needs a GPU"]
fn green_contexts_confine_their_kernels_to_parts_that_share_nothing() -> Result {
    let gpu = gpu();
    let (probes, split) = (Probes::load(&gpu)?, gpu.split(2, 16)?);
    let parts = split.parts.iter().chain(&split.rest);
    let parts = Vec::from_iter(parts.map(|it| (it.gpu().unwrap(), it.multiprocessors())));
    assert_eq!((parts[0].1, parts.len()), (16, 3));
    drop(split);
    let (mut seen, mut expected) = (DeviceTensor::<i32>::zeros(&gpu, [256])?, 0);
    for (part, count) in parts {
        unsafe { probes.mark_multiprocessor(&part, Launch::new(2048, 1024), &mut seen) }?;
        expected += count as i32;
        assert_eq!(seen.to_vec(&gpu)?.iter().sum::<i32>(), expected);
    }
    assert!(matches!(gpu.split(1, 4096), Err(Error::Invalid { .. })));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn work_on_a_green_stream_is_not_lost_when_its_holders_go_first() -> Result {
    let gpu = gpu();
    let (shapes, one, part) = (Shapes::load(&gpu)?, Launch::new(1, 1), part_of(&gpu)?);
    let start = gpu.stream().clone_htod(&[1])?;
    let mut born_there = DeviceTensor::zeros(&part, [1])?;
    let mut visiting = DeviceTensor::zeros(&gpu, [1])?;
    unsafe { shapes.slow_increment(&part, one, &start, &mut born_there) }?;
    // Given the bare stream, a tensor keeps only an event of it.
    unsafe { shapes.slow_increment(&**part.stream(), one, &born_there, &mut visiting) }?;

    let stream = std::sync::Arc::downgrade(part.stream());
    drop((part, part_of(&gpu)?));
    assert_eq!(born_there.to_vec(&gpu)?, [2]);
    drop(born_there);
    part_of(&gpu)?;
    assert!(stream.upgrade().is_none());
    assert_eq!(visiting.to_vec(&gpu)?, [3]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_cublas_handle_serves_on_after_its_green_stream_is_destroyed() -> Result {
    let gpu = gpu();
    let libraries = Libraries::new(&gpu, Profile::Blas);
    // A long sum of few results, which cuBLAS splits through the handle's workspace.
    let (product, k) = (Sgemm::new(16, 16, 1 << 12), 1 << 12);
    let multiply = |on: Gpu| -> Result {
        let ones = DeviceTensor::from_slice(&on, [16 * k], &vec![1.0; 16 * k])?;
        let mut c = DeviceTensor::zeros(&on, [16, 16])?;
        libraries.sgemm(&on, &product, &ones, &ones, &mut c)?;
        assert_eq!(c.to_vec(&on)?, [k as f32; 256]);
        Ok(())
    };
    for on in [part_of, part_of, |gpu: &Gpu| Ok(gpu.clone()), part_of] {
        multiply(on(&gpu)?)?;
        part_of(&gpu)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_capture_survives_the_end_of_a_green_context() -> Result {
    let gpu = gpu();
    let mut x = DeviceTensor::from_slice(&gpu, [1], &[1])?;
    let split = gpu.split(1, 8)?;
    let part = split.parts[0].gpu()?;
    let graph = gpu.capture(|recorder| {
        drop((part, split));
        x.zero(recorder)
    })?;
    graph.launch(&gpu)?;
    assert_eq!(x.to_vec(&gpu)?, [0]);
    Ok(())
}
