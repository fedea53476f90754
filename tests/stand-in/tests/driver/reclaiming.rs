//! Objects that are dropped while a capture forbids freeing them, and are freed after it.

use std::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use cudakit::{
    DeviceTensor, Gpu, Graph,
    cudarc::driver::{result, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED},
};
use cudakit_stand_in::{Machine, eventually, start_watchdog};

use crate::another_stream;

/// A tensor and a graph whose replays ran on a stream that is gone, so that freeing either needs a
/// wait for the whole context.
fn replayed_on_a_lost_stream(gpu: &Gpu) -> (DeviceTensor<u8>, Graph) {
    let mut x = DeviceTensor::zeros(gpu, [1]).unwrap();
    let graph = gpu.capture(|recorder| {
        recorder.keep(DeviceTensor::<u8>::zeros(gpu, [1])?);
        x.zero(recorder)
    });
    let graph = graph.unwrap();
    for _ in 0..2 {
        let request = another_stream(gpu);
        (0..10).for_each(|_| graph.launch(&request).unwrap());
    }
    (x, graph)
}

#[test]
fn a_tensor_and_a_graph_that_are_dropped_beside_a_capture_are_freed_when_it_ends() {
    Machine::new().run(|_| {
        let gpu = Gpu::open(0).unwrap();
        let objects = replayed_on_a_lost_stream(&gpu);
        let capture = gpu.capture(|_| {
            drop(objects);
            assert_eq!(gpu.telemetry().live_bytes(), 2);
            Ok(())
        });
        capture.unwrap();
        assert_eq!(gpu.telemetry().live_bytes(), 0);
    });
}

#[test]
fn captures_that_always_overlap_do_not_put_freeing_off_for_ever() {
    Machine::new().run(|_| {
        start_watchdog();
        let gpu = Gpu::open(0).unwrap();
        let objects = replayed_on_a_lost_stream(&gpu);
        let (opened, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
        // Each capture stays open until the other thread has opened the next one, or cannot.
        let relay = || {
            let (number, start) = (opened.fetch_add(1, SeqCst) + 1, Instant::now());
            eventually(|| {
                opened.load(SeqCst) > number || start.elapsed() > Duration::from_millis(100)
            });
            Ok(())
        };
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    while !is_over.load(SeqCst) {
                        gpu.capture(|_| relay()).unwrap();
                    }
                });
            }
            eventually(|| opened.load(SeqCst) > 2);
            drop(objects);
            eventually(|| gpu.telemetry().live_bytes() == 0);
            is_over.store(true, SeqCst);
        });
    });
}

#[test]
fn slow_captures_that_always_overlap_do_not_put_freeing_off_for_ever() {
    Machine::new().run(|_| {
        start_watchdog();
        let gpu = Gpu::open(0).unwrap();
        let objects = replayed_on_a_lost_stream(&gpu);
        let (opened, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
        let linger = |_: &_| {
            opened.fetch_add(1, SeqCst);
            thread::sleep(Duration::from_millis(800));
            Ok(())
        };
        let repeat = || {
            while !is_over.load(SeqCst) {
                gpu.capture(linger).unwrap();
            }
        };
        thread::scope(|scope| {
            scope.spawn(repeat);
            eventually(|| opened.load(SeqCst) > 0);
            thread::sleep(Duration::from_millis(400));
            scope.spawn(repeat);
            eventually(|| opened.load(SeqCst) > 1);
            drop(objects);
            eventually(|| gpu.telemetry().live_bytes() == 0);
            is_over.store(true, SeqCst);
        });
    });
}

#[test]
fn a_tensor_that_is_dropped_in_the_applications_capture_is_freed_by_the_next_trim() {
    Machine::new().run(|driver| {
        let gpu = another_stream(&Gpu::open(0).unwrap());
        let before =
            DeviceTensor::<u8>::zeros(&gpu, [1]).map(|x| (driver.state().objects.len(), x));
        let (objects, x) = before.unwrap();
        gpu.stream()
            .begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED)
            .unwrap();
        drop(x);
        let graph = unsafe { result::stream::end_capture(gpu.stream().cu_stream()) };
        unsafe { result::graph::destroy(graph.unwrap()) }.unwrap();
        gpu.pools().trim().unwrap();
        assert_eq!(driver.state().objects.len(), objects - 1);
    });
}
