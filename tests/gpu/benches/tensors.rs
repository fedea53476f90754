//! The host's time for a launch on tensors, a graph's replay and a cached lookup.

use std::{
    cell::RefCell,
    ffi::c_void,
    hint::black_box,
    ptr,
    time::{Duration, Instant},
};

use cudakit::{
    CallCache, DeviceTensor, Gpu, Launch, Options, Runtime,
    cudarc::driver::sys::{self, CUfunction},
};
use cudakit_gpu_tests::{
    another_stream, gpu, medians,
    plain::{Area, Math, Reduce},
};

const N: i32 = 256;
const ROUNDS: usize = 600;

fn main() {
    let runtime = Runtime::<Area>::new(another_stream(&gpu()), Options::new());
    let (gpu, math) = (runtime.gpu(), runtime.kernels::<Math>().unwrap());
    println!("{}, on a created stream", gpu.attributes());
    launches(gpu, &math);
    sums(gpu, &runtime.kernels().unwrap());
    replays(gpu, &math, 1, 50);
    replays(gpu, &math, 50, 10);
    host_calls(gpu, &math);

    let lookup = || drop(black_box(runtime.kernels::<Math>().unwrap()));
    let [time] = medians(ROUNDS, [&mut || batch(gpu, 1000, lookup)]);
    println!("a cached area's lookup: {time:?}");
}

fn tensor(gpu: &Gpu, value: f32) -> DeviceTensor<f32> {
    DeviceTensor::from_slice(gpu, [N as usize], &[value; N as usize]).unwrap()
}

fn launches(gpu: &Gpu, math: &Math) {
    /// Short enough that the driver's queue never fills, which would time the device instead.
    const BATCH: u32 = 200;

    let (x, y) = (tensor(gpu, 1.0), tensor(gpu, 0.0));
    let (addresses, y) = ([x.address().get(), y.address().get()], RefCell::new(y));
    let kernel = math.kernel("axpy").unwrap();
    let function: CUfunction = kernel.cu_function();
    let (a, stream) = (1.0_f32, gpu.stream().cu_stream());
    let raw = || {
        let mut params: [*const c_void; 4] = [
            ptr::from_ref(&a).cast(),
            ptr::from_ref(&addresses[0]).cast(),
            ptr::from_ref(&addresses[1]).cast(),
            ptr::from_ref(&N).cast(),
        ];
        let (all, none) = (params.as_mut_ptr().cast(), ptr::null_mut());
        // SAFETY: these are the kernel's parameters, and both buffers have `N` elements.
        let code =
            unsafe { sys::cuLaunchKernel(function, 1, 1, 1, 256, 1, 1, 0, stream, all, none) };
        code.result().unwrap();
    };
    let unchecked = || {
        let (launch, y) = (Launch::linear(black_box(N)), &mut *y.borrow_mut());
        // SAFETY: both buffers have `N` elements.
        unsafe { math.axpy_unchecked(gpu, launch, a, &x, y, N) }.unwrap();
    };
    let safe = || {
        math.axpy(gpu, a, &x, &mut *y.borrow_mut(), black_box(N))
            .unwrap()
    };
    compare("an unchecked launch of axpy", gpu, BATCH, raw, unchecked);
    compare("a safe launch of axpy", gpu, BATCH, raw, safe);
    let by_name = || {
        kernel
            .launch_checked(gpu, (a, &x, &mut *y.borrow_mut(), N))
            .unwrap()
    };
    compare("the same by name", gpu, BATCH, raw, by_name);
    assert_eq!(y.borrow().to_vec(gpu).unwrap()[0], 3.0 * runs(BATCH));
}

/// A contract with functions in it has no fast path.
fn sums(gpu: &Gpu, reduce: &Reduce) {
    let (x, total, n) = (tensor(gpu, 0.0), tensor(gpu, 0.0), N as usize);
    let (addresses, total) = (
        [x.address().get(), total.address().get()],
        RefCell::new(total),
    );
    let (function, stream) = (
        reduce.kernel("sum").unwrap().cu_function(),
        gpu.stream().cu_stream(),
    );
    let raw = || {
        let mut params: [*const c_void; 3] = [
            ptr::from_ref(&addresses[0]).cast(),
            ptr::from_ref(&n).cast(),
            ptr::from_ref(&addresses[1]).cast(),
        ];
        let (all, none) = (params.as_mut_ptr().cast(), ptr::null_mut());
        // SAFETY: these are the kernel's parameters, and this is the shape of its contract.
        let code =
            unsafe { sys::cuLaunchKernel(function, 1, 1, 1, 256, 1, 1, 0, stream, all, none) };
        code.result().unwrap();
    };
    let safe = || {
        reduce
            .sum(gpu, &x, black_box(n), &mut *total.borrow_mut())
            .unwrap()
    };
    compare("a safe launch of sum", gpu, 200, raw, safe);
}

/// A graph of `kernels` launches, each of which writes a tensor of its own.
fn replays(gpu: &Gpu, math: &Math, kernels: usize, batch: u32) {
    let x = tensor(gpu, 1.0);
    let mut ys = Vec::from_iter((0..kernels).map(|_| tensor(gpu, 0.0)));
    let graph = gpu.capture(|recorder| {
        for y in &mut ys {
            math.axpy(recorder, 1.0, &x, y, N)?;
        }
        Ok(())
    });
    let graph = graph.unwrap();
    let (executable, stream) = (graph.cu_graph_exec(), gpu.stream().cu_stream());
    let raw = || {
        // SAFETY: the graph is alive, and all its work is on one stream.
        let code = unsafe { sys::cuGraphLaunch(executable, stream) };
        code.result().unwrap();
    };
    let title = format!("a replay of {kernels} kernels on {} tensors", kernels + 1);
    compare(&title, gpu, batch, raw, || graph.launch(gpu).unwrap());
    assert_eq!(ys[0].to_vec(gpu).unwrap()[0], runs(batch));
}

fn host_calls(gpu: &Gpu, math: &Math) {
    let (axpy, cache) = (math.kernel("axpy").unwrap(), CallCache::new(gpu, 1));
    let call = |replay: bool| {
        let (x, mut y) = ([1.0_f32; N as usize], [1.0_f32; N as usize]);
        let call = axpy.call(Launch::linear(N)).value(2.0_f32).input(&x);
        let call = call.in_out(&mut y).value(N);
        // SAFETY: both buffers have `N` elements.
        unsafe {
            if replay {
                call.replay(&cache)
            } else {
                call.run(gpu)
            }
        }
        .unwrap();
        assert_eq!(y[0], 3.0);
    };
    let [run, replay] = medians(
        ROUNDS,
        [&mut || batch(gpu, 5, || call(false)), &mut || {
            batch(gpu, 5, || call(true))
        }],
    );
    println!("a host call of axpy: run {run:?}, replayed {replay:?}");
}

/// The baseline runs twice, to show the noise.
fn compare(title: &str, gpu: &Gpu, count: u32, raw: impl Fn(), ours: impl Fn()) {
    let [raw, ours, again] = medians(
        ROUNDS,
        [
            &mut || batch(gpu, count, &raw),
            &mut || batch(gpu, count, &ours),
            &mut || batch(gpu, count, &raw),
        ],
    );
    let [ratio, noise] = [ours, again].map(|it| it.div_duration_f64(raw));
    println!("{title}: driver {raw:?}, cudakit {ours:?} ({ratio:.3}x); driver again {noise:.3}x");
}

/// How often [`compare`] runs its contenders, so that one which skipped its work would show.
fn runs(batch: u32) -> f32 {
    ((ROUNDS + ROUNDS.div_ceil(10)) * 3 * batch as usize) as f32
}

/// The time of each of `count` calls, from an idle stream.
fn batch(gpu: &Gpu, count: u32, call: impl Fn()) -> Duration {
    gpu.synchronize().unwrap();
    let start = Instant::now();
    for _ in 0..count {
        call();
    }
    start.elapsed() / count
}
