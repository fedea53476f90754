//! The time to load an area, beside `cuModuleLoadData` on the same cubin. Unloading is not timed.

use std::{
    borrow::Cow,
    ffi::CString,
    time::{Duration, Instant},
};

use cudakit::{AreaPtx, Gpu, KernelArea, cudarc::driver::result::module, load_artifact};
use cudakit_gpu_tests::{gpu, medians, packed, plain};

const ROUNDS: usize = 300;

fn main() {
    let gpu = gpu();
    println!("{}", gpu.attributes());
    // The driver puts off part of a load until a kernel is first looked up.
    for (title, look_up) in [("load", false), ("load and first lookup", true)] {
        println!("{title}:");
        println!(
            "  area           bytes      the driver         uncompressed           compressed"
        );
        for (plain, packed) in plain::Area::ALL.iter().zip(packed::Area::ALL) {
            compare(&gpu, plain.embedded(), packed.embedded(), look_up);
        }
    }
}

fn compare(gpu: &Gpu, plain: &'static AreaPtx, packed: &'static AreaPtx, look_up: bool) {
    let Some(Cow::Borrowed(cubin)) = plain.cubins()[0].bytes() else {
        panic!("an uncompressed cubin is read where it lies");
    };
    // Each kernel here that is no template is `extern "C"`, so the driver knows it by the same name.
    let first = load_artifact(gpu, plain)
        .unwrap()
        .kernel_names()
        .find(|name| !name.contains('<'))
        .map(str::to_owned);
    let kernel = first.as_deref().filter(|_| look_up);
    let [raw, ours @ ..] = medians(
        ROUNDS,
        [
            &mut || time_raw(cubin, kernel),
            &mut || time_ours(gpu, plain, kernel),
            &mut || time_ours(gpu, packed, kernel),
        ],
    );
    let micros = |time: Duration| time.as_secs_f64() * 1e6;
    print!(
        "  {:<10}{:>10}{:>13.1} us",
        plain.name(),
        cubin.len(),
        micros(raw)
    );
    for time in ours {
        print!(
            "{:>11.1} us{:>6.2}x",
            micros(time),
            time.div_duration_f64(raw)
        );
    }
    println!();
}

fn time_raw(cubin: &[u8], kernel: Option<&str>) -> Duration {
    let kernel = kernel.map(|name| CString::new(name).unwrap());
    let start = Instant::now();
    // SAFETY: it is a whole cubin, and opening the GPU made its context current.
    let loaded = unsafe { module::load_data(cubin.as_ptr().cast()) }.unwrap();
    if let Some(name) = kernel {
        // SAFETY: the module is loaded.
        unsafe { module::get_function(loaded, name) }.unwrap();
    }
    let time = start.elapsed();
    // SAFETY: nothing uses the module.
    unsafe { module::unload(loaded) }.unwrap();
    time
}

fn time_ours(gpu: &Gpu, area: &'static AreaPtx, kernel: Option<&str>) -> Duration {
    let start = Instant::now();
    let module = load_artifact(gpu, area).unwrap();
    if let Some(name) = kernel {
        module.kernel(name).unwrap();
    }
    let time = start.elapsed();
    assert_eq!(module.artifact().hash(), area.cubins()[0].hash());
    time
}
