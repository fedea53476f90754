//! Host code on a stand-in driver, which plays several devices, old drivers and failures.

use std::{ptr, sync::Barrier, thread};

use cudakit::{ArtifactLoadError, Error, Gpu, Jit, Policy};
use cudakit_stand_in::{Driver, Kernel, Machine, Object, start_watchdog};
use host_code_tests::{
    cases,
    kernels::{Area, HOST_CODE, Sharing, ffi},
    kernels_again,
};

use crate::{Created, current_context};

const NO_KERNEL_IMAGE: i32 = 209;

/// Tells the stand-in of the kernels and variables in `kernels/` and `sanitized/`.
pub fn declare(driver: &Driver) {
    start_watchdog();
    let mut state = driver.state();
    for (name, params) in [("bump", vec![8, 4]), ("tiled", vec![]), ("advance", vec![])] {
        let kernel = Kernel {
            params,
            registers: 16,
            ..Kernel::default()
        };
        state.kernels.insert(name.to_owned(), kernel);
    }
    state
        .variables
        .extend(["step", "total", "calls"].map(|it| (it.to_owned(), 4)));
}

fn bump() -> i32 {
    unsafe { ffi::launch_bump(ptr::null_mut(), 7, ptr::null_mut()) }
}

/// Each load, as `area device artifact` without the hash, or with the error in its place.
fn loads() -> Vec<String> {
    let describe = |load: &cudakit::HostLoad| {
        let outcome = load
            .outcome()
            .map(|it| format!("{} {}", it.kind(), it.target()));
        let outcome = outcome.unwrap_or_else(Error::to_string);
        format!("{} {} {outcome}", load.area(), load.ordinal())
    };
    HOST_CODE.loads().iter().map(describe).collect()
}

/// How many images the driver was given.
fn loaded(driver: &Driver) -> usize {
    driver.state().images.len()
}

fn holders(driver: &Driver) -> Vec<usize> {
    let state = driver.state();
    let holders = state.objects.values().filter_map(|it| match it {
        Object::Context { holders, .. } => Some(*holders),
        _ => None,
    });
    holders.collect()
}

#[test]
fn nothing_calls_the_driver_before_the_first_use_and_a_later_launch_loads_nothing() {
    Machine::new().run(|driver| {
        assert_eq!(driver.state().calls, [""; 0]);
        declare(driver);
        assert_eq!(bump(), 0);
        assert_eq!(
            driver.calls_of(bump),
            (0, vec!["cuCtxGetId", "cuLaunchKernel"])
        );
        let launch = &driver.state().launches()[1];
        assert_eq!((launch.grid, launch.block), ([2, 1, 1], [32, 1, 1]));
        assert_eq!(launch.args[1], 7_i32.to_ne_bytes());
        assert_eq!(loads(), ["plain 0 cubin sm_90"]);
    });
}

#[test]
fn each_device_gets_its_own_artifact_and_each_thread_its_own_device() {
    Machine::new().devices([90, 80]).run(|driver| {
        declare(driver);
        assert_eq!(
            unsafe { (ffi::set_device(1), ffi::get_device(), bump()) },
            (0, 1, 0)
        );
        let other = thread::spawn(|| (unsafe { ffi::get_device() }, bump()));
        assert_eq!(other.join().unwrap(), (0, 0));
        assert_eq!(unsafe { (ffi::set_device(2), ffi::get_device()) }, (101, 1));
        assert_eq!(unsafe { (ffi::set_device(0), bump()) }, (0, 0));
        assert_eq!(loads(), ["plain 1 cubin sm_80", "plain 0 cubin sm_90"]);
        assert_eq!((loaded(driver), holders(driver)), (2, vec![1, 1]));
    });
}

#[test]
fn a_created_context_is_only_borrowed_and_gets_a_module_of_its_own() {
    Machine::new().run(|driver| {
        declare(driver);
        for round in 1..=2 {
            let created = Created::new();
            assert_eq!((bump(), bump(), current_context()), (0, 0, created.0));
            assert_eq!((loaded(driver), holders(driver)), (round, vec![0]));
        }
        assert_eq!(holders(driver), []);
    });
}

#[test]
fn a_primary_context_outlasts_the_applications_hold_on_it() {
    Machine::new().run(|driver| {
        declare(driver);
        let gpu = Gpu::open(0).unwrap();
        assert_eq!(bump(), 0);
        drop(gpu);
        assert_eq!((bump(), loaded(driver), holders(driver)), (0, 1, vec![1]));
    });
}

#[test]
fn eight_threads_load_an_area_once() {
    Machine::new().run(|driver| {
        declare(driver);
        let start = Barrier::new(8);
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    start.wait();
                    (0..50).for_each(|_| assert_eq!(bump(), 0));
                });
            }
        });
        let state = driver.state();
        assert_eq!((state.images.len(), state.launches().len()), (1, 400));
    });
}

#[test]
fn a_failed_load_has_its_reason_and_is_tried_again_under_the_next_policy() {
    Machine::new().devices([120]).run(|driver| {
        declare(driver);
        HOST_CODE
            .set_policy(Policy::new().jit(Jit::Forbid))
            .unwrap();
        assert_eq!((bump(), bump()), (NO_KERNEL_IMAGE, NO_KERNEL_IMAGE));
        let [load] = &HOST_CODE.loads()[..] else {
            panic!("{HOST_CODE:?}")
        };
        assert!(matches!(
            load.outcome(),
            Err(Error::Load(ArtifactLoadError::NoArtifact { .. }))
        ));
        assert!(
            load.to_string()
                .starts_with("GPU 0: cannot load the area `plain`")
        );

        HOST_CODE.set_policy(Policy::new()).unwrap();
        driver.state().jit_log = "line 3: no such instruction".to_owned();
        driver.state().fail("cuModuleLoadDataEx", 218);
        assert_eq!(bump(), 218);
        assert!(
            loads()[0].ends_with("line 3: no such instruction"),
            "{HOST_CODE:?}"
        );
        assert_eq!(bump(), 0);
        assert_eq!(loads(), ["plain 0 ptx sm_90"]);
    });
}

#[test]
fn the_policy_cannot_change_once_an_area_is_loaded() {
    Machine::new().run(|driver| {
        declare(driver);
        assert_eq!(bump(), 0);
        HOST_CODE.set_policy(Policy::new()).unwrap();
        let error = HOST_CODE.set_policy(Policy::new().jit(Jit::Force));
        assert!(
            error
                .unwrap_err()
                .to_string()
                .contains("`plain` is already loaded")
        );
        let _other = Created::new();
        assert_eq!(bump(), 0);
        assert_eq!(loads(), ["plain 0 cubin sm_90"; 2]);
    });
}

#[test]
fn code_that_reads_the_list_of_architectures_gets_the_tier_it_assumes_or_none() {
    Machine::new().devices([90, 89]).run(|driver| {
        declare(driver);
        HOST_CODE
            .set_policy(Policy::new().max_tier("compute_80".parse().unwrap()))
            .unwrap();
        assert_eq!(
            (unsafe { ffi::launch_tiled() }, bump()),
            (NO_KERNEL_IMAGE, 0)
        );
        let reason = &loads()[0];
        assert!(
            reason.contains("capability 9.0 assumes compute_90, but"),
            "{reason}"
        );
        let shared = HOST_CODE.module(&Gpu::open(0).unwrap(), Area::Listed);
        assert!(matches!(
            shared,
            Err(Error::Load(ArtifactLoadError::OtherTier { .. }))
        ));
        assert_eq!(unsafe { (ffi::set_device(1), ffi::launch_tiled()) }, (0, 0));
    });
}

#[test]
fn typed_launchers_and_host_code_share_one_module_whichever_comes_first() {
    Machine::new().devices([90, 80]).run(|driver| {
        declare(driver);
        let gpu = Gpu::open(0).unwrap();
        let sharing: Sharing = HOST_CODE.kernels(&gpu).unwrap();
        sharing.total().unwrap().write(&gpu, &12).unwrap();
        drop(sharing);
        let mut total = 0;
        assert_eq!((unsafe { ffi::get_total(&mut total) }, total), (0, 12));
        assert_eq!(unsafe { ffi::launch_advance() }, 0);

        assert_eq!(bump(), 0);
        HOST_CODE.module(&gpu, Area::Plain).unwrap();
        assert_eq!((bump(), loaded(driver)), (0, 2));

        // Another artifact has another managed variable, which the host could not reach.
        assert_eq!(
            unsafe { (ffi::set_device(1), ffi::launch_advance()) },
            (0, 801)
        );
    });
}

#[test]
fn an_area_without_host_code_or_of_another_build_has_no_shared_module() {
    Machine::new().run(|_| {
        let gpu = Gpu::open(0).unwrap();
        let of_other_build = HOST_CODE.module(&gpu, cases::Area::Timing);
        for refused in [HOST_CODE.module(&gpu, Area::DeviceOnly), of_other_build] {
            let error = refused.unwrap_err().to_string();
            assert!(error.contains("set `host-code = true`"), "{error}");
        }
    });
}

#[test]
fn a_build_that_is_included_twice_has_one_policy_and_one_module() {
    Machine::new().run(|driver| {
        declare(driver);
        kernels_again::HOST_CODE
            .set_policy(Policy::new().jit(Jit::Force))
            .unwrap();
        assert_eq!(bump(), 0);
        let gpu = Gpu::open(0).unwrap();
        let again: kernels_again::Plain = kernels_again::HOST_CODE.kernels(&gpu).unwrap();
        assert_eq!(
            again.cu_module(),
            HOST_CODE.module(&gpu, Area::Plain).unwrap().cu_module()
        );
        assert_eq!(loads(), ["plain 0 ptx sm_90"]);
    });
}

#[test]
fn a_driver_before_cuda_12_is_insufficient() {
    Machine::new()
        .without("cuCtxGetId")
        .run(|_| assert_eq!((bump(), bump()), (35, 35)));
}

#[test]
fn a_function_that_the_driver_lacks_asks_for_a_newer_one() {
    Machine::new().without("cuLaunchKernel").run(|driver| {
        declare(driver);
        assert_eq!(bump(), 36);
    });
}

#[test]
fn a_driver_that_will_not_start_gives_its_own_code() {
    Machine::new().failing_to_start(803).run(|_| {
        assert_eq!((bump(), unsafe { ffi::get_device() }), (803, -803));
    });
}

#[test]
fn a_char_has_the_targets_sign_in_rust_and_in_host_code() {
    let value = 200_u8 as std::ffi::c_char;
    assert_eq!(unsafe { ffi::widen(value) }, i32::from(value));
}
