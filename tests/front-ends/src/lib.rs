//! Rust kernels, ready PTX and a command's PTX on a real GPU of compute capability 9.0.

#![cfg(test)]

use std::{array, env, process::Command};

use cudakit::{
    Gpu, Launch,
    cudarc::driver::{CudaSlice, DeviceRepr, ValidAsZeroBits},
};
use kernels::{
    Device, Made, Ready,
    device::{Nested, Pair},
};

mod kernels {
    cudakit::include_kernels!();
}

include!("../device/src/functions.rs");

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn open() -> Result<(Gpu, Device)> {
    let gpu = Gpu::open(0).map_err(|error| format!("this needs a GPU: {error}"))?;
    let device = Device::load(&gpu)?;
    Ok((gpu, device))
}

/// What `launch` leaves in a buffer of `len` zeros.
fn output<T: DeviceRepr + ValidAsZeroBits>(
    gpu: &Gpu,
    len: usize,
    launch: impl FnOnce(&mut CudaSlice<T>) -> std::result::Result<(), cudakit::KernelError>,
) -> Result<Vec<T>> {
    let mut out = gpu.stream().alloc_zeros(len)?;
    launch(&mut out)?;
    Ok(gpu.stream().clone_dtoh(&out)?)
}

fn one() -> Launch {
    Launch::new(1, 1)
}

#[test]
#[ignore = "needs a GPU"]
fn each_front_end_runs_the_tier_of_the_device() -> Result {
    let (gpu, device) = open()?;
    // SAFETY: one thread writes the slice.
    let found = output(&gpu, 3, |out| unsafe { device.tier(&gpu, one(), out) })?;
    assert_eq!(found, [true; 3]);

    let (ready, made, two) = (Ready::load(&gpu)?, Made::load(&gpu)?, Launch::new(1, 2));
    // SAFETY: `out` has an element for each of the two threads.
    let found = output::<u32>(&gpu, 2, |out| unsafe {
        ready.fill(&gpu, two, out, 1000_u32)
    })?;
    assert_eq!(found, [1090; 2]);
    // SAFETY: the same.
    let found = output::<u32>(&gpu, 2, |out| unsafe {
        made.fill(&gpu, two, out, 2000_u32)
    })?;
    assert_eq!(found, [2090; 2]);
    // SAFETY: an integer for the pointer is refused before the launch.
    assert!(unsafe { ready.fill(&gpu, two, 0_u32, 0_u32) }.is_err());
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_thread_knows_its_place_on_three_axes() -> Result {
    let (gpu, device) = open()?;
    let launch = Launch::new([2, 3, 4], [5, 6, 7]);
    let mut out = gpu.stream().alloc_zeros::<[usize; 3]>(5 * 10 * 18 * 28)?;
    // SAFETY: each thread writes a run of its own.
    unsafe { device.place(&gpu, launch, &mut out) }?;
    let found = gpu.stream().clone_dtoh(&out)?;
    assert_eq!(
        found[5 * ((23 * 18 + 14) * 10 + 9)..][..5],
        [[9, 14, 23], [4, 2, 2], [1, 2, 3], [5, 6, 7], [2, 3, 4]]
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn every_kind_of_value_arrives() -> Result {
    let (gpu, device) = open()?;
    let pair = |flag, first| Pair {
        flag,
        values: [first, -6],
    };
    let nested = Nested {
        r#type: 4,
        wide: 5e12,
        pair: pair(false, 0),
    };
    let pairs = gpu
        .stream()
        .clone_htod(&[pair(true, 3), pair(false, 100), pair(true, 5)])?;
    let (raw, array) = (gpu.stream().clone_htod(&[9_u8])?, [0_u16, 0, 7]);
    // SAFETY: `raw` has a byte and `out` nine values, for the one thread.
    let found = output::<i64>(&gpu, 9, |out| unsafe {
        device.values(
            &gpu,
            one(),
            -1,
            true,
            3 << 100,
            nested,
            array,
            &pairs,
            &raw,
            out,
        )
    })?;
    assert_eq!(found, [-2, 1, 3, 4, 5_000_000_000_000, -6, 7, 8, 9]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_slice_has_the_length_of_its_view() -> Result {
    let (gpu, device) = open()?;
    let bytes = gpu.stream().clone_htod(b"abcabd")?;
    for (a, b, expected) in [
        (0..2, 3..5, [2, 1, 0]),
        (0..3, 3..6, [3, 0, -1]),
        (0..0, 0..1, [0, 0, -1]),
    ] {
        let (a, b) = (bytes.slice(a), bytes.slice(b));
        // SAFETY: one thread writes the slice.
        let found = output::<i64>(&gpu, 3, |out| unsafe {
            device.compare(&gpu, one(), &a, &b, out)
        })?;
        assert_eq!(found, expected);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn lanes_exchange_numbers_of_any_width() -> Result {
    let (gpu, device) = open()?;
    // SAFETY: the two warps are whole, and each thread writes a run of its own.
    let found = output::<u64>(&gpu, 64 * 6, |out| unsafe {
        device.lanes(&gpu, Launch::new(1, 64), out)
    })?;
    for (lane, found) in (0..32).cycle().zip(found.chunks(6)) {
        let (up, down) = (
            if lane < 2 { lane } else { lane - 2 },
            if lane > 28 { lane } else { lane + 3 },
        );
        let of = |lane: u64| lane << 32 | lane;
        assert_eq!(found, [of(5), of(up), of(down), lane ^ 1, 496, 0b1111]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn each_shared_array_is_one_and_apart_from_the_others() -> Result {
    let (gpu, device) = open()?;
    let launch = Launch::new(1, 64).shared_memory(8 * 70);
    // SAFETY: the block has the 64 threads that the kernel's arrays are for.
    let found = output(&gpu, 64 * 4, |out| unsafe {
        device.mirror(&gpu, launch, out)
    })?;
    for (across, found) in (0..64_u32).rev().zip(found.chunks(4)) {
        let other = if across.is_multiple_of(3) { 100 } else { 200 };
        assert_eq!(found, [across, other, across * 2, 70]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn shared_memory_holds_values_of_any_alignment() -> Result {
    let (gpu, device) = open()?;
    let stream = gpu.stream();
    let pairs = [-1, 2].map(|it| Pair {
        flag: it > 0,
        values: [0, it],
    });
    let nested = pairs.map(|pair| Nested {
        r#type: 0,
        wide: pair.values[1].into(),
        pair,
    });
    let mut bytes = stream.clone_htod(&[[1, 2, 3], [4, 5, 6]])?;
    let (mut pairs, mut nested) = (stream.clone_htod(&pairs)?, stream.clone_htod(&nested)?);
    // SAFETY: the block has the two threads that swap.
    unsafe { device.swap(&gpu, Launch::new(1, 2), &mut bytes, &mut pairs, &mut nested) }?;
    assert_eq!(stream.clone_dtoh(&bytes)?, [[4, 5, 6], [1, 2, 3]]);
    let (pairs, nested) = (stream.clone_dtoh(&pairs)?, stream.clone_dtoh(&nested)?);
    let found = [0, 1].map(|at| (pairs[at].values[1], nested[at].wide, nested[at].pair.flag));
    assert_eq!(found, [(2, 2.0, true), (-1, -1.0, false)]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn atomics_lose_no_update() -> Result {
    let (gpu, device) = open()?;
    let mut ints = gpu.stream().alloc_zeros(4)?;
    let mut longs = gpu.stream().clone_htod(&[0, 0, u64::MAX])?;
    let launch = Launch::new(64, 128);
    // SAFETY: the threads share their buffers through atomics alone.
    let floats = output(&gpu, 1, |out| unsafe {
        device.count(&gpu, launch, &mut ints, &mut longs, out)
    })?;
    assert_eq!(gpu.stream().clone_dtoh(&ints)?, [-8191, 128, 7, 1]);
    assert_eq!(
        gpu.stream().clone_dtoh(&longs)?,
        [u64::MAX, 8192, u64::MAX << 32]
    );
    assert_eq!(floats, [4096.0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn libdevice_agrees_with_std() -> Result {
    let (gpu, device) = open()?;
    let (x, erf) = (0.5_f64, 0.520_499_877_813_046_5);
    let own = [1.0 / x.sqrt(), erf, 1.0 - erf, std::f64::consts::PI.sqrt()];
    let expected = [&own[..], &functions!(x)].concat();
    let mut singles = gpu.stream().alloc_zeros::<f32>(expected.len())?;
    // SAFETY: one thread writes the slices.
    let doubles = output(&gpu, expected.len(), |out| unsafe {
        device.floats(&gpu, one(), 0.5, x, &mut singles, out)
    })?;
    let singles = gpu.stream().clone_dtoh(&singles)?;
    for (at, expected) in expected.into_iter().enumerate() {
        let found = [f64::from(singles[at]), doubles[at]];
        let errors: [_; 2] = array::from_fn(|it| (found[it] / expected - 1.0).abs());
        assert!(
            errors[0] < 1e-6 && errors[1] < 1e-14,
            "{at}: {found:?} for {expected}"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn an_index_out_of_bounds_fails_the_launch() -> Result {
    // A trap spoils its process's context, so the test runs again in a process of its own.
    if env::var_os("TRAP").is_none() {
        let mut again = Command::new(env::current_exe()?);
        again
            .args(["--ignored", "an_index_out_of_bounds"])
            .env("TRAP", "1");
        let output = again.output()?;
        let said = String::from_utf8(output.stdout)?;
        assert!(said.contains("1 passed"), "{said}");
        return Ok(());
    }
    let (gpu, device) = open()?;
    let mut out = gpu.stream().alloc_zeros(3)?;
    // SAFETY: the kernel checks the index, and traps.
    unsafe { device.tier(&gpu, one(), out.slice_mut(..2)) }?;
    assert!(gpu.stream().synchronize().is_err());
    Ok(())
}
