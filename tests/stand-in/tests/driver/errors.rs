//! What the driver's errors say.

use cudakit::{
    DeviceTensor, Error, Launch, Null,
    cudarc::driver::{result, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED},
};
use cudakit_stand_in::Machine;

use crate::{
    another_stream,
    areas::{self, Math},
    assert_says,
};

#[test]
fn a_call_after_a_kernels_fault_blames_earlier_work_also_when_main_prints_it() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        for code in [700, 710, 716, 719] {
            for call in ["cuLaunchKernel", "cuStreamSynchronize", "cuModuleLoadData"] {
                driver.state().fail(call, code);
            }
            let launch = unsafe { math.axpy(&gpu, Launch::linear(1), 1.0, Null, Null, 0) };
            let launch = launch.unwrap_err();
            assert!(
                launch.to_string().starts_with("work on the GPU failed"),
                "{launch}"
            );
            let load = Math::load(&gpu).unwrap_err();
            for error in [
                Error::from(launch),
                load.into(),
                gpu.synchronize().unwrap_err().into(),
            ] {
                for text in [error.to_string(), format!("{error:?}")] {
                    assert_says(
                        text,
                        &[
                            "earlier work",
                            "CUDAKIT_DEBUG=1",
                            "CUDA_LAUNCH_BLOCKING=1",
                            "compute-sanitizer",
                        ],
                    );
                }
            }
        }
    });
}

#[test]
fn main_prints_why_no_artifact_fits_and_what_to_build() {
    Machine::new().devices([75]).run(|_| {
        let gpu = cudakit::Gpu::open(0).unwrap();
        let error = cudakit::load_artifact(&gpu, &areas::ATTENTION).unwrap_err();
        for text in [format!("{error:?}"), format!("{:?}", Error::from(error))] {
            assert_says(text, &["does not run on 7.5", "min-arch"]);
        }
    });
}

#[test]
fn a_tracked_slice_in_cudarcs_own_capture_points_to_gpu_capture() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let side = another_stream(&gpu);
        let mut y = side.stream().alloc_zeros::<f32>(1).unwrap();
        side.stream()
            .begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED)
            .unwrap();
        let launch = unsafe { math.axpy(&side, Launch::linear(1), 1.0, Null, &mut y, 1) };
        assert_says(launch.unwrap_err(), &["begin_capture", "Gpu::capture"]);
        assert!(gpu.context().check_err().is_ok());
        unsafe { result::stream::end_capture(side.stream().cu_stream()) }.unwrap();
    });
}

#[test]
fn a_tensor_that_has_just_changed_streams_is_recorded_by_cudarcs_own_capture() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let (side, mut y) = (
            another_stream(&gpu),
            DeviceTensor::zeros(&gpu, [1]).unwrap(),
        );
        y.zero(&side).unwrap();
        side.stream()
            .begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED)
            .unwrap();
        unsafe { math.axpy(&side, Launch::linear(1), 1.0, Null, &mut y, 1) }.unwrap();
        unsafe { result::stream::end_capture(side.stream().cu_stream()) }.unwrap();
        assert_eq!(y.to_vec(&gpu).unwrap(), [0.0]);
    });
}

#[test]
fn the_question_mark_converts_cudarcs_error() {
    Machine::new().run(|driver| {
        let gpu = cudakit::Gpu::open(0).unwrap();
        driver.state().fail("cuStreamSynchronize", 1);
        let wait = || -> Result<(), Error> { Ok(gpu.stream().synchronize()?) };
        crate::assert_matches!(
            wait(),
            Err(Error::Driver(cudakit::DriverError::Call { code: 1, .. }))
        );
    });
}

#[test]
fn a_copy_reports_that_cudarc_could_not_record_the_use_of_its_slice() {
    Machine::new().run(|driver| {
        let side = another_stream(&cudakit::Gpu::open(0).unwrap());
        let slice = side.stream().alloc_zeros::<f32>(1).unwrap();
        let mut y = DeviceTensor::<f32>::zeros(&side, [1]).unwrap();

        driver.state().fail("cuEventRecord", 1);
        assert_says(y.copy_from(&side, &slice).unwrap_err(), &["cuEventRecord"]);
        assert!(side.context().check_err().is_ok());
    });
}
