//! Finding the driver and starting it.

use std::fs;

use cudakit::{ComputeCapability, CudaVersion, DriverError, Gpu, Launch};
use cudakit_core::probe;
use cudakit_stand_in::{DRIVER_FILES, Machine, isolated};

use crate::{areas, assert_matches, assert_says};

/// The error of opening the first device, which must not pass for a machine without a GPU.
#[track_caller]
fn broken_install() -> DriverError {
    let error = Gpu::open(0).unwrap_err();
    assert!(!error.is_no_gpu(), "{error}");
    error
}

#[test]
fn a_driver_with_only_its_versioned_name_is_found() {
    Machine::new().files(&DRIVER_FILES[..1]).run(|_| {
        assert_eq!(probe::devices().unwrap()[0].name, "Stand-in 90");
        Gpu::open(0).unwrap();
    });
}

#[test]
fn a_driver_with_no_device_means_no_gpu() {
    Machine::new().devices([]).run(|_| {
        let error = Gpu::open(0).unwrap_err();
        assert!(error.is_no_gpu());
        assert_says(error, &["CUDA_VISIBLE_DEVICES"]);
    });
}

#[test]
fn a_device_past_the_last_is_refused_with_the_count() {
    Machine::new().devices([75, 89]).run(|_| {
        assert_eq!(Gpu::count(), Ok(2));
        for ordinal in [2, 1 << 32, usize::MAX] {
            assert_matches!(
                Gpu::open(ordinal),
                Err(DriverError::NoSuchDevice { count: 2, .. })
            );
        }
    });
}

#[test]
fn the_toolkits_stub_library_is_named() {
    Machine::new().failing_to_start(34).run(|_| {
        assert_eq!(broken_install(), DriverError::StubLibrary);
        assert_says(broken_install(), &["stubs"]);
    });
}

#[test]
fn a_driver_updated_without_a_reboot_is_named() {
    Machine::new().failing_to_start(803).run(|_| {
        assert_eq!(broken_install(), DriverError::VersionMismatch);
        assert_says(broken_install(), &["reboot"]);
    });
}

#[test]
fn a_containers_compatibility_library_is_named() {
    Machine::new().failing_to_start(804).run(|_| {
        assert_eq!(broken_install(), DriverError::CompatUnsupported);
        assert_says(broken_install(), &["cuda/compat"]);
    });
}

#[test]
fn a_code_that_no_header_knows_is_only_a_number() {
    Machine::new().failing_to_start(31337).run(|_| {
        assert_says(broken_install(), &["cuInit failed with CUDA error 31337"]);
    });
}

#[test]
fn an_empty_file_in_the_drivers_place_is_a_broken_install() {
    isolated(
        |folder| fs::write(folder.join(DRIVER_FILES[0]), "").unwrap(),
        || assert_matches!(broken_install(), DriverError::Unloadable { .. }),
    );
}

#[test]
fn a_missing_symbol_that_cudarc_would_panic_on_is_an_error() {
    Machine::new().without("cuDevicePrimaryCtxRetain").run(|_| {
        assert_matches!(
            broken_install(),
            DriverError::MissingSymbol {
                symbol: "cuDevicePrimaryCtxRetain",
                ..
            }
        );
    });
}

#[test]
fn an_old_driver_fails_only_the_launches_that_need_what_it_lacks() {
    let machine = Machine::new().driver(11040).without("cuLaunchKernelEx");
    machine.run(|driver| {
        let loaded = areas::open(driver);
        let launch = Launch::linear(1);
        areas::try_launch(driver, &loaded, "hungry", launch.cooperative()).unwrap();
        let error = areas::try_launch(driver, &loaded, "hungry", launch.programmatic_dependent());
        assert_says(error.unwrap_err(), &["`cuLaunchKernelEx`", "CUDA 11.8"]);
    });
}

#[test]
fn probing_reads_every_device_and_creates_no_context() {
    Machine::new()
        .driver(12080)
        .devices([75, 121])
        .run(|driver| {
            let devices = probe::devices().unwrap();
            let capabilities: Vec<_> = devices.iter().map(|it| it.capability).collect();
            let expected = [ComputeCapability::new(7, 5), ComputeCapability::new(12, 1)];
            assert_eq!(capabilities, expected);
            assert_eq!(devices[1].driver, CudaVersion::new(12, 8));
            assert_eq!(driver.state().count("cuDevicePrimaryCtxRetain"), 0);
        });
}
