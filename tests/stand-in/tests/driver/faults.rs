//! A failure at each driver call in turn.

use std::sync::Arc;

use cudakit::{
    CallCache, DeviceTensor, Error, Gpu, Launch, Options, PinnedBuffer, Runtime,
    cudarc::driver::{CudaContext, CudaStream},
};
use cudakit_stand_in::{Driver, Machine};

use crate::{
    areas::{self, Area, Math},
    transfers::pattern,
};

/// Out of memory, which has ways of its own, and any other failure.
const CODES: &[u32] = &[2, 999];

/// Runs `work` on two streams, with its first call failing, then its second, until none is left.
/// Each time, it must leave just the objects that it found. The stand-in notes a double free, and a
/// free of what may be in use.
fn sweep(driver: &Driver, codes: &[u32], work: impl Fn(&Gpu, &Gpu) -> Result<(), Error>) {
    areas::declare(driver);
    let context = CudaContext::new(0).unwrap();
    let streams = [(); 2].map(|()| context.new_stream().unwrap());
    let objects = || Vec::from_iter(driver.state().objects.keys().copied());
    let before = objects();
    let open = |it: &Arc<CudaStream>| Gpu::from_stream(Arc::clone(it)).unwrap();
    for (call, code) in (0..).flat_map(|call| codes.iter().map(move |&code| (call, code))) {
        let [first, second] = streams.each_ref().map(open);
        driver.state().fail_after(call, code);
        let result = work(&first, &second);
        let live = first.telemetry().live_bytes();
        drop((first, second));
        let is_spared = driver.state().disarm();

        let misuses = driver.state().misuses.clone();
        assert_eq!(
            (objects(), live, misuses),
            (before.clone(), 0, vec![]),
            "call {call}"
        );
        if is_spared {
            assert!(call > 10);
            return result.unwrap();
        }
    }
}

fn tensors_and_graphs(first: &Gpu, second: &Gpu) -> Result<(), Error> {
    let runtime = Runtime::<Area>::new(first.clone(), Options::new().module_budget(0));
    let math: Math = runtime.kernels()?;
    let x = DeviceTensor::from_slice(first, [2], &[1.0, 2.0])?;
    let mut y = DeviceTensor::zeros(second, [2])?;
    unsafe { math.axpy(&**first.stream(), Launch::linear(2), 1.0, &x, &mut y, 2) }?;
    let mut graph = first.capture(|recorder| {
        Ok(unsafe { math.axpy(recorder, Launch::linear(2), 1.0, &x, &mut y, 2) }?)
    })?;
    graph.launch(second)?;
    graph.update(|recorder| y.copy_from(recorder, &x))?;
    drop((math, x));
    runtime.preload(&[Area::Attention])?;
    graph.launch(first)?;
    assert_eq!(y.to_vec(second)?, [1.0, 2.0]);
    graph.launch(first)
}

#[test]
fn no_failure_among_tensors_graphs_and_modules_leaks_or_frees_twice() {
    Machine::new().run(|driver| sweep(driver, CODES, tensors_and_graphs));
}

#[test]
fn no_failure_without_pools_leaks_or_frees_twice() {
    Machine::new().devices([52]).run(|driver| {
        sweep(driver, CODES, |first, second| {
            let mut x = DeviceTensor::from_slice(first, [1], &[1])?;
            x.zero(second)?;
            DeviceTensor::zeros(first, [1])?.copy_from(first, &x)
        });
    });
}

#[test]
fn no_failure_among_transfers_leaks_frees_twice_or_gives_wrong_data() {
    Machine::new().run(|driver| {
        sweep(driver, CODES, |first, second| {
            let mut x = DeviceTensor::zeros(first, [8])?;
            let upload = x.upload_async(second, PinnedBuffer::from_slice(first, &[9; 8])?)?;
            x.write_ranges(first, &[(0, &[0]), (2, &[2]), (4, &[4]), (6, &[6])])?;
            x.write_ranges(first, &[(1, &[1]), (7, &[7])])?;
            let registered = PinnedBuffer::register(first, &mut vec![0; 8])?;
            let found = x.download_async(second, registered)?.wait()?;
            assert_eq!(found.to_vec(), [0, 1, 2, 9, 4, 9, 6, 7]);
            let (mut a, mut b) = ([0], [0]);
            x.read_ranges(first, &mut [(2, &mut a), (7, &mut b)])?;
            assert_eq!([a, b], [[2], [7]]);
            x.download_pinned(first, &mut upload.wait()?)
        });
    });
}

#[test]
fn no_failure_in_a_staged_copy_leaks_frees_twice_or_gives_wrong_data() {
    Machine::new().run(|driver| {
        let data = pattern(16 << 20);
        sweep(driver, &[999], |first, _| {
            let x = DeviceTensor::from_slice(first, [data.len()], &data)?;
            x.to_vec(first).map(|found| assert!(found == data))
        });
    });
}

#[test]
fn no_failure_of_one_packing_thread_leaks_or_goes_unreported() {
    Machine::new().run(|driver| {
        let (data, half) = (pattern(4 << 20), 2 << 20);
        sweep(driver, &[999], |first, _| {
            let mut x = DeviceTensor::zeros(first, [data.len()])?;
            x.write_ranges(first, &[(half, &data[half..]), (0, &data[..half])])?;
            x.to_vec(first).map(|found| assert!(found == data))
        });
    });
}

#[test]
fn no_failure_in_a_host_call_leaks_frees_twice_or_gives_wrong_data() {
    Machine::new().run(|driver| {
        sweep(driver, CODES, |gpu, _| {
            let (axpy, cache) = (Math::load(gpu)?.kernel("axpy")?, CallCache::new(gpu, 1));
            for a in [1.0_f32, 2.0, 3.0] {
                let (x, mut y) = ([a], [a]);
                let call = axpy.call(Launch::linear(1)).value(a).input(&x);
                match call.in_out(&mut y).value(1) {
                    call if a == 1.0 => unsafe { call.run(gpu) }?,
                    call => unsafe { call.replay(&cache) }?,
                }
                assert_eq!(y, x);
            }
            Ok(())
        });
    });
}
