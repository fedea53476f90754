//! Memory and modules outlive the work on them, whatever the application does meanwhile. The
//! stand-in fails a test that frees what may be in use.

use std::sync::Arc;

use cudakit::{
    DeviceTensor, Gpu, Launch, Null, PinnedBuffer,
    cudarc::driver::{DevicePtr, result, sys::CUstreamCaptureMode},
};
use cudakit_stand_in::{Driver, Machine, Object};

use crate::{another_stream, areas};

/// Runs `work` while the application captures a stream of its own, in the driver's default mode.
fn beside_a_capture(gpu: &Gpu, work: impl FnOnce()) {
    let theirs = gpu.context().new_stream().unwrap();
    let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
    theirs.begin_capture(mode).unwrap();
    work();
    assert!(
        gpu.synchronize().is_err(),
        "the thread's mode was not put back"
    );
    unsafe { result::stream::end_capture(theirs.cu_stream()) }.unwrap();
}

/// Has the driver refuse `function` as it does when what it waits for is being captured.
fn refuse(driver: &Driver, function: &'static str) {
    (0..2).for_each(|_| driver.state().fail(function, 900));
}

/// The numbers of device allocations, and of pinned ranges.
fn memory(driver: &Driver) -> (usize, usize) {
    let state = driver.state();
    let count = |is: fn(&&Object) -> bool| state.objects.values().filter(is).count();
    (
        count(|it| matches!(it, Object::Memory(_))),
        count(|it| matches!(it, Object::Pinned { .. })),
    )
}

#[test]
fn a_copy_of_borrowed_memory_is_over_even_if_a_capture_forbids_the_wait() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let mut x = DeviceTensor::zeros(&gpu, [1]).unwrap();
        let mut pinned = PinnedBuffer::from_slice(&gpu, &[7]).unwrap();
        let taps = math.taps().unwrap();
        let assert_over = |failed: bool| assert!(failed && driver.state().is_idle());
        beside_a_capture(&gpu, || {
            assert_over(x.upload_pinned(&gpu, &pinned).is_err());
            assert_over(x.download_pinned(&gpu, &mut pinned).is_err());
            assert_over(taps.write(&gpu, &[1.0; 4]).is_err());
            assert_over(taps.read(&gpu).is_err());
        });
    });
}

#[test]
fn destructors_wait_free_and_unpin_beside_a_capture_that_forbids_it() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let x = DeviceTensor::from_slice(&gpu, [1], &[7]).unwrap();
        let registered = PinnedBuffer::register(&gpu, &mut vec![0]).unwrap();
        let transfer = x.download_async(&gpu, registered).unwrap();
        beside_a_capture(&gpu, || drop((x, transfer)));
        assert_eq!(memory(driver), (0, 0));
    });
}

#[test]
fn a_module_and_what_a_graph_keeps_are_kept_if_the_wait_is_refused() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        unsafe { math.axpy(&gpu, Launch::linear(1), 1.0, Null, Null, 0) }.unwrap();
        refuse(driver, "cuCtxSynchronize");
        drop(math);
        assert_eq!(driver.state().modules(), 1);

        let object = Arc::new(());
        let graph = gpu.capture(|recorder| {
            recorder.keep(Arc::clone(&object));
            Ok(())
        });
        let graph = graph.unwrap();
        graph.launch(&gpu).unwrap();
        refuse(driver, "cuStreamSynchronize");
        drop(graph);
        assert_eq!(Arc::strong_count(&object), 2);

        gpu.pools().trim().unwrap();
        assert_eq!(
            (driver.state().modules(), Arc::strong_count(&object)),
            (0, 1)
        );
    });
}

#[test]
fn pinned_memory_is_kept_if_the_wait_is_refused() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let mut x = DeviceTensor::zeros(&gpu, [3]).unwrap();
        let transfer = x.download_async(&gpu, PinnedBuffer::zeros(&gpu, 3).unwrap());
        refuse(driver, "cuEventSynchronize");
        drop(transfer.unwrap());
        assert_eq!(gpu.pools().pinned_idle(), 0);

        x.write_ranges(&gpu, &[(0, &[1]), (2, &[2])]).unwrap();
        refuse(driver, "cuEventSynchronize");
        gpu.pools().set_pinned_retention(0);
        assert_eq!(memory(driver), (1, 2));

        gpu.pools().trim().unwrap();
        assert_eq!(memory(driver), (1, 0));
    });
}

#[test]
fn device_memory_is_kept_if_the_wait_is_refused() {
    Machine::new().devices([90, 52]).run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let x = DeviceTensor::<u8>::zeros(&gpu, [1]).unwrap();
        let mut y = DeviceTensor::zeros(&gpu, [1]).unwrap();
        y.copy_from(&another_stream(&gpu), &x).unwrap();
        refuse(driver, "cuStreamWaitEvent");
        refuse(driver, "cuStreamSynchronize");
        drop(x);
        assert_eq!(memory(driver), (2, 0));

        let unpooled = DeviceTensor::<u8>::zeros(&Gpu::open(1).unwrap(), [1]).unwrap();
        refuse(driver, "cuStreamSynchronize");
        drop(unpooled);
        assert_eq!(memory(driver), (3, 0));

        let (address, owner) = (y.address(), Arc::new(()));
        let lent = unsafe { DeviceTensor::from_raw(&gpu, address, [1], Arc::clone(&owner)) };
        refuse(driver, "cuStreamSynchronize");
        drop(lent.unwrap());
        assert_eq!(Arc::strong_count(&owner), 2);

        gpu.pools().trim().unwrap();
        assert_eq!((memory(driver), Arc::strong_count(&owner)), ((2, 0), 1));
    });
}

#[test]
fn memory_is_freed_after_a_read_that_a_replay_on_another_stream_overtook() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        for (is_stream_kept, is_capturing) in [(true, false), (false, false), (false, true)] {
            let (reader, away) = (another_stream(&gpu), another_stream(&gpu));
            let mut x = DeviceTensor::<u8>::zeros(&gpu, [1]).unwrap();
            x.zero(&reader).unwrap();
            let graph = gpu.capture(|it| x.zero(it)).unwrap();

            // A replay borrows nothing, so it can come between a read's turn and the read itself.
            let (address, guard) = x.device_ptr(reader.stream());
            graph.launch(&away).unwrap();
            let stream = reader.stream().cu_stream();
            unsafe { result::memcpy_dtoh_async(&mut [0_u8], address, stream) }.unwrap();
            drop(guard);

            let _reader = is_stream_kept.then_some(reader);
            drop(graph);
            let free = || {
                drop(x);
                Ok(())
            };
            match is_capturing {
                true => drop(gpu.capture(|_| free()).unwrap()),
                false => free().unwrap(),
            }
            assert_eq!(memory(driver), (0, 0));
        }
    });
}

#[test]
fn a_copy_through_the_pinned_pool_is_refused_on_a_stream_that_is_being_captured() {
    Machine::new().run(|driver| {
        let queue = another_stream(&Gpu::open(0).unwrap());
        let mut x = DeviceTensor::<u8>::zeros(&queue, [3]).unwrap();
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        queue.stream().begin_capture(mode).unwrap();
        let error = x.write_ranges(&queue, &[(0, &[1]), (2, &[2])]).unwrap_err();
        assert!(error.to_string().contains("being captured"), "{error}");
        assert_eq!(memory(driver), (1, 0));
        unsafe { result::stream::end_capture(queue.stream().cu_stream()) }.unwrap();
    });
}
