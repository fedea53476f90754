//! A real bundle on disk, opened at run time. These run on the stand-in driver.
#![cfg(target_os = "linux")]

use std::{fs, path::Path};

use cudakit::{
    ArtifactHash, ArtifactKind, ArtifactLoadError, Bundle, BundleErrorKind, Gpu, KernelArea,
    KernelErrorKind, Launch, Module, Null, load_artifact,
};
use cudakit_core::bundle;
use cudakit_gpu_tests::{ampere, ampere_bundle};
use cudakit_stand_in::{Kernel, Machine};
use kernels_example::kernels::Math;

fn ampere_machine() -> Machine {
    Machine::new().devices([80])
}

fn load_math(folder: &Path) -> Result<Module, ArtifactLoadError> {
    let math = Bundle::open(folder)?.area("math").unwrap();
    load_artifact(&Gpu::open(0).unwrap(), math)
}

/// Opens a device on which every module has the kernel `axpy`.
fn open_with_axpy(driver: &cudakit_stand_in::Driver) -> Gpu {
    driver
        .state()
        .kernels
        .insert("axpy".into(), Kernel::default());
    Gpu::open(0).unwrap()
}

/// Changes the manifest's entry for the area `math`.
fn edit_math(folder: &Path, edit: impl FnOnce(&mut bundle::Area)) {
    let mut manifest = bundle::Folder::open(folder).unwrap().manifest().clone();
    edit(&mut manifest.areas[0]);
    fs::write(folder.join(bundle::MANIFEST_FILE), manifest.to_toml()).unwrap();
}

#[test]
fn a_bundle_on_disk_loads_and_checks_arguments_as_an_embedded_one_does() {
    ampere_machine().run(|driver| {
        let (gpu, folder) = (open_with_axpy(driver), ampere_bundle());
        let module = load_math(folder.path()).unwrap();
        let embedded = &ampere::Area::Math.embedded().cubins()[0];
        assert_eq!(module.artifact().hash(), embedded.hash());
        assert_eq!(Vec::from_iter(module.kernel_names()), ["axpy", "matmul"]);

        let args = (1.0_f64, Null, Null, 0);
        // SAFETY: the stand-in runs no kernel.
        let error = unsafe {
            module
                .kernel("axpy")
                .unwrap()
                .launch(&gpu, Launch::linear(1), args)
        };
        let kind = error.unwrap_err().kind().clone();
        assert!(matches!(
            kind,
            KernelErrorKind::ArgumentType { index: 0, .. }
        ));
    });
}

#[test]
fn launchers_find_their_kernels_in_a_later_build_that_has_others() {
    ampere_machine().run(|driver| {
        let (gpu, folder) = (open_with_axpy(driver), ampere_bundle());
        edit_math(folder.path(), |math| {
            math.interface.kernels.swap(0, 1);
            math.interface.kernels[0].entry = "added".into();
        });
        let math = Math::try_from(load_math(folder.path()).unwrap()).unwrap();
        // SAFETY: the stand-in runs no kernel.
        unsafe { math.axpy_unchecked(&gpu, Launch::linear(1), 1.0, Null, Null, 0) }.unwrap();
        assert_eq!(driver.state().launches()[0].kernel, "axpy");

        let error = kernels_example::matmul(&gpu, &math)
            .unwrap_err()
            .to_string();
        assert!(error.contains("`matmul`") && error.contains("does not have it"));
    });
}

#[test]
fn launchers_refuse_a_bundle_whose_kernel_takes_other_parameters() {
    ampere_machine().run(|_| {
        let folder = ampere_bundle();
        edit_math(folder.path(), |math| {
            math.interface.kernels[0].params.swap(0, 3)
        });
        let error = Math::try_from(load_math(folder.path()).unwrap()).unwrap_err();
        assert!(matches!(error, ArtifactLoadError::OtherInterface { .. }));
        assert!(error.to_string().contains("`axpy`"), "{error}");
    });
}

#[test]
fn a_file_that_does_not_match_its_hash_never_reaches_the_driver() {
    ampere_machine().run(|driver| {
        let folder = ampere_bundle();
        edit_math(folder.path(), |math| {
            math.artifacts[0].sha256 = ArtifactHash::of(b"")
        });
        let Err(ArtifactLoadError::Bundle(error)) = load_math(folder.path()) else {
            panic!("the bundle is damaged");
        };
        assert!(matches!(error.kind(), BundleErrorKind::Damaged { .. }));
        assert!(driver.state().images.is_empty());
    });
}

#[test]
fn half_a_cubin_with_a_matching_hash_never_reaches_the_driver() {
    ampere_machine().run(|driver| {
        let folder = ampere_bundle();
        let cubin = ampere::Area::Math.embedded().cubins()[0].bytes().unwrap();
        let half = &cubin[..cubin.len() / 2];
        fs::write(folder.path().join("half.cubin"), half).unwrap();
        edit_math(folder.path(), |math| {
            let artifact = &mut math.artifacts[0];
            assert_eq!(artifact.kind, ArtifactKind::Cubin);
            artifact.file = "half.cubin".into();
            (artifact.size, artifact.sha256) = (half.len() as u64, ArtifactHash::of(half));
        });
        let loaded = load_math(folder.path());
        assert!(matches!(loaded, Err(ArtifactLoadError::Damaged { .. })));
        assert!(driver.state().images.is_empty());
    });
}
