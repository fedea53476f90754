//! Faults and overruns under `CUDAKIT_DEBUG`.

use cudakit::{
    DeviceAddress, DeviceTensor, Error, Gpu, KernelError, KernelErrorKind, Launch, Null,
    cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode},
};
use cudakit_gpu_tests::{
    another_stream, gpu,
    kernels::{Probes, probes::Params},
};

use super::isolated_with;
use crate::Result;

/// As [`super::isolated`], with the variable set.
fn debugging<F: FnOnce() -> Result>(body: F) -> Result {
    isolated_with(&[("CUDAKIT_DEBUG", "1")], body)
}

fn open() -> Result<(Gpu, Probes)> {
    let gpu = gpu();
    let probes = Probes::load(&gpu)?;
    Ok((gpu, probes))
}

/// The kernel, the argument's index and the offset of the overrun that `error` must be.
#[track_caller]
fn overrun(error: &KernelError) -> (&str, usize, usize) {
    match *error.kind() {
        KernelErrorKind::Overrun { index, offset, .. } => (error.name(), index, offset),
        _ => panic!("not an overrun: {error}"),
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_fault_is_reported_by_its_own_launch() -> Result {
    debugging(|| {
        let (gpu, probes) = open()?;
        let (one, mut x) = (Launch::linear(1), DeviceTensor::zeros(&gpu, [1])?);
        unsafe { probes.add(&gpu, one, &mut x, 1, 1) }?;
        let error = unsafe { probes.add(&gpu, one, Null, 1, 1) }.unwrap_err();
        let is_fault = matches!(error.kind(), KernelErrorKind::Fault { code: 700, .. });
        assert!(is_fault && error.name() == "add", "{error}");
        assert!(error.to_string().contains("ILLEGAL_ADDRESS"), "{error}");

        let next = unsafe { probes.add_row(&gpu, one, Null, 0) }.unwrap_err();
        assert!(matches!(next.kind(), KernelErrorKind::Driver(_)), "{next}");
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn an_overrun_is_reported_and_blames_no_later_launch_on_reused_memory() -> Result {
    debugging(|| {
        let (gpu, probes) = open()?;
        let (side, launch) = (another_stream(&gpu), Launch::linear(2048));
        // Each tensor is freed before the next, which can so lie where an earlier guard did.
        for n in [1000, 1, 64, 1000, 1024, 3] {
            let mut x = DeviceTensor::<i32>::zeros(&gpu, [n as usize])?;
            assert_eq!(x.address().get() % 256, 0);
            unsafe { probes.add(&gpu, launch, &mut x, n, 1) }?;
            let error = unsafe { probes.add(&side, launch, &mut x, n + 1, 1) }.unwrap_err();
            assert_eq!(overrun(&error), ("add", 0, 4 * n as usize));
            unsafe { probes.add(&gpu, launch, &mut x, n, 1) }?;
            assert_eq!(x.to_vec(&gpu)?, vec![3; n as usize]);
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn an_overrun_is_found_through_a_view_a_struct_and_a_launch_by_name() -> Result {
    debugging(|| {
        let (gpu, probes) = open()?;
        let mut x = DeviceTensor::<i32>::zeros(&gpu, [8])?;
        let (add, args) = (probes.kernel("add")?, (x.slice_mut(6..)?, 3, 1));
        let error = unsafe { add.launch(&gpu, Launch::linear(3), args) }.unwrap_err();
        assert_eq!(overrun(&error), ("add", 0, 32));

        let y = DeviceAddress::new(x.address().get() + 32);
        let stored = unsafe { probes.slow_store(&gpu, Launch::new(1, 1), Params { value: 7, y }) };
        assert_eq!(overrun(&stored.unwrap_err()), ("slow_store", 0, 32));
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_replay_reports_an_overrun_and_a_fault() -> Result {
    debugging(|| {
        let (gpu, probes) = open()?;
        let (launch, mut x) = (Launch::linear(8), DeviceTensor::<i32>::zeros(&gpu, [4])?);
        let mut graph = gpu.capture(|it| Ok(unsafe { probes.add(it, launch, &mut x, 4, 1) }?))?;
        graph.launch(&gpu)?;
        graph.update(|it| Ok(unsafe { probes.add(it, launch, &mut x, 5, 1) }?))?;
        match graph.launch(&gpu) {
            Err(Error::GraphOverrun {
                arguments,
                offset: 16,
                ..
            }) => {
                assert_eq!(arguments, [("add".to_owned(), 0)]);
            }
            other => panic!("{other:?}"),
        }
        assert_eq!(x.to_vec(&gpu)?, [2; 4]);

        graph.update(|it| Ok(unsafe { probes.add(it, launch, Null, 1, 1) }?))?;
        match graph.launch(&gpu) {
            Err(Error::GraphFault { kernels, .. }) => assert_eq!(kernels, ["add"]),
            other => panic!("{other:?}"),
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn the_applications_capture_survives_checked_launches_on_another_stream() -> Result {
    debugging(|| {
        let (gpu, probes) = open()?;
        let (captured, other) = (another_stream(&gpu), another_stream(&gpu));
        let (stream, launch) = (captured.stream(), Launch::linear(2));
        let mut x = DeviceTensor::<i32>::zeros(&captured, [1])?;
        let mut y = DeviceTensor::<i32>::zeros(&other, [1])?;
        // The driver loads a kernel on its first use, which must not happen during the capture.
        unsafe { probes.add(&captured, launch, &mut x, 1, 1) }?;

        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
        unsafe { probes.add(&captured, launch, &mut x, 1, 5) }?;
        let error = unsafe { probes.add(&other, launch, &mut y, 2, 1) }.unwrap_err();
        assert_eq!(overrun(&error), ("add", 0, 4));
        let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let graph = stream.end_capture(flags)?.unwrap();
        graph.launch()?;
        assert_eq!(x.to_vec(&captured)?, [6]);
        Ok(())
    })
}
