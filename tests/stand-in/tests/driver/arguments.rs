//! What a kernel receives.

use cudakit::{
    Aliased, Arg, DeviceAddress, KernelErrorKind, Launch, Null,
    cudarc::driver::{CudaSlice, DevicePtr},
};
use cudakit_stand_in::{CountingAllocator, Driver, Machine, allocations};

use crate::{areas, assert_matches, assert_says};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn address(buffer: &CudaSlice<f32>) -> u64 {
    buffer.device_ptr(buffer.stream()).0
}

/// The two pointers of the last launch of `axpy`.
fn pointers(driver: &Driver) -> [u64; 2] {
    let args = driver.state().launches().pop().unwrap().args;
    [1, 2].map(|index| u64::from_ne_bytes(args[index][..].try_into().unwrap()))
}

#[test]
fn typed_tuple_and_listed_arguments_reach_the_kernel_alike() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let x = gpu.stream().alloc_zeros::<f32>(8).unwrap();
        let mut y = gpu.stream().alloc_zeros::<f32>(8).unwrap();
        let (axpy, launch) = (math.kernel("axpy").unwrap(), Launch::linear(8));

        unsafe { math.axpy(&gpu, launch, 2.0, &x, &mut y, -8) }.unwrap();
        unsafe { axpy.launch(&gpu, launch, (2.0_f32, &x, &mut y, -8)) }.unwrap();
        let list: Vec<Box<dyn Arg>> = vec![
            Box::new(2.0_f32),
            Box::new(&x),
            Box::new(&mut y),
            Box::new(-8),
        ];
        unsafe { axpy.launch(&gpu, launch, list) }.unwrap();

        let expected = [
            2.0_f32.to_ne_bytes().to_vec(),
            address(&x).to_ne_bytes().to_vec(),
            address(&y).to_ne_bytes().to_vec(),
            (-8_i32).to_ne_bytes().to_vec(),
        ];
        let launches = driver.state().launches();
        assert_eq!(launches.len(), 3);
        assert!(launches.iter().all(|launch| launch.args == expected));
    });
}

#[test]
fn views_nulls_aliases_and_addresses_pass_for_pointers() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let mut y = gpu.stream().alloc_zeros::<f32>(8).unwrap();
        let (at, launch) = (address(&y), Launch::linear(4));

        let (front, back) = y.split_at_mut(4);
        unsafe { math.axpy(&gpu, launch, 1.0, &front, back, 4) }.unwrap();
        assert_eq!(pointers(driver), [at, at + 16]);

        unsafe { math.axpy(&gpu, launch, 1.0, Null, Some(&mut y), 4) }.unwrap();
        assert_eq!(pointers(driver), [0, at]);

        let (none, raw) = (None::<&CudaSlice<f32>>, DeviceAddress::<f32>::new(64));
        unsafe { math.axpy(&gpu, launch, 1.0, none, raw, 4) }.unwrap();
        assert_eq!(pointers(driver), [0, 64]);

        let both = Aliased::new(&mut y);
        unsafe { math.axpy(&gpu, launch, 1.0, &both, &both, 4) }.unwrap();
        assert_eq!(pointers(driver), [at, at]);
    });
}

#[test]
fn arguments_that_do_not_fit_are_refused_before_the_driver_is_called() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let x = gpu.stream().alloc_zeros::<f32>(8).unwrap();
        let ints = gpu.stream().alloc_zeros::<i32>(8).unwrap();
        let (axpy, launch) = (math.kernel("axpy").unwrap(), Launch::linear(8));

        let few = unsafe { axpy.launch(&gpu, launch, (1.0_f32, &x, Null)) };
        assert_says(few.unwrap_err(), &["takes 4 arguments, and was given 3"]);

        let opaque = math.kernel("opaque").unwrap();
        let narrow = unsafe { opaque.launch(&gpu, launch, (Null, 8_u32)) };
        assert_says(narrow.unwrap_err(), &["must be `u64`", "`u32` (4 bytes)"]);

        let element = unsafe { axpy.launch(&gpu, launch, (1.0_f32, &ints, Null, 8)) };
        assert_says(
            element.unwrap_err(),
            &["buffer of `f32`", "buffer of `i32`"],
        );

        let shared = unsafe { axpy.launch(&gpu, launch, (1.0_f32, &x, &x, 8)) };
        assert_matches!(
            shared.unwrap_err().kind(),
            KernelErrorKind::ArgumentType { index: 2, .. }
        );
        assert_eq!(driver.state().count("cuLaunchKernel"), 0);
    });
}

#[test]
fn a_parameter_with_no_rust_type_is_checked_by_size() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let launch = Launch::linear(1);
        unsafe { math.opaque(&gpu, launch, [1_u32, 2], 0) }.unwrap();
        unsafe { math.opaque(&gpu, launch, Null, 0) }.unwrap();
        let error = unsafe { math.opaque(&gpu, launch, 1_u32, 0) }.unwrap_err();
        assert_says(error, &["must be 8 bytes"]);
        assert_eq!(driver.state().launches().len(), 2);
    });
}

#[test]
fn a_typed_launch_allocates_nothing_and_makes_two_calls() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let x = gpu.stream().alloc_zeros::<f32>(8).unwrap();
        let mut y = gpu.stream().alloc_zeros::<f32>(8).unwrap();
        let mut launch = || {
            let before = allocations();
            unsafe { math.axpy(&gpu, Launch::linear(8), 2.0, &x, &mut y, 8) }.unwrap();
            allocations() - before
        };
        launch();
        let (allocated, calls) = driver.calls_of(launch);
        assert_eq!(allocated, 0);
        assert_eq!(calls, ["cuCtxGetCurrent", "cuLaunchKernel"]);
    });
}
