//! Host code on a real GPU, together with the rest of cudakit.

use std::{env, fs, ptr, sync::Barrier, thread};

use cudakit::{
    ArtifactKind, Gpu, Jit, Launch, LoadedArtifact, Policy, PtxTier,
    cudarc::driver::{CudaContext, CudaSlice, DevicePtr},
};
use host_code_tests::kernels::{HOST_CODE, Sharing, ffi};

/// The tests use one stream, or wait.
fn address<T>(slice: &CudaSlice<T>) -> *mut T {
    slice.device_ptr(slice.stream()).0 as _
}

/// A new context, which is current, and has loaded nothing.
fn created() -> Gpu {
    let context = CudaContext::new_non_primary(0, 0).unwrap();
    Gpu::from_stream(context.default_stream()).unwrap()
}

/// Sorts and scans in two contexts in turn, and returns the artifact that did it.
fn sort_and_scan() -> LoadedArtifact {
    for _ in 0..2 {
        let gpu = created();
        let mut keys: Vec<_> = (0..1_000_003_u32)
            .map(|it| it.wrapping_mul(2_654_435_761))
            .collect();
        let (stream, count) = (gpu.stream(), keys.len() as i32);
        let input = stream.clone_htod(&keys).unwrap();
        let output = stream.alloc_zeros::<u32>(keys.len()).unwrap();

        let status =
            unsafe { ffi::sort_keys(address(&input), address(&output), count, ptr::null_mut()) };
        assert_eq!(status, 0, "{HOST_CODE:?}");
        keys.sort_unstable();
        assert!(stream.clone_dtoh(&output).unwrap() == keys);

        assert_eq!(unsafe { ffi::scan_in_place(address(&output), count) }, 0);
        for at in 1..keys.len() {
            keys[at] = keys[at].wrapping_add(keys[at - 1]);
        }
        assert!(stream.clone_dtoh(&output).unwrap() == keys);
    }
    let loads = HOST_CODE.loads();
    let load = loads.iter().rfind(|it| it.area() == "algorithms").unwrap();
    load.outcome().unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn cub_sorts_and_thrust_scans_from_a_cubin() {
    assert_eq!(sort_and_scan().kind(), ArtifactKind::Cubin);
}

#[test]
#[ignore = "needs a GPU"]
fn cub_sorts_and_thrust_scans_from_older_ptx() {
    // A process has one policy.
    const CHILD: &str = "CUDAKIT_TEST_OLDER_PTX";
    if env::var_os(CHILD).is_none() {
        let mut child = crate::rerun("gpu::cub_sorts_and_thrust_scans_from_older_ptx");
        let output = child.env(CHILD, "1").output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        return assert!(text.contains("ok. 1 passed"), "{output:?}");
    }
    let ampere: PtxTier = "compute_80".parse().unwrap();
    HOST_CODE
        .set_policy(Policy::new().jit(Jit::Force).max_tier(ampere))
        .unwrap();
    let artifact = sort_and_scan();
    assert_eq!(
        (artifact.kind(), artifact.tier()),
        (ArtifactKind::Ptx, ampere)
    );
}

#[test]
#[ignore = "needs a GPU"]
fn typed_launchers_and_host_code_share_variables_whichever_comes_first() {
    for is_host_first in [false, true] {
        let gpu = created();
        if is_host_first {
            assert_eq!(unsafe { ffi::set_step(5) }, 0);
        }
        let sharing: Sharing = HOST_CODE.kernels(&gpu).unwrap();
        if !is_host_first {
            sharing.step().unwrap().write(&gpu, &5).unwrap();
        }
        sharing.total().unwrap().write(&gpu, &100).unwrap();
        let before = unsafe { ffi::add_to_calls(10) };

        assert_eq!(unsafe { ffi::launch_advance() }, 0);
        unsafe { sharing.advance(&gpu, Launch::new(1, 1)) }.unwrap();
        let mut total = 0;
        assert_eq!((unsafe { ffi::get_total(&mut total) }, total), (0, 110));
        assert_eq!(sharing.total().unwrap().read(&gpu).unwrap(), 110);
        assert_eq!(sharing.step().unwrap().read(&gpu).unwrap(), 5);
        assert_eq!(sharing.calls().unwrap().read(&gpu).unwrap(), before + 2);
        assert_eq!(unsafe { ffi::add_to_calls(0) }, before + 2);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn eight_threads_launch_at_once_from_the_first_load_on() {
    let gpu = created();
    let (sum, start) = (gpu.stream().alloc_zeros::<i32>(1).unwrap(), Barrier::new(8));
    gpu.synchronize().unwrap();
    thread::scope(|scope| {
        for by in 1..=8 {
            let (gpu, sum, start) = (&gpu, &sum, &start);
            scope.spawn(move || {
                let (stream, sum) = (gpu.context().new_stream().unwrap(), address(sum));
                // The sanitizer does not take the host's wait as ordering this stream after the allocation.
                stream.join(gpu.stream()).unwrap();
                start.wait();
                for _ in 0..1000 {
                    assert_eq!(
                        unsafe { ffi::launch_bump(sum, by, stream.cu_stream().cast()) },
                        0
                    );
                }
                stream.synchronize().unwrap();
            });
        }
    });
    assert_eq!(gpu.stream().clone_dtoh(&sum).unwrap(), [36 * 1000 * 64]);
}

/// The comparison with cudart has the same for an area with variables.
#[test]
#[ignore = "needs a GPU"]
fn a_first_load_leaves_a_capture_whole() {
    use cudakit::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode::*};

    let gpu = created();
    let stream = gpu.context().new_stream().unwrap();
    let sum = stream.alloc_zeros::<i32>(1).unwrap();
    let (pointer, raw) = (address(&sum), stream.cu_stream().cast());
    stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    assert_eq!(unsafe { ffi::launch_bump(pointer, 1, raw) }, 0);
    let graph = stream.end_capture(CUgraphInstantiate_flags(0));
    let graph = graph.unwrap().unwrap();
    (0..3).for_each(|_| graph.launch().unwrap());
    assert_eq!(stream.clone_dtoh(&sum).unwrap(), [3 * 64]);
}

#[test]
#[ignore = "needs a GPU"]
fn libcudart_is_not_mapped() {
    let gpu = Gpu::open(0).unwrap();
    let sum = gpu.stream().alloc_zeros::<i32>(1).unwrap();
    assert_eq!(
        unsafe { ffi::launch_bump(address(&sum), 1, ptr::null_mut()) },
        0
    );
    assert_eq!(gpu.stream().clone_dtoh(&sum).unwrap(), [64]);
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    assert!(
        maps.contains("libcuda.so") && !maps.contains("libcudart"),
        "{maps}"
    );
}

#[test]
#[ignore = "needs a GPU"]
fn host_code_launches_before_main_and_is_answered_after_it() {
    let output = crate::rerun("no test")
        .env("LAUNCH_OUTSIDE_MAIN", "1")
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{output:?}");
    assert!(text.contains("before main: 42, cudaSuccess"), "{text}");
    // The driver may have shut down by then.
    let endings = [
        "after main: 42, cudaSuccess",
        "after main: 0, cudaErrorCudartUnloading",
    ];
    assert!(endings.iter().any(|it| text.contains(it)), "{text}");
    println!("{text}");
}
