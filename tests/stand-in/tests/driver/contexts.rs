//! Threads, contexts and lifetimes. The stand-in fails a test that calls it in the wrong context.

use std::thread;

use cudakit::{Gpu, KernelErrorKind, Launch, Null, cudarc::driver::result::ctx};
use cudakit_stand_in::Machine;

use crate::areas::{self, Math};

fn axpy(gpu: &Gpu, math: &Math) -> Result<(), KernelErrorKind> {
    let launched = unsafe { math.axpy(gpu, Launch::linear(1), 1.0, Null, Null, 0) };
    launched.map_err(|error| error.kind().clone())
}

#[test]
fn load_launch_and_drop_work_on_threads_with_no_context() {
    Machine::new().run(|driver| {
        areas::declare(driver);
        let gpu = Gpu::open(0).unwrap();
        let math = thread::scope(|it| it.spawn(|| Math::load(&gpu).unwrap()).join().unwrap());
        thread::scope(|it| it.spawn(|| axpy(&gpu, &math).unwrap()).join().unwrap());
        thread::spawn(|| drop(math)).join().unwrap();
        assert_eq!(driver.state().launches().len(), 1);
        assert_eq!(driver.state().modules(), 0);
    });
}

#[test]
fn another_context_is_still_current_after_each_call() {
    Machine::new().devices([75, 89]).run(|driver| {
        areas::declare(driver);
        let other = Gpu::open(1).unwrap();
        let assert_undisturbed =
            || assert_eq!(ctx::get_current(), Ok(Some(other.context().cu_ctx())));
        let gpu = Gpu::open(0).unwrap();
        assert_undisturbed();
        let math = Math::load(&gpu).unwrap();
        assert_undisturbed();
        axpy(&gpu, &math).unwrap();
        assert_undisturbed();
        drop(math);
        assert_undisturbed();
        assert_eq!(driver.state().modules(), 0);
    });
}

#[test]
fn a_context_that_is_current_and_gone_is_put_back_without_its_handle() {
    Machine::new().devices([75, 89]).run(|_| {
        let (gone, gpu) = (Gpu::open(1).unwrap(), Gpu::open(0).unwrap());
        let handle = gone.context().cu_ctx();
        thread::spawn(|| drop(gone)).join().unwrap();
        gpu.synchronize().unwrap();
        let _again = Gpu::open(0).unwrap();
        assert_eq!(ctx::get_current(), Ok(Some(handle)));
    });
}

#[test]
fn a_stream_or_a_buffer_of_another_context_is_refused() {
    Machine::new().devices([75, 89]).run(|driver| {
        let (gpu, math) = areas::open(driver);
        let other = Gpu::open(1).unwrap();
        assert_eq!(axpy(&other, &math), Err(KernelErrorKind::ForeignStream));
        let x = other.stream().alloc_zeros::<f32>(1).unwrap();
        let error = unsafe { math.axpy(&gpu, Launch::linear(1), 1.0, &x, Null, 1) }.unwrap_err();
        assert_eq!(*error.kind(), KernelErrorKind::ForeignBuffer);
    });
}

#[test]
fn a_kernel_keeps_its_module_and_context_alive() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let kernel = math.kernel("hungry").unwrap();
        drop((gpu, math));
        assert_eq!(kernel.occupancy_block_size(0).unwrap(), 384);
        drop(kernel);
        assert!(driver.state().objects.is_empty());
    });
}

#[test]
fn a_failure_in_a_destructor_is_not_left_for_a_later_call() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        driver.state().fail("cuModuleUnload", 999);
        drop(math);
        assert!(!driver.state().disarm());
        gpu.stream().synchronize().unwrap();
        axpy(&gpu, &Math::load(&gpu).unwrap()).unwrap();
    });
}

#[test]
fn a_failure_at_each_call_in_turn_is_reported_and_leaks_no_module() {
    Machine::new().run(|driver| {
        let (gpu, _) = areas::open(driver);
        for calls in 0.. {
            driver.state().fail_after(calls, 2);
            let math = Math::load(&gpu);
            let succeeded = math.as_ref().is_ok_and(|math| {
                let launch = Launch::by_occupancy(1).shared_memory(60_000).cooperative();
                unsafe { math.axpy(&gpu, launch, 1.0, Null, Null, 0) }.is_ok()
                    && math.taps().and_then(|it| it.read(&gpu)).is_ok()
            });
            let was_spared = driver.state().disarm();
            assert_eq!(succeeded, was_spared, "after {calls} calls");
            drop(math);
            assert_eq!(driver.state().modules(), 0);
            if was_spared {
                break;
            }
        }
    });
}
