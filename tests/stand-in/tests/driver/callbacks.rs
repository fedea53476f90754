//! Host callbacks that drop or call cudakit's objects while another thread waits for them.

use std::{sync::mpsc, thread};

use cudakit::{DeviceTensor, Error, Gpu, Launch, Null, Options, PinnedBuffer, Runtime};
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
    let (go, wait) = mpsc::channel();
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
        let runtime = std::sync::Arc::new(Runtime::<Area>::new(gpu.clone(), Options::new()));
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
