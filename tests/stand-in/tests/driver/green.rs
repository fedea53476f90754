//! When the streams of green contexts are destroyed.

use cudakit::{DeviceTensor, Gpu};
use cudakit_stand_in::Machine;

#[test]
fn a_green_stream_lives_while_anything_holds_it_and_ends_idle_before_its_context() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let mut parts = gpu.split(3, 2).unwrap().parts;
        let part = parts.pop().unwrap().gpu().unwrap();
        let mut x = DeviceTensor::<i32>::zeros(&part, [1]).unwrap();
        let slice = part.stream().alloc_zeros::<i32>(1).unwrap();
        let mut destroyed_with_a_part = || {
            let (_, mut calls) = driver.calls_of(|| drop(parts.pop()));
            calls.retain(|it| it.starts_with("cuStream") || it.starts_with("cuGreen"));
            calls
        };
        x.zero(&part).unwrap();
        drop((part, x));
        assert_eq!(destroyed_with_a_part(), ["cuGreenCtxDestroy"]);

        drop(slice);
        driver.state().fail("cuStreamSynchronize", 999);
        let (wait, green) = ("cuStreamSynchronize", "cuGreenCtxDestroy");
        assert_eq!(
            destroyed_with_a_part()[..4],
            [wait, wait, "cuStreamDestroy_v2", green]
        );
        assert!(driver.state().is_idle());
    });
}

#[test]
fn a_green_context_is_leaked_if_its_streams_work_cannot_be_waited_for() {
    const CAPTURE_UNSUPPORTED: u32 = 900;

    Machine::new().run(|driver| {
        let split = Gpu::open(0).unwrap().split(1, 10).unwrap();
        drop(split.parts[0].gpu().unwrap());
        (0..2).for_each(|_| {
            driver
                .state()
                .fail("cuStreamSynchronize", CAPTURE_UNSUPPORTED)
        });
        let ((), calls) = driver.calls_of(|| drop(split));
        assert!(calls.contains(&"cuStreamSynchronize"));
        assert!(!calls.iter().any(|it| it.contains("Destroy")), "{calls:?}");
    });
}
