//! Copies between the host and tensors.

use cudakit::{CallCache, DeviceTensor, Gpu, Launch, PinnedBuffer};
use cudakit_gpu_tests::{
    Dice, another_stream, gpu,
    kernels::Shapes,
    plain::{Math, math::Shape},
};

use crate::{Result, tensors::increment};

/// The default stream, a created one, which takes batches, and the per-thread one.
fn queues() -> Result<[Gpu; 3]> {
    let gpu = gpu();
    let per_thread = Gpu::from_stream(gpu.context().per_thread_stream())?;
    Ok([another_stream(&gpu), per_thread, gpu])
}

#[test]
#[ignore = "needs a GPU"]
fn pageable_copies_of_any_size_and_alignment_arrive_whole() -> Result {
    let data = Dice::new(1).bytes((67 << 20) + 11);
    for gpu in queues()? {
        for len in [1, 4096, 70_000, (16 << 20) - 1, 16 << 20, data.len() - 3] {
            let mut x = DeviceTensor::<u8>::zeros(&gpu, [len + 2])?;
            x.slice_mut(1..=len)?.upload(&gpu, &data[3..][..len])?;
            let found = x.to_vec(&gpu)?;
            assert!(found[1..=len] == data[3..][..len], "{len}");
            assert_eq!([found[0], found[len + 1]], [0, 0]);
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_host_may_change_a_slice_of_any_kind_once_its_upload_returns() -> Result {
    for gpu in queues()? {
        let shapes = Shapes::load(&gpu)?;
        let (a, mut b) = (
            DeviceTensor::zeros(&gpu, [1])?,
            DeviceTensor::zeros(&gpu, [1])?,
        );
        let mut check = |values: &mut [u8]| -> Result {
            let mut x = DeviceTensor::<u8>::zeros(&gpu, [values.len()])?;
            values.fill(1);
            increment(&shapes, &gpu, &a, &mut b)?;
            x.upload(&gpu, values)?;
            values.fill(2);
            increment(&shapes, &gpu, &a, &mut b)?;
            x.download(&gpu, values)?;
            assert!(values.iter().all(|&it| it == 1));
            Ok(())
        };
        // The driver has other ways for other sizes.
        for len in [100, 64 << 10, 256 << 10, 1 << 20, 15 << 20] {
            check(&mut vec![0; len])?;
            let registered = PinnedBuffer::register(&gpu, &mut vec![0; len])?;
            for mut pinned in [PinnedBuffer::zeros(&gpu, len)?, registered] {
                // SAFETY: only cudakit copies the slice.
                check(unsafe { pinned.as_mut_slice() })?;
            }
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_transfer_returns_before_the_device_is_done_and_orders_other_streams() -> Result {
    let [copies, _, compute] = queues()?;
    let shapes = Shapes::load(&compute)?;
    let (mut x, mut y) = (
        DeviceTensor::zeros(&compute, [1])?,
        DeviceTensor::zeros(&compute, [1])?,
    );
    let registered = PinnedBuffer::register(&copies, &mut vec![0])?;
    let upload = x.upload_async(&copies, PinnedBuffer::from_slice(&copies, &[41])?)?;
    increment(&shapes, &compute, &x, &mut y)?;
    let download = y.download_async(&copies, registered)?;
    let is_early = !download.is_done()?;
    drop((x, y));
    assert_eq!((download.wait()?.into_vec(), is_early), (vec![42], true));
    assert_eq!(upload.wait()?.to_vec(), [41]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn random_ranges_are_written_and_read_as_on_a_plain_vector() -> Result {
    let mut dice = Dice::new(2);
    let data = dice.bytes(6 << 20);
    for gpu in queues()? {
        let mut model = dice.bytes(data.len());
        let mut x = DeviceTensor::from_slice(&gpu, [model.len()], &model)?;
        for (count, longest) in [(0, 1), (3, 100), (5000, 40), (1000, 9000), (6, 3 << 20)] {
            let mut range = |_| {
                let len = dice.below(longest);
                (
                    dice.below(data.len() - len),
                    dice.below(data.len() - len),
                    len,
                )
            };
            let ranges = Vec::from_iter((0..count).map(&mut range));
            let writes = Vec::from_iter(
                ranges
                    .iter()
                    .map(|&(to, from, len)| (to, &data[from..][..len])),
            );
            x.write_ranges(&gpu, &writes)?;
            for (to, values) in writes {
                model[to..][..values.len()].copy_from_slice(values);
            }
            let mut found = Vec::from_iter(ranges.iter().map(|&(_, at, len)| (at, vec![0; len])));
            let reads = found.iter_mut().map(|(at, it)| (*at, &mut it[..]));
            x.read_ranges(&gpu, &mut Vec::from_iter(reads))?;
            assert!(
                found.iter().all(|(at, it)| model[*at..].starts_with(it)),
                "{count}"
            );
            assert!(x.to_vec(&gpu)? == model, "{count}");
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_host_call_gives_the_same_run_once_or_replayed_on_new_data() -> Result {
    for gpu in queues()? {
        let (math, cache) = (Math::load(&gpu)?, CallCache::new(&gpu, 4));
        let (axpy, matmul) = (math.kernel("axpy")?, math.kernel("matmul")?);
        for (round, a) in [1.0_f32, 1.0, 1.0, 3.0, 3.0].into_iter().enumerate() {
            let x = Vec::from_iter((0..1000).map(|at| (at + round) as f32));
            let (y, mut head, mut tail) = (vec![0.5_f32; 1000], [0.0; 2], [0.0]);
            let reads = [(999, &mut tail[..]), (1, &mut head[..])];
            let call = axpy.call(Launch::linear(1000)).value(a).input(&x);
            let call = call.in_out_ranges(&y, reads).value(1000);
            // SAFETY: both buffers have a thousand elements.
            unsafe {
                if round == 0 {
                    call.run(&gpu)
                } else {
                    call.replay(&cache)
                }
            }?;
            assert_eq!(
                [head[0], head[1], tail[0]],
                [1, 2, 999].map(|at| a * x[at] + 0.5)
            );

            // A struct's bytes cannot be compared, so this graph is patched each time.
            let (mut product, inner) = ([0.0_f32], round as i32);
            let call = matmul.call(Launch::new(1, (16, 16))).input(&y).input(&y);
            let call = call.output(&mut product).value(Shape {
                rows: 1,
                inner,
                columns: 1,
            });
            // SAFETY: each buffer is as large as the shape needs.
            unsafe { call.replay(&cache) }?;
            assert_eq!(product, [0.25 * inner as f32]);
        }
        assert_eq!(cache.len(), 2);
    }
    Ok(())
}
