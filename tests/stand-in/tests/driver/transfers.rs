//! Copies between the host and tensors.

use cudakit::{CallCache, DeviceTensor, Error, Gpu, KernelErrorKind, Launch, PinnedBuffer};
use cudakit_stand_in::{Driver, Machine};

use crate::{another_stream, areas, assert_matches};

/// Bytes that do not repeat at any power of two.
pub fn pattern(len: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(len / 251 + 1);
    bytes.truncate(len);
    bytes
}

#[test]
fn a_large_pageable_copy_is_staged_and_a_small_one_goes_straight() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let small = DeviceTensor::from_slice(&gpu, [4096], &pattern(4096)).unwrap();
        assert_eq!(small.to_vec(&gpu).unwrap(), pattern(4096));
        assert_eq!(driver.state().count("cuMemHostAlloc"), 0);

        let data = pattern((17 << 20) + 3);
        for queue in [&gpu, &another_stream(&gpu)] {
            let large = DeviceTensor::from_slice(queue, [data.len()], &data).unwrap();
            assert!(large.to_vec(queue).unwrap() == data);
        }
        let has_cores = std::thread::available_parallelism().unwrap().get() > 1;
        assert_eq!(gpu.telemetry().pinned_pool_hits() > 0, has_cores);
        let total = (4096 + 2 * data.len()) as u64;
        let seen = gpu.telemetry();
        assert_eq!(
            (seen.uploaded_bytes(), seen.downloaded_bytes()),
            (total, total)
        );
    });
}

#[test]
fn a_large_copy_goes_through_the_driver_where_nothing_can_be_pinned() {
    Machine::new().run(|driver| {
        let (gpu, data) = (Gpu::open(0).unwrap(), pattern(16 << 20));
        (0..100).for_each(|_| driver.state().fail("cuMemHostAlloc", 2));
        let x = DeviceTensor::from_slice(&gpu, [data.len()], &data).unwrap();
        assert!(x.to_vec(&gpu).unwrap() == data);
    });
}

#[test]
fn a_copy_of_a_pinned_slice_is_over_when_it_returns() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let mut x = DeviceTensor::<u8>::zeros(&gpu, [3]).unwrap();
        let mut registered = PinnedBuffer::register(&gpu, &mut vec![1, 2, 3]).unwrap();
        let slice = unsafe { registered.as_mut_slice() };
        x.upload(&gpu, slice).unwrap();
        slice.fill(9);
        let tail = x.slice(1..).unwrap();
        tail.download(&gpu, &mut slice[..2]).unwrap();
        assert_eq!(registered.into_vec(), [2, 3, 9]);
        assert_eq!(driver.state().count("cuMemHostUnregister"), 1);
    });
}

#[test]
fn a_registered_vector_comes_back_in_place_or_stays_with_its_owner() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let x = DeviceTensor::from_slice(&gpu, [2], &[7, 8]).unwrap();
        let mut values = vec![1, 2, 3];
        let address = values.as_ptr();
        driver.state().fail("cuMemHostRegister_v2", 2);
        assert!(PinnedBuffer::register(&gpu, &mut values).is_err());

        let buffer = PinnedBuffer::register(&gpu, &mut values).unwrap();
        let back = x
            .download_async(&gpu, buffer)
            .unwrap()
            .wait()
            .unwrap()
            .into_vec();
        assert_eq!((back.as_ptr(), back, values), (address, vec![7, 8], vec![]));
    });
}

#[test]
fn a_transfer_holds_both_ends_whether_it_is_awaited_dropped_or_leaked() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let buffer = || PinnedBuffer::from_slice(&gpu, &[1, 2, 3]).unwrap();
        let start = || {
            let mut x = DeviceTensor::zeros(&gpu, [3]).unwrap();
            let transfer = x.upload_async(&another_stream(&gpu), buffer()).unwrap();
            assert!(!transfer.is_done().unwrap());
            transfer
        };
        let transfer = start();
        assert_eq!(gpu.telemetry().live_bytes(), 12);
        let address = transfer.wait().unwrap().as_cells().as_ptr();
        drop(start());
        assert!(driver.state().is_idle() && gpu.telemetry().live_bytes() == 0);

        std::mem::forget(start());
        assert_ne!(buffer().as_cells().as_ptr(), address);
        assert_eq!(gpu.telemetry().live_bytes(), 12);
        let x = DeviceTensor::zeros(&gpu, [4]).unwrap();
        assert_matches!(
            x.download_async(&gpu, buffer()),
            Err(Error::TooLarge { max: 3, .. })
        );
    });
}

/// The calls by which a pinned buffer is uploaded on the default stream, and on another.
fn copy_calls(driver: &Driver) -> Vec<&'static str> {
    let gpu = Gpu::open(0).unwrap();
    for queue in [&gpu, &another_stream(&gpu)] {
        let data = PinnedBuffer::from_slice(&gpu, &pattern(1 << 20)).unwrap();
        let mut x = DeviceTensor::zeros(queue, [data.len()]).unwrap();
        x.upload_pinned(queue, &data).unwrap();
        assert!(queue.stream().clone_dtoh(&x).unwrap() == data.to_vec());
    }
    let mut calls = driver.state().calls.clone();
    calls.retain(|it| it.starts_with("cuMemcpy") && !it.contains("DtoH"));
    calls
}

#[test]
fn a_driver_for_cuda_13_gets_the_batch_call_of_eight_arguments() {
    let expected = ["cuMemcpyAsync", "cuMemcpyBatchAsync_v2"];
    Machine::new().run(|driver| assert_eq!(copy_calls(driver), expected));
}

#[test]
fn a_driver_for_cuda_12_8_gets_the_batch_call_of_nine() {
    let expected = ["cuMemcpyAsync", "cuMemcpyBatchAsync"];
    let machine = Machine::new()
        .driver(12080)
        .without("cuMemcpyBatchAsync_v2");
    machine.run(|driver| assert_eq!(copy_calls(driver), expected));
}

#[test]
fn an_older_driver_gets_plain_copies() {
    let machine = Machine::new().driver(12060);
    machine.run(|driver| assert_eq!(copy_calls(driver), ["cuMemcpyAsync"; 2]));
}

#[test]
fn a_driver_that_does_not_support_its_batch_call_gets_plain_copies() {
    Machine::new().run(|driver| {
        driver.state().fail("cuMemcpyBatchAsync_v2", 801);
        assert_eq!(copy_calls(driver).last(), Some(&"cuMemcpyAsync"));
    });
}

#[test]
fn registered_memory_gets_plain_copies_where_the_device_has_it_at_another_address() {
    Machine::new().run(|driver| {
        driver.state().remaps_registered_memory = true;
        let (gpu, data) = (another_stream(&Gpu::open(0).unwrap()), pattern(1 << 20));
        let buffer = PinnedBuffer::register(&gpu, &mut data.clone()).unwrap();
        let mut x = DeviceTensor::zeros(&gpu, [data.len()]).unwrap();
        let mut buffer = x.upload_async(&gpu, buffer).unwrap().wait().unwrap();
        buffer.clear();
        x.download_pinned(&gpu, &mut buffer).unwrap();
        assert!(buffer.into_vec() == data);
    });
}

/// Writes and reads ranges that overlap, touch, are empty and span blocks, against a plain vector.
fn check_ranges(gpu: &Gpu) {
    let data = pattern(3 << 20);
    let mut model = vec![0xff; data.len()];
    let mut whole = DeviceTensor::from_slice(gpu, [model.len()], &model).unwrap();
    let mut view = whole.slice_mut(5..).unwrap();
    let mut ranges = Vec::from_iter((0..40).map(|at| (at * 997 % 9000, at * 31 % 300)));
    ranges.extend([(20_000, 2 << 20), (20_000 + (2 << 20), 10), (30_000, 7)]);
    for round in 0..3 {
        let writes = ranges.iter().enumerate();
        let writes =
            Vec::from_iter(writes.map(|(at, &(start, len))| (start, &data[at + round..][..len])));
        view.write_ranges(gpu, &writes).unwrap();
        for (start, values) in writes {
            model[5 + start..][..values.len()].copy_from_slice(values);
        }
    }
    let mut found = Vec::from_iter(ranges.iter().map(|&(start, len)| (start + 1, vec![0; len])));
    let reads = found.iter_mut().map(|(start, it)| (*start, &mut it[..]));
    view.read_ranges(gpu, &mut Vec::from_iter(reads)).unwrap();
    assert!(
        found
            .iter()
            .all(|(start, it)| model[5 + start..].starts_with(it))
    );
    assert!(whole.to_vec(gpu).unwrap() == model);
}

#[test]
fn many_ranges_go_through_one_kernel_and_the_later_write_wins() {
    Machine::new().run(|driver| {
        let gpu = another_stream(&Gpu::open(0).unwrap());
        // So few blocks that one must be waited for.
        gpu.pools().set_pinned_retention(2 << 20);
        check_ranges(&gpu);
        assert_eq!(driver.state().launches().len(), 4);
    });
}

#[test]
fn ranges_are_copied_one_by_one_where_the_driver_compiles_nothing() {
    Machine::new().run(|driver| {
        driver.state().fail("cuModuleLoadDataEx", 223);
        check_ranges(&Gpu::open(0).unwrap());
        assert_eq!(driver.state().launches(), []);
    });
}

#[test]
fn touching_writes_are_one_copy_and_a_bad_range_stops_them_all() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let mut x = DeviceTensor::<u32>::zeros(&gpu, [5]).unwrap();
        x.write_ranges(&gpu, &[(2, &[3, 4]), (0, &[1]), (1, &[2, 9]), (5, &[])])
            .unwrap();
        assert_eq!(
            (driver.state().work.len(), gpu.telemetry().fused_copies()),
            (2, 2)
        );
        for start in [5, usize::MAX] {
            let refused = x.write_ranges(&gpu, &[(0, &[7]), (start, &[7])]);
            assert_matches!(refused, Err(Error::OutOfRange { .. }));
        }
        assert_eq!(x.to_vec(&gpu).unwrap(), [1, 2, 9, 4, 0]);
    });
}

#[test]
fn a_host_call_is_recorded_once_for_each_shape_and_replayed_on_new_data() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let (axpy, cache) = (math.kernel("axpy").unwrap(), CallCache::new(&gpu, 2));
        // The kernel does nothing here, so what comes back is what went in.
        let replay = |a: f32, y: &[f32]| {
            let (mut first, mut last) = ([0.0], [0.0]);
            let reads = [(0, &mut first[..]), (y.len() - 1, &mut last[..])];
            let call = axpy.call(Launch::linear(4)).value(a).input(&[0.0_f32]);
            unsafe { call.in_out_ranges(y, reads).value(4).replay(&cache) }.unwrap();
            assert_eq!([first, last], [[y[0]], [y[y.len() - 1]]]);
            assert_eq!(
                driver.state().launches().pop().unwrap().args[0],
                a.to_le_bytes()
            );
            ["cuGraphInstantiateWithFlags", "cuGraphExecUpdate_v2"]
                .map(|it| driver.state().count(it))
        };
        assert_eq!(replay(0.0, &[1.0, 2.0, 3.0]), [1, 0]);
        assert_eq!(replay(0.0, &[4.0, 5.0, 6.0]), [1, 0]);
        assert_eq!(replay(-0.0, &[7.0, 8.0, 9.0]), [1, 1]);
        assert_eq!(replay(0.0, &[1.0, 2.0]), [2, 1]);
        assert_eq!(replay(0.0, &[1.0]), [3, 1]);
        assert_eq!((replay(0.0, &[3.0, 4.0]), cache.len()), ([3, 1], 2));
        assert_eq!(
            (gpu.telemetry().call_hits(), gpu.telemetry().call_misses()),
            (3, 3)
        );
        cache.clear();
        assert_eq!(gpu.telemetry().live_bytes(), 0);
    });
}

#[test]
fn a_host_call_checks_its_arguments_even_when_a_graph_of_its_sizes_is_cached() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let (fill, cache) = (math.kernel("_Z4fillPf").unwrap(), CallCache::new(&gpu, 2));
        let (call, mut floats) = (|| fill.call(Launch::linear(1)), [1.0_f32]);
        unsafe { call().output(&mut floats).replay(&cache) }.unwrap();
        assert_eq!(floats, [0.0]);

        let wrong = [
            unsafe { call().output(&mut [0_i32]).replay(&cache) },
            unsafe { call().input(&floats).run(&gpu) },
        ];
        for result in wrong {
            let is_of_type = |kind| matches!(kind, &KernelErrorKind::ArgumentType { .. });
            assert_matches!(&result, Err(Error::Kernel(it)) if is_of_type(it.kind()));
        }
        let outside = unsafe { call().output_ranges(1, [(1, &mut floats[..])]).run(&gpu) };
        assert_matches!(outside, Err(Error::OutOfRange { .. }));
    });
}

#[test]
fn a_download_and_the_copies_of_a_pinned_buffer_are_over_when_they_return() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        for queue in [&gpu, &another_stream(&gpu)] {
            let mut x = DeviceTensor::from_slice(queue, [2], &[1, 2]).unwrap();
            assert_eq!(x.to_vec(queue).unwrap(), [1, 2]);
            assert!(driver.state().is_idle());

            let mut pinned = PinnedBuffer::from_slice(queue, &[3, 4]).unwrap();
            x.upload_pinned(queue, &pinned).unwrap();
            pinned.as_cells().iter().for_each(|it| it.set(0));
            x.download_pinned(queue, &mut pinned).unwrap();
            assert_eq!(pinned.to_vec(), [3, 4]);
        }
    });
}

#[test]
fn a_pinned_buffer_is_copied_directly_and_a_misfit_leaves_it_as_it_was() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let mut x = DeviceTensor::zeros(&gpu, [3]).unwrap();
        let mut pinned = PinnedBuffer::from_slice(&gpu, &[1, 2, 3]).unwrap();
        let (uploaded, calls) = driver.calls_of(|| x.upload_pinned(&gpu, &pinned));
        uploaded.unwrap();
        assert_eq!(
            calls,
            ["cuCtxGetCurrent", "cuMemcpyAsync", "cuStreamSynchronize"]
        );

        x.slice(1..)
            .unwrap()
            .download_pinned(&gpu, &mut pinned)
            .unwrap();
        let large = DeviceTensor::zeros(&gpu, [4]).unwrap();
        assert_matches!(
            large.download_pinned(&gpu, &mut pinned),
            Err(Error::TooLarge { .. })
        );
        assert_matches!(x.upload_pinned(&gpu, &pinned), Err(Error::Length { .. }));
        assert_matches!(pinned.copy_to_slice(&mut [0; 3]), Err(Error::Length { .. }));
        let mut found = [0; 2];
        pinned.copy_to_slice(&mut found).unwrap();
        assert_eq!(found, [2, 3]);

        driver.state().fail("cuStreamSynchronize", 999);
        assert!(x.download_pinned(&gpu, &mut pinned).is_err() && pinned.is_empty());
    });
}
