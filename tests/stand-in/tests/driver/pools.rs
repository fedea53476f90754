//! The pools of device memory and pinned memory.

use cudakit::{DeviceTensor, Error, Gpu, PinnedBuffer};
use cudakit_stand_in::{Driver, Machine, Object};

use crate::{another_stream, assert_matches, assert_says};

fn bytes(gpu: &Gpu, len: usize) -> Result<DeviceTensor<u8>, Error> {
    DeviceTensor::zeros(gpu, [len])
}

fn thresholds(driver: &Driver) -> Vec<u64> {
    let threshold = |it: &Object| match it {
        Object::Pool(pool) => Some(pool.threshold),
        _ => None,
    };
    driver
        .state()
        .objects
        .values()
        .flat_map(threshold)
        .collect()
}

#[test]
fn the_gpus_of_a_context_share_one_pool_that_is_not_the_default_one() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        drop((bytes(&gpu, 100), bytes(&Gpu::open(0).unwrap(), 50)));
        let _kept = bytes(&another_stream(&gpu), 120).unwrap();
        let seen = gpu.telemetry();
        assert_eq!((seen.device_pool_misses(), seen.device_pool_hits()), (2, 1));
        assert_eq!((seen.live_bytes(), seen.peak_bytes()), (120, 150));
        assert_eq!(
            (
                thresholds(driver).len(),
                driver.state().count("cuMemAllocAsync")
            ),
            (1, 0)
        );

        assert_eq!(gpu.pools().device_reserved().unwrap(), 150);
        gpu.pools().trim().unwrap();
        assert_eq!(gpu.pools().device_reserved().unwrap(), 120);
    });
}

#[test]
fn retention_limits_idle_bytes_however_many_are_live() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        gpu.pools().set_device_retention(1000).unwrap();
        let weights = bytes(&gpu, 50_000).unwrap();
        assert_matches!(thresholds(driver)[..], [50_500..=51_000]);
        drop(weights);
        assert_matches!(thresholds(driver)[..], [500..=1000]);
    });
}

#[test]
fn a_device_without_pools_allocates_plainly_and_waits_before_it_frees() {
    Machine::new().devices([52]).run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let mut x = bytes(&gpu, 3).unwrap();
        x.upload(&another_stream(&gpu), &[1, 2, 3]).unwrap();
        assert_eq!(x.to_vec(&gpu).unwrap(), [1, 2, 3]);
        drop(x);
        let counts = ["cuMemPoolCreate", "cuMemAlloc_v2", "cuMemFree_v2"];
        assert_eq!(counts.map(|it| driver.state().count(it)), [0, 1, 1]);
    });
}

#[test]
fn out_of_memory_trims_and_retries_once_and_then_gives_the_sizes() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let counts =
            || ["cuMemAllocFromPoolAsync", "cuMemPoolTrimTo"].map(|it| driver.state().count(it));
        driver.state().fail("cuMemAllocFromPoolAsync", 2);
        let _kept = bytes(&gpu, 1000).unwrap();
        assert_eq!(counts(), [2, 1]);

        let error = bytes(&gpu, 8 << 30).unwrap_err();
        assert_says(&error, &["8589934592 bytes", "8589933592 of"]);
        assert_matches!(error, Error::OutOfMemory { requested, .. } if requested == 8 << 30);
        assert_eq!(counts(), [4, 2]);
        assert_matches!(bytes(&gpu, 1 << 50), Err(Error::OutOfMemory { .. }));
        assert_eq!(counts(), [4, 2]);
    });
}

#[test]
fn pinned_blocks_are_reused_and_kept_within_the_limit() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let pinned = |len| PinnedBuffer::<u8>::zeros(&gpu, len).unwrap();
        gpu.pools().set_pinned_retention(20 << 10);
        drop(PinnedBuffer::from_slice(&gpu, &[1_u8; 8000]).unwrap());
        let (again, calls) = driver.calls_of(|| pinned(8100));
        assert_eq!(
            (again.to_vec(), calls),
            (vec![0; 8100], vec!["cuCtxGetCurrent"])
        );

        drop((again, pinned(8000), pinned(8000), pinned(1 << 20)));
        assert_eq!(gpu.pools().pinned_idle(), 16 << 10);
        let seen = gpu.telemetry();
        assert_eq!((seen.pinned_pool_hits(), seen.pinned_pool_misses()), (1, 4));
        gpu.pools().trim().unwrap();
        assert_eq!(driver.state().count("cuMemFreeHost"), 4);
    });
}

#[test]
fn pinning_that_fails_twice_is_a_typed_error() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        drop(PinnedBuffer::<u8>::zeros(&gpu, 1));
        (0..2).for_each(|_| driver.state().fail("cuMemHostAlloc", 2));
        let refused = PinnedBuffer::<u8>::zeros(&gpu, 9000);
        assert_matches!(
            refused,
            Err(Error::OutOfPinnedMemory {
                requested: 9000,
                ..
            })
        );
        assert_eq!(gpu.pools().pinned_idle(), 0);
    });
}

#[test]
fn plain_allocations_serve_where_there_are_too_few_addresses_for_a_pool() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        (0..2).for_each(|_| driver.state().fail("cuMemPoolCreate", 2));
        assert_eq!(bytes(&gpu, 3).unwrap().to_vec(&gpu).unwrap(), [0; 3]);
        let state = driver.state();
        assert_eq!(
            ["cuMemAlloc_v2", "cuMemFree_v2"].map(|it| state.count(it)),
            [1, 1]
        );
    });
}
