//! Timing, and the tuner.

use std::time::Duration;

use cudakit::{DeviceTensor, Error, Gemm, Libraries, Profile, Tuner, types::Bf16};
use cudakit_gpu_tests::{gpu, kernels::Tunable};

use crate::Result;

#[test]
#[ignore = "needs a GPU"]
fn the_time_of_work_is_at_least_what_its_kernels_wait() -> Result {
    let gpu = gpu();
    let (tunable, mut x) = (Tunable::load(&gpu)?, DeviceTensor::zeros(&gpu, [1])?);
    let took = gpu.time(|queue| Ok(tunable.add_late(queue, &mut x, 1, 20_000)?))?;
    assert!(took >= Duration::from_millis(19), "{took:?}");
    assert_eq!(x.to_vec(&gpu)?, [1]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_fastest_right_candidate_runs_once_and_is_then_recorded() -> Result {
    let (gpu, folder) = (gpu(), tempfile::tempdir()?);
    let tunable = Tunable::load(&gpu)?;
    let candidates = || {
        // Microseconds. The last is outside the contract, and the first gives a wrong sum.
        let delays = [0, 20_000, 1, 10_000, 1_000_000];
        let tuner = Tuner::open(folder.path().join("tuning.toml"))?;
        tuner.candidates("add", &gpu, [tunable.artifact().hash()], delays)
    };
    let mut x = DeviceTensor::from_slice(&gpu, [1], &[40])?;
    let best = *candidates()?.run(&gpu, [1], |trial, &delay| {
        trial.preserve(&mut x)?;
        tunable.add_late(&gpu, &mut x, if delay == 0 { 3 } else { 2 }, delay)?;
        trial.check(|| Ok(x.to_vec(&gpu)? == [42]))
    })?;
    assert_eq!((best, x.to_vec(&gpu)?), (1, vec![42]));

    let reopened = candidates()?;
    let mut record = |key| {
        gpu.capture(|recorder| {
            let add = reopened.run(recorder, [key], |_, &delay| {
                Ok(tunable.add_late(recorder, &mut x, 2, delay)?)
            });
            add.map(drop)
        })
    };
    assert!(matches!(record(2), Err(Error::Invalid { .. })));
    record(1)?.launch(&gpu)?;
    assert_eq!(x.to_vec(&gpu)?, [44]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn every_algorithm_of_a_product_passes_the_check() -> Result {
    const ONE: Bf16 = Bf16::from_bits(0x3f80);

    let gpu = gpu();
    let libraries = Libraries::new(&gpu, Profile::Blas);
    let x = DeviceTensor::from_slice(&gpu, [64, 2048], &vec![ONE; 64 * 2048])?;
    let mut y = DeviceTensor::<f32>::zeros(&gpu, [64, 64])?;
    let product = Gemm::new(64, 64, 2048).transpose_b(true).beta(1.0);
    let algorithms = Tuner::new().candidates("x", &gpu, [], libraries.gemm_algorithms()?)?;
    let mut right = 0;
    algorithms.run(&gpu, [], |trial, &algorithm| {
        trial.preserve(&mut y)?;
        libraries.gemm(&gpu, &product.algorithm(algorithm), &x, &x, &mut y)?;
        trial.check(|| {
            right += usize::from(y.to_vec(&gpu)? == [2048.0; 64 * 64]);
            Ok(true)
        })
    })?;
    assert_eq!((right, y.to_vec(&gpu)?), (8, vec![2048.0; 64 * 64]));
    Ok(())
}
