//! Programs that could hang, leak or lose their context, each in a process of its own.
#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "each kernel gets buffers of its size, or is meant to fault"
)]

mod debugging;

use std::{
    any, env,
    process::{self, Command},
    sync::{
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

use cudakit::{
    DeviceTensor, Error, Gpu, Launch, Libraries, Null, PinnedBuffer, Profile, Sgemm,
    cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode},
    storage::{GrowableTensor, ManagedTensor},
    texture::Texture,
};
use cudakit_gpu_tests::{another_stream, gpu, kernels::Probes};

use crate::Result;

/// Runs the test that `body` is written in again, in a process that is ended if it takes too long.
fn isolated<F: FnOnce() -> Result>(body: F) -> Result {
    isolated_with(&[], body)
}

/// As [`isolated`], with these environment variables.
fn isolated_with<F: FnOnce() -> Result>(variables: &[(&str, &str)], body: F) -> Result {
    const CHILD: &str = "CUDAKIT_TEST_CHILD";

    if env::var_os(CHILD).is_some() {
        thread::spawn(|| {
            thread::sleep(Duration::from_secs(20));
            eprintln!("the test hangs");
            process::abort();
        });
        return body();
    }
    let (_crate, test) = any::type_name::<F>().split_once("::").unwrap();
    let test = test.trim_end_matches("::{{closure}}");
    let mut again = Command::new(env::current_exe()?);
    again.args(["--ignored", "--nocapture", "--exact", test]);
    again.envs(variables.iter().copied());
    let output = again.env(CHILD, "1").output()?;
    let said = String::from_utf8([output.stdout, output.stderr].concat())?;
    assert!(
        output.status.success() && said.contains(" 1 passed;"),
        "{said}"
    );
    Ok(())
}

/// Enqueues `callback`, and lets it run once `blocker` has had time to start waiting for it.
fn collide<R: Send + 'static>(
    gpu: &Gpu,
    callback: impl FnOnce() -> R + Send + 'static,
    blocker: impl FnOnce(),
) -> Result<R> {
    let (go, wait) = mpsc::channel();
    let callback = gpu.callback(move || {
        wait.recv().unwrap();
        thread::sleep(Duration::from_millis(200));
        callback()
    })?;
    go.send(())?;
    blocker();
    Ok(callback.join()?.unwrap())
}

fn wait_until_freed(gpu: &Gpu) {
    while gpu.telemetry().live_bytes() != 0 {
        thread::sleep(Duration::from_millis(1));
    }
}

/// A module that may have a kernel running.
fn used(gpu: &Gpu) -> Result<Probes> {
    let probes = Probes::load(gpu)?;
    unsafe { probes.add(gpu, Launch::linear(1), Null, 0, 0) }?;
    Ok(probes)
}

#[test]
#[ignore = "needs a GPU"]
fn a_callback_drops_a_tensor_while_another_thread_loads_or_unpins() -> Result {
    isolated(|| {
        let gpu = gpu();
        let [x, y] = [(); 2].map(|()| DeviceTensor::<u8>::zeros(&gpu, [1 << 20]).unwrap());
        collide(&gpu, || drop(x), || drop(Probes::load(&gpu).unwrap()))?;
        let buffer = PinnedBuffer::register(&gpu, &mut vec![0_u8; 1 << 20])?;
        collide(&gpu, || drop(y), || drop(buffer))?;
        wait_until_freed(&gpu);
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_callback_drops_the_last_holder_of_each_kind_of_object() -> Result {
    isolated(|| {
        let gpu = gpu();
        gpu.pools().set_pinned_retention(0);
        let (side, probes) = (another_stream(&gpu), used(&gpu)?);
        let mut x = DeviceTensor::<i32>::zeros(&gpu, [128])?;
        let graph =
            gpu.capture(|it| Ok(unsafe { probes.add(it, Launch::linear(1), &mut x, 1, 1) }?))?;
        graph.launch(&side)?;
        let transfer = x.upload_async(&gpu, PinnedBuffer::register(&gpu, &mut vec![0; 128])?)?;
        let (libraries, a) = (
            Libraries::new(&gpu, Profile::Blas),
            DeviceTensor::zeros(&gpu, [1])?,
        );
        libraries.sgemm(
            &gpu,
            &Sgemm::new(1, 1, 1),
            &a,
            &a,
            &mut DeviceTensor::zeros(&gpu, [1])?,
        )?;
        let mut growable = GrowableTensor::<u8>::with_capacity(&gpu, 1 << 20)?;
        growable.grow_to(1)?;
        let memory = (
            PinnedBuffer::<u8>::zeros(&gpu, 1)?,
            ManagedTensor::<u8>::zeros(&gpu, [1])?,
            Texture::linear(&gpu, x.view())?,
            growable,
        );
        let objects = (side, probes, graph, transfer, libraries, memory, a, x);
        collide(&gpu, || drop(objects), || drop(Probes::load(&gpu).unwrap()))?;
        wait_until_freed(&gpu);
        Ok(gpu.synchronize()?)
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_callback_drops_tensors_whose_first_stream_has_no_other_holder() -> Result {
    isolated(|| {
        let gpu = gpu();
        let probes = used(&gpu)?;
        let mut managed = ManagedTensor::<u8>::zeros(&another_stream(&gpu), [16])?;
        managed.view_mut().zero(&gpu)?;
        let mut empty = DeviceTensor::<i32>::zeros(&another_stream(&gpu), [0])?;
        unsafe { probes.add(&gpu, Launch::linear(1), &mut empty, 0, 0) }?;
        let load = || drop(Probes::load(&gpu).unwrap());
        collide(&gpu, || drop((managed, empty)), load)?;
        Ok(gpu.synchronize()?)
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_callback_launches_a_kernel_only_if_the_stack_need_not_grow() -> Result {
    isolated(|| {
        let gpu = gpu();
        let (side, probes) = (another_stream(&gpu), used(&gpu)?);
        let launch = move || unsafe { probes.fill_stack(&side, Launch::new(1, 1), Null, 4) };
        let refusal = gpu.callback(launch.clone())?.join()?.unwrap().unwrap_err();
        assert!(refusal.to_string().contains("host callback"), "{refusal}");
        launch()?;
        Ok(gpu.callback(launch.clone())?.join()?.unwrap()?)
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_callback_that_captures_while_another_thread_drops_a_module_is_refused() -> Result {
    isolated(|| {
        let gpu = gpu();
        let (probes, inner) = (used(&gpu)?, gpu.clone());
        let capture = move || inner.capture(|_| Ok(())).map(drop);
        let refusal = collide(&gpu, capture, || drop(probes))?.unwrap_err();
        assert!(refusal.to_string().contains("host callback"), "{refusal}");
        gpu.capture(|_| Ok(()))?;
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_callback_works_beside_a_download_and_is_refused_beside_a_full_queue() -> Result {
    isolated(|| {
        let gpu = gpu();
        let (side, probes) = (another_stream(&gpu), used(&gpu)?);
        let x = DeviceTensor::<u8>::zeros(&gpu, [4 << 20])?;
        let work = move || -> std::result::Result<_, Error> {
            let mut y = DeviceTensor::from_slice(&side, [1], &[7])?;
            assert_eq!(y.to_vec(&side)?, [7]);
            side.capture(|it| y.zero(it))?.launch(&side)?;
            y.to_vec(&side)
        };
        assert_eq!(
            collide(&gpu, work.clone(), || drop(x.to_vec(&gpu).unwrap()))??,
            [0]
        );

        let launch = |_| unsafe { probes.add(&gpu, Launch::linear(1), Null, 0, 0) }.unwrap();
        let refusal = collide(&gpu, work, || (0..5000).for_each(launch))?.unwrap_err();
        assert!(refusal.to_string().contains("host callback"), "{refusal}");
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_callback_that_would_wait_for_itself_gets_an_error() -> Result {
    isolated(|| {
        let gpu = gpu();
        let (x, inner) = (DeviceTensor::<u8>::zeros(&gpu, [1])?, gpu.clone());
        let callback = gpu.callback(move || {
            [
                Probes::load(&inner).unwrap_err().to_string(),
                inner.pools().trim().unwrap_err().to_string(),
                x.to_vec(&inner).unwrap_err().to_string(),
            ]
        })?;
        for refusal in callback.join()?.unwrap() {
            assert!(refusal.contains("refused in a host callback"), "{refusal}");
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn tensors_that_are_dropped_beside_endless_captures_are_freed() -> Result {
    isolated(|| {
        let (gpu, is_over) = (gpu(), AtomicBool::new(false));
        // A context's first stream waits for the context, which would ruin a capture.
        let _first = another_stream(&gpu);
        let linger = || thread::sleep(Duration::from_millis(2));
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    while !is_over.load(SeqCst) {
                        gpu.capture(|_| {
                            linger();
                            Ok(())
                        })
                        .unwrap();
                    }
                });
            }
            for _ in 0..300 {
                let mut x = DeviceTensor::<u8>::zeros(&gpu, [64 << 20]).unwrap();
                let graph = gpu.capture(|it| x.zero(it)).unwrap();
                for _ in 0..2 {
                    let request = another_stream(&gpu);
                    (0..10).for_each(|_| graph.launch(&request).unwrap());
                }
            }
            is_over.store(true, SeqCst);
        });
        let telemetry = gpu.telemetry();
        assert!(
            telemetry.live_bytes() == 0 && telemetry.peak_bytes() <= 1 << 30,
            "{telemetry:?}"
        );
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_tensor_that_is_dropped_beside_slow_overlapping_captures_is_freed() -> Result {
    isolated(|| {
        let (gpu, is_over) = (gpu(), AtomicBool::new(false));
        let mut x = DeviceTensor::<u8>::zeros(&gpu, [64 << 20])?;
        let graph = gpu.capture(|it| x.zero(it))?;
        for _ in 0..2 {
            let request = another_stream(&gpu);
            (0..10).try_for_each(|_| graph.launch(&request))?;
        }
        let linger = |_: &_| {
            thread::sleep(Duration::from_millis(800));
            Ok(())
        };
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    while !is_over.load(SeqCst) {
                        gpu.capture(linger).unwrap();
                    }
                });
                thread::sleep(Duration::from_millis(400));
            }
            drop((x, graph));
            wait_until_freed(&gpu);
            is_over.store(true, SeqCst);
        });
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
#[cfg(target_os = "linux")]
fn tensors_are_allocated_where_there_are_too_few_addresses_for_a_pool() -> Result {
    isolated(|| {
        let gpu = gpu();
        let sizes = std::fs::read_to_string("/proc/self/statm")?;
        let pages: u64 = sizes.split(' ').next().unwrap().parse()?;
        let limit = format!("--as={}", pages * 4096 + (4 << 30));
        let pid = format!("--pid={}", process::id());
        assert!(
            Command::new("prlimit")
                .args([limit, pid])
                .status()?
                .success()
        );
        assert_eq!(
            DeviceTensor::from_slice(&gpu, [1], &[7])?.to_vec(&gpu)?,
            [7]
        );
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn the_launch_after_an_out_of_bounds_write_blames_earlier_work() -> Result {
    isolated(|| {
        let gpu = gpu();
        let probes = Probes::load(&gpu)?;
        unsafe { probes.add(&gpu, Launch::linear(1), Null, 1, 1) }?;
        let wait = gpu.synchronize().unwrap_err();
        let next = unsafe { probes.add_row(&gpu, Launch::linear(1), Null, 0) }.unwrap_err();
        for error in [Error::from(wait), next.into()] {
            assert!(
                error.to_string().starts_with("work on the GPU failed"),
                "{error}"
            );
            assert!(
                format!("{error:?}").contains("CUDA_LAUNCH_BLOCKING=1"),
                "{error:?}"
            );
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn cudarcs_own_capture_records_a_tensor_and_explains_its_failure_with_a_tracked_slice() -> Result {
    isolated(|| {
        let gpu = gpu();
        let (side, probes) = (another_stream(&gpu), used(&gpu)?);
        let (stream, one) = (side.stream(), Launch::linear(1));
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;

        let mut x = DeviceTensor::zeros(&gpu, [1])?;
        x.zero(&side)?;
        stream.begin_capture(mode)?;
        unsafe { probes.add(&side, one, &mut x, 1, 5) }?;
        let graph = stream.end_capture(flags)?.unwrap();
        graph.launch()?;
        assert_eq!(x.to_vec(&gpu)?, [5]);

        let mut slice = stream.alloc_zeros::<i32>(1)?;
        stream.begin_capture(mode)?;
        let error = unsafe { probes.add(&side, one, &mut slice, 1, 5) }.unwrap_err();
        assert!(error.to_string().contains("Gpu::capture"), "{error}");
        assert!(stream.end_capture(flags).is_err());
        Ok(side.synchronize()?)
    })
}
