//! The same kernels, from each kind of artifact.

use std::fs;

use cudakit::{
    __private::Image, Arch, AreaPtx, AreaSource, ArtifactHash, ArtifactLoadError, Bundle,
    CudaVersion, EmbeddedPtx, Jit, KernelArea, Launch, ModuleRequest, Policy, PtxIsa, PtxTier,
    load_artifact,
};
use cudakit_gpu_tests::{ampere, ampere_bundle, gpu, hopper, newest, plain};
use kernels_example::kernels::Area;

use crate::Result;

/// Runs the example's checks on modules of these areas, and says what was loaded for `reduce`.
fn run_example(areas: [impl Into<AreaSource>; 2], jit: Jit) -> Result<String> {
    let (gpu, policy) = (gpu(), Policy::new().jit(jit));
    let [math, reduce] = areas.map(|area| {
        load_artifact(
            &gpu,
            ModuleRequest::select(area, gpu.attributes(), &policy)?,
        )
    });
    let (math, reduce) = (math?.try_into()?, reduce?.try_into()?);
    kernels_example::axpy(&gpu, &math)?;
    kernels_example::matmul(&gpu, &math)?;
    kernels_example::sum(&gpu, &reduce)?;
    kernels_example::count_above(&gpu, &reduce)?;
    assert_eq!(math.artifact().kind(), reduce.artifact().kind());
    let loaded = reduce.artifact();
    Ok(format!("{} {}", loaded.kind(), loaded.target()))
}

#[test]
#[ignore = "needs a GPU"]
fn the_example_is_right_from_its_cubin() -> Result {
    let loaded = run_example([Area::Math, Area::Reduce], Jit::Allow)?;
    assert_eq!(loaded, "cubin sm_90");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_example_is_right_from_forced_ptx() -> Result {
    let loaded = run_example([Area::Math, Area::Reduce], Jit::Force)?;
    assert!(loaded.starts_with("ptx "), "{loaded}");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_examples_path_for_older_gpus_is_right_too() -> Result {
    let gpu = gpu();
    let policy = Policy::new().max_tier("75".parse()?);
    let request = ModuleRequest::select(Area::Reduce, gpu.attributes(), &policy)?;
    assert_eq!(request.artifact().target(), Arch::new(7, 5));
    kernels_example::count_above(&gpu, &load_artifact(&gpu, request)?.try_into()?)
}

#[test]
#[ignore = "needs a GPU"]
fn the_example_is_right_from_a_build_for_sm_80_alone() -> Result {
    let loaded = run_example([ampere::Area::Math, ampere::Area::Reduce], Jit::Allow)?;
    assert_eq!(loaded, "ptx sm_80");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_example_is_right_from_uncompressed_artifacts() -> Result {
    let areas = [plain::Area::Math, plain::Area::Reduce];
    assert_eq!(run_example(areas, Jit::Allow)?, "cubin sm_90");
    assert_eq!(run_example(areas, Jit::Force)?, "ptx sm_90");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_example_is_right_from_a_toolkit_newer_than_the_driver() -> Result {
    let toolkit: CudaVersion = env!("NEWEST_TOOLKIT").parse()?;
    assert!(
        toolkit > gpu().attributes().driver_version(),
        "build with CUDAKIT_TEST_TOOLKIT_NEWEST set to a toolkit newer than the driver"
    );
    let areas = [newest::Area::Math, newest::Area::Reduce];
    assert_eq!(run_example(areas, Jit::Allow)?, "cubin sm_90");
    assert_eq!(run_example(areas, Jit::Force)?, "ptx sm_90");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_example_is_right_from_a_bundle_on_disk() -> Result {
    let folder = ampere_bundle();
    let bundle = Bundle::open(&folder)?;
    let areas = ["math", "reduce"].map(|name| bundle.area(name).unwrap());
    assert_eq!(run_example(areas, Jit::Allow)?, "ptx sm_80");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn an_sm_90a_kernel_runs_as_cubin_and_as_ptx() -> Result {
    let (gpu, area) = (gpu(), hopper::Area::WarpGroup);
    for hash in [
        area.embedded().cubins()[0].hash(),
        area.embedded().ptx()[0].hash(),
    ] {
        let module = load_artifact(&gpu, ModuleRequest::pinned(area, hash)?)?;
        assert_eq!(module.artifact().target(), "90a".parse()?);
        let kernels = hopper::WarpGroup::try_from(module)?;
        let mut out = gpu.stream().alloc_zeros(512)?;
        // SAFETY: each of the 128 threads writes four elements.
        unsafe { kernels.multiply_ones(&gpu, Launch::new(1, 128), &mut out) }?;
        assert_eq!(gpu.stream().clone_dtoh(&out)?, [16.0; 512]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn ptx_that_the_driver_refuses_comes_back_with_its_log() {
    // No build would let this through.
    const TEXT: &str = ".version 7.0\n.target sm_80\n.address_size 64\n.entry k() { frob; }\n\0";
    const TIER: PtxTier = PtxTier::new(Arch::new(8, 0));
    static PTX: [EmbeddedPtx; 1] = [EmbeddedPtx::new(
        TIER,
        PtxIsa::new(7, 0),
        CudaVersion::new(11, 0),
        ArtifactHash::from_bytes([0; 32]),
        Image::ptx(TEXT),
    )];
    // SAFETY: the image is text, and the tables are empty.
    static BROKEN: AreaPtx = unsafe { AreaPtx::new("broken", &[TIER], &[], &PTX, &[], &[]) };

    let error = load_artifact(&gpu(), &BROKEN).unwrap_err();
    let ArtifactLoadError::Refused { log, .. } = &error else {
        panic!("{error}");
    };
    assert!(log.contains("line 4") && log.contains("frob"), "{error}");
    assert!(error.to_string().contains("CUDA_ERROR_INVALID_PTX"));
}

#[test]
#[ignore = "needs a GPU"]
fn nothing_of_cuda_but_the_driver_is_loaded() -> Result {
    run_example([Area::Math, Area::Reduce], Jit::Allow)?;
    let maps = fs::read_to_string("/proc/self/maps")?;
    assert!(maps.contains("libcuda.so"));
    for library in ["libcudart", "libnvrtc", "libcublas", "libnvJitLink"] {
        assert!(!maps.contains(library), "{library}");
    }
    Ok(())
}
