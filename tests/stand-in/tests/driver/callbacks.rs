//! Host callbacks that drop or call cudakit's objects while another thread waits for them.

use std::{
    ptr,
    sync::{Arc, mpsc::channel},
    thread,
};

use cudakit::{
    DeviceTensor, Error, Gpu, Launch, Null, Options, PinnedBuffer, Runtime, control::SharedEvent,
};
use cudakit_stand_in::{Driver, Machine, eventually, start_watchdog};

use crate::{
    another_stream,
    areas::{self, Area, Math},
    assert_says,
};

/// Enqueues `callback`, and lets it run once `blocker` is waiting for it inside the driver.
fn collide<R: Send + 'static>(
    driver: &Driver,
    gpu: &Gpu,
    callback: impl FnOnce() -> R + Send + 'static,
    blocker: impl FnOnce() + Send,
) -> R {
    let (go, wait) = channel();
    let before = driver.state().waits_for_callbacks;
    let callback = gpu.callback(move || wait.recv().map(|()| callback()));
    thread::scope(|scope| {
        scope.spawn(blocker);
        eventually(|| driver.state().waits_for_callbacks > before);
        go.send(()).unwrap();
    });
    callback.unwrap().join().unwrap().unwrap().unwrap()
}

fn used(gpu: &Gpu) -> Math {
    let math = Math::load(gpu).unwrap();
    unsafe { math.axpy(gpu, Launch::linear(1), 1.0, Null, Null, 0) }.unwrap();
    math
}

fn registered(gpu: &Gpu) -> PinnedBuffer<u8> {
    PinnedBuffer::register(gpu, &mut vec![7]).unwrap()
}

#[test]
fn a_callback_drops_a_tensor_while_another_thread_loads_or_unpins() {
    Machine::new().run(|driver| {
        start_watchdog();
        let (gpu, _math) = areas::open(driver);
        let [x, y] = [(); 2].map(|()| DeviceTensor::<u8>::zeros(&gpu, [1]).unwrap());
        collide(driver, &gpu, || drop(x), || drop(Math::load(&gpu).unwrap()));
        let buffer = registered(&gpu);
        collide(driver, &gpu, || drop(y), || drop(buffer));
        eventually(|| gpu.telemetry().live_bytes() == 0);
    });
}

#[test]
fn a_callback_drops_the_last_holder_of_each_kind_of_object() {
    Machine::new().run(|driver| {
        start_watchdog();
        areas::declare(driver);
        let gpu = Gpu::open(0).unwrap();
        let mut x = DeviceTensor::<u8>::zeros(&gpu, [1]).unwrap();
        let before = driver.state().objects.len();
        gpu.pools().set_pinned_retention(0);

        let (math, side) = (used(&gpu), another_stream(&gpu));
        let graph = gpu.capture(|it| Ok(unsafe { math.paired(it, Launch::new(2, 1)) }?));
        let graph = graph.unwrap();
        graph.launch(&side).unwrap();
        let transfer = x.upload_async(&gpu, registered(&gpu)).unwrap();
        let pinned = PinnedBuffer::<u8>::zeros(&gpu, 1).unwrap();
        let (dropped, unpinned) = (registered(&gpu), registered(&gpu));
        let callback = move || {
            drop((math, side, graph, transfer, pinned, dropped));
            unpinned.into_vec()
        };
        let load = || drop(Math::load(&gpu).unwrap());
        assert_eq!(collide(driver, &gpu, callback, load), [7]);
        eventually(|| driver.state().objects.len() == before);
    });
}

#[test]
fn a_callback_that_captures_while_another_thread_drops_a_module_is_refused() {
    Machine::new().run(|driver| {
        start_watchdog();
        let (gpu, _math) = areas::open(driver);
        let (math, inner) = (used(&gpu), gpu.clone());
        let capture = move || inner.capture(|_| Ok(())).map(drop);
        let refusal = collide(driver, &gpu, capture, || drop(math));
        assert_says(refusal.unwrap_err(), &["host callback", "another thread"]);
        assert_eq!(driver.state().modules(), 1);
        gpu.capture(|_| Ok(())).unwrap();
    });
}

#[test]
fn a_callback_that_needs_the_area_another_thread_is_loading_is_refused() {
    Machine::new().run(|driver| {
        start_watchdog();
        areas::declare(driver);
        let gpu = Gpu::open(0).unwrap();
        let runtime = Arc::new(Runtime::<Area>::new(gpu.clone(), Options::new()));
        let inner = runtime.clone();
        let callback = move || inner.kernels::<Math>().map(drop);
        let load = || drop(runtime.kernels::<Math>().unwrap());
        let refusal = collide(driver, &gpu, callback, load);
        assert_says(refusal.unwrap_err(), &["host callback"]);
    });
}

#[test]
fn a_callback_works_on_another_stream_while_a_download_waits_for_it() {
    Machine::new().run(|driver| {
        start_watchdog();
        let (gpu, math) = areas::open(driver);
        let (x, side) = (
            DeviceTensor::<u8>::zeros(&gpu, [1]).unwrap(),
            another_stream(&gpu),
        );
        let work = move || -> Result<(), Error> {
            let mut y = DeviceTensor::zeros(&side, [1])?;
            unsafe { math.axpy(&side, Launch::linear(1), 1.0, Null, &mut y, 1) }?;
            side.capture(|it| y.zero(it))?.launch(&side)
        };
        collide(driver, &gpu, work, || drop(x.to_vec(&gpu).unwrap())).unwrap();
        assert_eq!(driver.state().launches().len(), 1);
    });
}

#[test]
fn a_callback_that_would_wait_for_itself_gets_an_error() {
    Machine::new().run(|driver| {
        start_watchdog();
        let (gpu, _math) = areas::open(driver);
        let (x, inner) = (DeviceTensor::<u8>::zeros(&gpu, [1]).unwrap(), gpu.clone());
        let callback = gpu.callback(move || {
            [
                Math::load(&inner).unwrap_err().to_string(),
                inner.pools().trim().unwrap_err().to_string(),
                x.to_vec(&inner).unwrap_err().to_string(),
            ]
        });
        for refusal in callback.unwrap().join().unwrap().unwrap() {
            assert_says(refusal, &["refused in a host callback"]);
        }
    });
}

#[test]
fn a_callback_drops_a_tensor_or_an_event_that_holds_a_stream_or_a_context_alone() {
    Machine::new().devices([90, 90]).run(|driver| {
        start_watchdog();
        areas::declare(driver);
        let gpu = Gpu::open(0).unwrap();
        let math = used(&gpu);
        let real = DeviceTensor::<u8>::zeros(&gpu, [4]).unwrap();
        let before = driver.state().objects.len();
        let foreign =
            unsafe { DeviceTensor::from_raw(&another_stream(&gpu), real.address(), [4], ()) };
        let mut foreign = foreign.unwrap();
        foreign.zero(&gpu).unwrap();
        let mut empty = DeviceTensor::zeros(&another_stream(&gpu), [0]).unwrap();
        unsafe { math.axpy(&gpu, Launch::linear(1), 1.0, Null, &mut empty, 0) }.unwrap();
        let event = unsafe { SharedEvent::from_raw(&Gpu::open(1).unwrap(), ptr::dangling_mut()) };
        let load = || drop(Math::load(&gpu).unwrap());
        collide(driver, &gpu, || drop((foreign, empty, event)), load);
        eventually(|| driver.state().objects.len() == before);
    });
}

#[test]
fn a_stream_whose_last_tensor_a_callback_moves_away_is_destroyed_after_the_callback() {
    Machine::new().run(|driver| {
        start_watchdog();
        let gpu = Gpu::open(0).unwrap();
        let mut x = DeviceTensor::<u8>::zeros(&gpu, [1]).unwrap();
        x.zero(&another_stream(&gpu)).unwrap();
        let (side, (done, is_done), (go, wait)) = (another_stream(&gpu), channel(), channel());
        let callback = gpu.callback(move || {
            wait.recv().unwrap();
            done.send(x.zero(&side)).unwrap();
            wait.recv().unwrap();
            (x, side)
        });
        let destroyed = || driver.state().count("cuStreamDestroy_v2");
        go.send(()).unwrap();
        is_done.recv().unwrap().unwrap();
        assert_eq!(destroyed(), 0);
        go.send(()).unwrap();
        let _kept = callback.unwrap().join().unwrap().unwrap();
        eventually(|| destroyed() == 1);
    });
}

#[test]
fn a_callback_drops_a_pinned_buffer_while_another_thread_looks_for_an_idle_one() {
    Machine::new().run(|driver| {
        start_watchdog();
        let (gpu, _math) = areas::open(driver);
        let mut x = DeviceTensor::<u8>::zeros(&gpu, [4096]).unwrap();
        let buffer = PinnedBuffer::<u8>::zeros(&gpu, 1 << 20).unwrap();
        let ranges = [(0, &[1; 8][..]), (100, &[1; 8][..])];
        let mut write = || x.write_ranges(&gpu, &ranges).unwrap();
        write();
        driver.state().delayed_by_callbacks = vec!["cuEventQuery"];
        collide(driver, &gpu, || drop(buffer), write);
        assert!(gpu.pools().pinned_idle() > 1 << 20);
    });
}

#[test]
fn a_callback_does_not_wait_for_a_graph_whose_launch_is_waiting_for_it() {
    Machine::new().run(|driver| {
        start_watchdog();
        let gpu = Gpu::open(0).unwrap();
        let graph = Arc::new(gpu.capture(|_| Ok(())).unwrap());
        let (inner, side) = (Arc::clone(&graph), another_stream(&gpu));
        driver.state().delayed_by_callbacks = vec!["cuGraphLaunch"];
        let callback = move || (inner.cu_graph_exec().addr(), inner.launch(&side));
        let (handle, launch) = collide(driver, &gpu, callback, || graph.launch(&gpu).unwrap());
        assert_eq!(handle, graph.cu_graph_exec().addr());
        assert_says(launch.unwrap_err(), &["refused in a host callback"]);
    });
}

#[test]
fn a_callback_launches_a_kernel_only_if_the_stack_need_not_grow() {
    Machine::new().run(|driver| {
        start_watchdog();
        let (gpu, math) = areas::open(driver);
        driver.state().kernels.get_mut("axpy").unwrap().local = 8192;
        let side = another_stream(&gpu);
        let launch = move || unsafe { math.axpy(&side, Launch::linear(1), 1.0, Null, Null, 0) };
        let in_callback = || gpu.callback(launch.clone()).unwrap().join().unwrap();
        // The first launch resolves the kernel, and the second takes the fast path.
        for _ in 0..2 {
            let refusal = in_callback().unwrap().unwrap_err();
            assert_says(refusal, &["refused in a host callback"]);
        }
        let (launched, calls) = driver.calls_of(&launch);
        assert!(launched.is_ok() && !calls.contains(&"cuCtxGetLimit"));
        in_callback().unwrap().unwrap();
        assert_eq!(driver.state().launches().len(), 2);
    });
}
