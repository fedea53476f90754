//! The host's time for one launch of `axpy` on cudarc slices, beside the driver's own call.

use std::{
    cell::RefCell,
    ffi::c_void,
    ptr,
    time::{Duration, Instant},
};

use cudakit::{
    Gpu, KernelArea, Launch,
    cudarc::{
        driver::{DevicePtr, LaunchConfig, PushKernelArg, result::ctx, sys},
        nvrtc::Ptx,
    },
};
use cudakit_gpu_tests::{
    gpu, medians,
    plain::{Area, Math},
};

const N: i32 = 256;
/// Short enough that the driver's queue never fills, which would time the device instead.
const BATCH: u32 = 200;
const ROUNDS: usize = 1000;

fn main() {
    let gpu = gpu();
    println!("{}", gpu.attributes());
    compare("the default stream", &gpu);
    let created = gpu.context().new_stream().unwrap();
    compare("a created stream", &Gpu::from_stream(created).unwrap());
}

fn compare(title: &str, gpu: &Gpu) {
    let stream = gpu.stream();
    let math = Math::load(gpu).unwrap();
    let kernel = math.kernel("axpy").unwrap();
    let cubin = Area::Math.embedded().cubins()[0].bytes().unwrap();
    let theirs = gpu.context().load_module(Ptx::from_binary(cubin.into()));
    let theirs = theirs.unwrap().load_function("axpy").unwrap();

    let x = stream.clone_htod(&[1.0_f32; N as usize]).unwrap();
    let y = stream.alloc_zeros::<f32>(N as usize).unwrap();
    let addresses = [x.device_ptr(stream).0, y.device_ptr(stream).0];
    let y = RefCell::new(y);
    let (function, a) = (kernel.cu_function(), 1.0_f32);

    let raw = || {
        let mut params: [*const c_void; 4] = [
            ptr::from_ref(&a).cast(),
            ptr::from_ref(&addresses[0]).cast(),
            ptr::from_ref(&addresses[1]).cast(),
            ptr::from_ref(&N).cast(),
        ];
        let (params, stream, extra) = (params.as_mut_ptr(), stream.cu_stream(), ptr::null_mut());
        // SAFETY: these are the kernel's parameters, and both buffers have `N` elements.
        unsafe {
            sys::cuLaunchKernel(
                function,
                1,
                1,
                1,
                256,
                1,
                1,
                0,
                stream,
                params.cast(),
                extra,
            )
        }
        .result()
        .unwrap();
    };
    let bound = || {
        assert!(ctx::get_current().unwrap().is_some());
        raw();
    };
    let typed = || {
        // SAFETY: both buffers have `N` elements.
        unsafe { math.axpy_unchecked(gpu, Launch::linear(N), a, &x, &mut *y.borrow_mut(), N) }
            .unwrap();
    };
    let by_name = || {
        // SAFETY: both buffers have `N` elements.
        unsafe { kernel.launch(gpu, Launch::linear(N), (a, &x, &mut *y.borrow_mut(), N)) }.unwrap();
    };
    let builder = || {
        let config = LaunchConfig {
            grid_dim: (1, 1, 1),
            block_dim: (256, 1, 1),
            shared_mem_bytes: 0,
        };
        let (y, mut builder) = (&mut *y.borrow_mut(), stream.launch_builder(&theirs));
        // SAFETY: these are the kernel's parameters, and both buffers have `N` elements.
        unsafe { builder.arg(&a).arg(&x).arg(y).arg(&N).launch(config) }.unwrap();
    };

    let times = medians(
        ROUNDS,
        [
            &mut || batch(gpu, raw),
            &mut || batch(gpu, bound),
            &mut || batch(gpu, typed),
            &mut || batch(gpu, by_name),
            &mut || batch(gpu, builder),
            &mut || batch(gpu, raw),
        ],
    );
    let names = [
        "cuLaunchKernel",
        "with cuCtxGetCurrent",
        "typed launcher",
        "kernel by name",
        "cudarc's builder",
        "cuLaunchKernel again",
    ];
    println!("on {title}:");
    for (name, time) in names.into_iter().zip(times) {
        let each = time.as_secs_f64() * 1e6 / f64::from(BATCH);
        let ratio = time.div_duration_f64(times[0]);
        println!("  {name:<22}{each:>7.3} us{ratio:>8.3}x");
    }

    // Each launch added one, so a contender that skipped its work would show here.
    let launches = (ROUNDS + ROUNDS.div_ceil(10)) * names.len() * BATCH as usize;
    assert_eq!(stream.clone_dtoh(&*y.borrow()).unwrap()[0], launches as f32);
}

fn batch(gpu: &Gpu, launch: impl Fn()) -> Duration {
    gpu.synchronize().unwrap();
    let start = Instant::now();
    for _ in 0..BATCH {
        launch();
    }
    start.elapsed()
}
