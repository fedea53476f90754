//! Which artifact the driver is given.

use cudakit::{
    __private::Image, Arch, AreaPtx, ArtifactLoadError, CudaVersion, DriverError, Gpu, Jit,
    ModuleRequest, Policy, PtxTier, load_artifact,
};
use cudakit_stand_in::{Driver, Machine};

use crate::{
    areas::{self, ATTENTION, MATH, Math},
    assert_matches, assert_says,
};

/// The image that each device is given for `area`.
fn images(driver: &Driver, area: &'static AreaPtx) -> Vec<String> {
    for ordinal in 0..Gpu::count().unwrap() {
        load_artifact(&Gpu::open(ordinal).unwrap(), area).unwrap();
        assert_eq!(driver.state().images.last().unwrap().1, ordinal);
    }
    let loaded = std::mem::take(&mut driver.state().images);
    loaded.into_iter().map(|(image, _)| image).collect()
}

/// An area of one PTX tier, stored as `frame`.
fn compressed(frame: &[u8], size: usize) -> &'static AreaPtx {
    const ARCH: Arch = Arch::new(8, 0);
    const TIERS: &[PtxTier] = &[PtxTier::new(ARCH)];
    let ptx = areas::ptx(ARCH, 1, Image::zstd(frame.to_vec().leak(), size));
    let area = unsafe { AreaPtx::new("packed", TIERS, &[], vec![ptx].leak(), &[], &[]) };
    Box::leak(Box::new(area))
}

#[test]
fn an_area_that_was_built_for_an_editor_says_so() {
    static OUTLINE: AreaPtx =
        unsafe { AreaPtx::new("math", &[], &[], &[], &[], &[]) }.without_device_code();
    Machine::new().run(|_| {
        let error = load_artifact(&Gpu::open(0).unwrap(), &OUTLINE).unwrap_err();
        assert!(matches!(error, ArtifactLoadError::NoDeviceCode { .. }));
        assert!(error.to_string().contains("CUDAKIT_ARCHS=none"), "{error}");
    });
}

#[test]
fn two_cards_in_one_machine_each_get_their_own_artifact() {
    Machine::new().devices([75, 89]).run(|driver| {
        assert_eq!(images(driver, &MATH), ["cubin 75", "cubin 89"]);
    });
}

#[test]
fn unusual_and_future_devices_are_served_by_rule() {
    let machine = Machine::new().devices([87, 103, 110, 121, 130]);
    machine.run(|driver| {
        let expected = ["ptx 80", "cubin 100f", "ptx 90", "ptx 90", "ptx 90"];
        assert_eq!(images(driver, &MATH), expected);
    });
}

#[test]
fn artifacts_newer_than_the_driver_are_passed_over() {
    Machine::new().driver(11040).run(|driver| {
        assert_eq!(images(driver, &MATH), ["ptx 80"]);
    });
}

#[test]
fn with_nothing_left_the_error_names_the_driver_needed() {
    Machine::new().driver(11040).run(|driver| {
        let error = load_artifact(&Gpu::open(0).unwrap(), &ATTENTION).unwrap_err();
        assert_says(&error, &["`attention`", "one for CUDA 11.8 or later"]);
        assert_matches!(error, ArtifactLoadError::NoArtifact { ref selection, .. }
            if selection.driver_needed() == Some(CudaVersion::new(11, 8)));
        assert!(driver.state().images.is_empty());
    });
}

#[test]
fn an_area_above_the_device_is_a_typed_error() {
    Machine::new().devices([75]).run(|_| {
        let error = load_artifact(&Gpu::open(0).unwrap(), &ATTENTION).unwrap_err();
        assert_says(&error, &["does not run on 7.5", "sm_75", "min-arch"]);
        assert_matches!(error, ArtifactLoadError::NoArtifact { .. });
    });
}

#[test]
fn the_loaded_target_is_the_artifacts_and_not_the_devices() {
    Machine::new().devices([120]).run(|_| {
        let module = load_artifact(&Gpu::open(0).unwrap(), &ATTENTION).unwrap();
        assert_eq!(module.artifact().target(), Arch::new(8, 9));
        assert_eq!(format!("{:.4}", module.artifact()), "ptx sm_89 sha256:0303");
    });
}

#[test]
fn a_request_has_its_identity_before_the_driver_sees_a_byte() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let policy = Policy::new().jit(Jit::Force);
        let (request, calls) =
            driver.calls_of(|| ModuleRequest::select(&MATH, gpu.attributes(), &policy).unwrap());
        assert_eq!(calls, [""; 0]);
        let module = load_artifact(&gpu, request.clone()).unwrap();
        assert_eq!(*module.artifact(), request.artifact());
        assert_eq!(driver.state().images[0].0, "ptx 90");
    });
}

#[test]
fn a_pinned_hash_loads_that_artifact_or_none() {
    Machine::new().devices([89]).run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let load = |hash| load_artifact(&gpu, ModuleRequest::pinned(&MATH, areas::hash(hash))?);
        assert_eq!(load(2).unwrap().artifact().hash(), areas::hash(2));
        assert_matches!(load(4), Err(ArtifactLoadError::Incompatible { .. }));
        assert_matches!(load(99), Err(ArtifactLoadError::UnknownHash { .. }));
        assert_eq!(driver.state().images, [("cubin 80".to_owned(), 0)]);
    });
}

#[test]
fn a_refusal_is_never_followed_by_another_artifact() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        driver.state().fail("cuModuleLoadData", 209);
        let error = load_artifact(&gpu, &MATH).unwrap_err();
        assert_says(&error, &["cubin sm_90", "CUDA_ERROR_NO_BINARY_FOR_GPU"]);
        assert_matches!(
            error,
            ArtifactLoadError::Refused {
                error: DriverError::Call { code: 209, .. },
                ..
            }
        );
        assert!(driver.state().images.is_empty());
    });
}

#[test]
fn the_compilers_log_is_in_the_error() {
    Machine::new().devices([130]).run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        driver.state().jit_log = format!("line 7; error: no such thing\n{}", "x".repeat(1 << 20));
        driver.state().fail("cuModuleLoadDataEx", 218);
        let error = load_artifact(&gpu, &MATH).unwrap_err();
        assert_says(error, &["INVALID_PTX", "\nline 7; error: no such thing"]);
    });
}

#[test]
fn a_compressed_artifact_reaches_the_driver_whole_or_not_at_all() {
    Machine::new().run(|driver| {
        let mut frame = Vec::with_capacity(100);
        zstd_safe::compress(&mut frame, b"packed text", 3).unwrap();
        assert_eq!(images(driver, compressed(&frame, 11)), ["packed text"]);
        let gpu = Gpu::open(0).unwrap();
        for (frame, size) in [(&frame[..], 10), (&frame, 12), (&frame[..9], 11)] {
            assert_matches!(
                load_artifact(&gpu, compressed(frame, size)),
                Err(ArtifactLoadError::Damaged { .. })
            );
        }
        assert!(driver.state().images.is_empty());
    });
}

#[test]
fn a_load_is_one_call_and_resolves_no_kernel() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let (_math, calls) = driver.calls_of(|| Math::load(&gpu).unwrap());
        assert_eq!(calls, ["cuCtxGetCurrent", "cuModuleLoadData"]);
    });
}

#[test]
fn launchers_refuse_a_module_of_another_area() {
    Machine::new().run(|_| {
        let module = load_artifact(&Gpu::open(0).unwrap(), &ATTENTION).unwrap();
        assert_says(
            Math::try_from(module).unwrap_err(),
            &["`math`", "`attention`"],
        );
    });
}
