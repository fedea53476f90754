//! Capturing and replaying.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::Arc,
};

use cudakit::{DeviceTensor, Error, Gpu, GraphUpdate, Launch, Null, Recorder, UpdateRefusal};
use cudakit_stand_in::{Machine, Object};

use crate::{
    another_stream,
    areas::{self, Math},
    assert_matches, assert_says,
};

fn tensors<const N: usize>(gpu: &Gpu) -> [DeviceTensor<f32>; N] {
    std::array::from_fn(|at| DeviceTensor::from_slice(gpu, [1], &[at as f32]).unwrap())
}

#[test]
fn captured_work_runs_at_each_replay_and_not_before() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let [mut x, mut y] = tensors(&gpu);
        let graph = gpu.capture(|recorder| {
            y.copy_from(recorder, &x)?;
            Ok(unsafe { math.axpy(recorder, Launch::linear(1), 1.0, &x, Null, 1) }?)
        });
        let graph = graph.unwrap();
        assert_eq!(y.to_vec(&gpu).unwrap(), [1.0]);
        for value in [5.0, 6.0] {
            x.upload(&gpu, &[value]).unwrap();
            let (launched, calls) = driver.calls_of(|| graph.launch(&gpu));
            launched.unwrap();
            assert_eq!(y.to_vec(&gpu).unwrap(), [value]);
            assert!(value == 5.0 || calls == ["cuCtxGetCurrent", "cuGraphLaunch"]);
        }
        assert_eq!(driver.state().launches().len(), 2);
        assert_eq!(
            (gpu.telemetry().launches(), gpu.telemetry().replays()),
            (0, 2)
        );
        assert_says(graph.to_dot().unwrap(), &["digraph", "axpy"]);
    });
}

#[test]
fn a_graph_keeps_its_buffers_modules_and_objects_until_its_replays_are_done() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let ([x, mut y, held], object) = (tensors(&gpu), Arc::new(()));
        // With the kernel resolved and no buffer, a launch would take the short way.
        unsafe { math.axpy(&gpu, Launch::linear(1), 1.0, Null, Null, 0) }.unwrap();
        let graph = gpu.capture(|recorder| {
            unsafe { math.axpy(recorder, Launch::linear(1), 1.0, Null, Null, 0) }?;
            recorder.keep(Arc::clone(&object));
            recorder.hold(&held)?;
            y.copy_from(recorder, x.view())
        });
        drop((math, x, y, held));
        let graph = graph.unwrap();
        graph.launch(&another_stream(&gpu)).unwrap();
        assert_eq!(
            (gpu.telemetry().live_bytes(), Arc::strong_count(&object)),
            (12, 2)
        );
        assert_eq!(driver.state().modules(), 1);

        drop(graph);
        assert_eq!(
            (gpu.telemetry().live_bytes(), Arc::strong_count(&object)),
            (0, 1)
        );
        assert_eq!(driver.state().modules(), 0);
        assert!(driver.state().is_idle());
    });
}

#[test]
fn a_replay_takes_its_turn_with_uses_on_other_streams() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let away = another_stream(&gpu);
        let [mut x, mut y] = tensors(&gpu);
        let graph = gpu.capture(|it| y.copy_from(it, &x)).unwrap();
        for _ in 0..3 {
            // So many that everything comes to reside there.
            (0..12).for_each(|_| graph.launch(&away).unwrap());
            x.zero(&gpu).unwrap();
            graph.launch(&away).unwrap();
            y.zero(&gpu).unwrap();
            graph.launch(&away).unwrap();
        }
        let work = driver.state().work.clone();
        assert!((1..work.len()).all(|at| work[at].after.contains(&(at - 1))));
    });
}

#[test]
fn an_error_or_a_panic_in_a_capture_leaves_nothing_behind() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let [mut x] = tensors(&gpu);
        let objects = driver.state().objects.len();
        let failed = gpu.capture(|it| x.zero(it).and(Err(Error::other("mine"))));
        assert_matches!(failed, Err(Error::Other(error)) if error.to_string() == "mine");
        let panics = |it: &Recorder| x.zero(it).map(|()| panic::resume_unwind(Box::new(())));
        assert!(panic::catch_unwind(AssertUnwindSafe(|| gpu.capture(panics))).is_err());

        assert_eq!(driver.state().objects.len(), objects);
        x.upload(&gpu, &[3.0]).unwrap();
        gpu.pools().trim().unwrap();
        assert_eq!(driver.state().count("cuCtxSynchronize"), 1);
    });
}

#[test]
fn a_module_that_is_dropped_during_a_capture_is_unloaded_after_it() {
    Machine::new().run(|driver| {
        let (gpu, math): (Gpu, Math) = areas::open(driver);
        unsafe { math.axpy(&gpu, Launch::linear(1), 1.0, Null, Null, 0) }.unwrap();
        let graph = gpu.capture(|recorder| {
            drop(math);
            assert_eq!(driver.state().modules(), 1);
            let mut made_here = DeviceTensor::<u8>::zeros(&gpu, [1])?;
            gpu.pools().trim()?;
            made_here.zero(recorder)
        });
        assert_eq!(driver.state().modules(), 0);
        graph.unwrap().launch(&gpu).unwrap();
    });
}

#[test]
fn an_update_patches_or_rebuilds_and_one_that_fails_changes_nothing() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let [mut y, one, two] = tensors(&gpu);
        let mut graph = gpu.capture(|it| y.copy_from(it, &one)).unwrap();
        graph.launch(&gpu).unwrap();
        drop(one);

        let update = graph.update(|it| y.copy_from(it, &two)).unwrap();
        assert_eq!(
            (update, gpu.telemetry().live_bytes()),
            (GraphUpdate::InPlace, 8)
        );
        driver.state().fail("cuGraphInstantiateWithFlags", 2);
        assert_matches!(graph.update(|it| y.zero(it)), Err(Error::Driver(_)));
        graph.launch(&gpu).unwrap();
        assert_eq!(y.to_vec(&gpu).unwrap(), [2.0]);

        let update = graph.update(|it| y.zero(it)).unwrap();
        assert_eq!(update, GraphUpdate::Rebuilt(UpdateRefusal::NodeType));
        graph.launch(&gpu).unwrap();
        assert_eq!(y.to_vec(&gpu).unwrap(), [0.0]);
        let is_executable = |it: &&Object| matches!(it, Object::Executable(_));
        assert_eq!(
            driver
                .state()
                .objects
                .values()
                .filter(is_executable)
                .count(),
            1
        );
    });
}

#[test]
fn a_graph_is_refused_on_another_device() {
    Machine::new().devices([90, 90]).run(|_| {
        let graph = Gpu::open(0).unwrap().capture(|_| Ok(())).unwrap();
        assert_matches!(
            graph.launch(&Gpu::open(1).unwrap()),
            Err(Error::ForeignStream)
        );
    });
}

#[test]
fn replays_on_a_new_stream_each_time_keep_no_old_stream() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let [mut x] = tensors(&gpu);
        let graph = gpu.capture(|it| x.zero(it)).unwrap();
        for _ in 0..10 {
            let request = another_stream(&gpu);
            (0..10).for_each(|_| graph.launch(&request).unwrap());
        }
        let is_stream = |it: &&Object| matches!(it, Object::Stream);
        assert_eq!(driver.state().objects.values().filter(is_stream).count(), 1);
    });
}

#[test]
fn a_capture_on_another_device_holds_nothing_up() {
    Machine::new().devices([90, 90]).run(|driver| {
        let (_gpu, math) = areas::open(driver);
        let graph = Gpu::open(1).unwrap().capture(|_| {
            drop(math);
            assert_eq!(driver.state().modules(), 0);
            Ok(())
        });
        graph.unwrap();
    });
}

#[test]
fn a_temporary_is_zeroed_at_each_replay_and_then_gives_its_memory_to_the_next() {
    Machine::new().run(|_| {
        let gpu = Gpu::open(0).unwrap();
        let ([mut seen, one], mut kept) = (tensors(&gpu), None);
        let graph = gpu.capture(|recorder| {
            let mut first = recorder.zeros::<f32>([2])?;
            let (address, alive) = (first.address().get(), recorder.zeros::<f32>([2])?);
            assert_ne!(alive.address().get(), address);
            seen.copy_from(recorder, first.slice(..1)?)?;
            first.slice_mut(..1)?.copy_from(recorder, &one)?;
            drop(first);

            for unfit in [1, 9] {
                assert_ne!(recorder.zeros::<u8>([unfit])?.address().get(), address);
            }
            let mut next = recorder.zeros::<f32>([2])?;
            assert_eq!(next.address().get(), address);
            next.slice_mut(1..)?.copy_from(recorder, &one)?;
            kept = Some(next);
            Ok(())
        });
        let (graph, mut kept) = (graph.unwrap(), kept.unwrap());
        for _ in 0..2 {
            kept.upload(&gpu, &[7.0; 2]).unwrap();
            graph.launch(&gpu).unwrap();
            assert_eq!(kept.to_vec(&gpu).unwrap(), [0.0, 1.0]);
            assert_eq!(seen.to_vec(&gpu).unwrap(), [0.0]);
        }
    });
}
