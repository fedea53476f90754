//! Capturing and replaying.

use std::{
    panic::{self, AssertUnwindSafe},
    thread,
};

use cudakit::{
    DeviceAddress, DeviceTensor, Error, GraphUpdate, Launch, PinnedBuffer, Recorder, UpdateRefusal,
    control::GraphBuilder,
    cudarc::driver::{result, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL},
};
use cudakit_gpu_tests::{
    another_stream, gpu,
    kernels::{Probes, Shapes, probes::Params},
    plain::Math,
};

use crate::{Result, tensors::increment};

#[test]
#[ignore = "needs a GPU"]
fn a_graph_outlives_its_module_and_buffers_and_takes_turns_with_other_streams() -> Result {
    let gpu = gpu();
    let (shapes, away) = (Shapes::load(&gpu)?, another_stream(&gpu));
    let (mut x, mut y) = (
        DeviceTensor::zeros(&gpu, [1])?,
        DeviceTensor::zeros(&gpu, [1])?,
    );
    let graph = gpu.capture(|recorder| {
        let mut between = DeviceTensor::zeros(&gpu, [1])?;
        increment(&shapes, recorder, &x, &mut between)?;
        increment(&shapes, recorder, &between, &mut y)
    })?;
    drop(shapes);
    gpu.pools().trim()?;
    assert_eq!(y.to_vec(&gpu)?, [0]);
    for value in [10, 20] {
        x.upload(&gpu, &[value])?;
        graph.launch(&away)?;
        x.zero(&gpu)?;
        assert_eq!(y.to_vec(&gpu)?, [value + 2]);
    }
    let dot = graph.to_dot()?;
    assert!(
        dot.starts_with("digraph") && dot.contains("slow_increment"),
        "{dot}"
    );

    graph.launch(&away)?;
    drop((graph, x));
    assert_eq!(y.to_vec(&gpu)?, [2]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn an_update_patches_new_arguments_and_rebuilds_for_new_nodes() -> Result {
    let gpu = gpu();
    let math = Math::load(&gpu)?;
    let mut y = DeviceTensor::<f32>::zeros(&gpu, [2])?;
    let mut add = |recorder: &Recorder, a, x: [f32; 2], times| {
        let x = DeviceTensor::from_slice(&gpu, [2], &x)?;
        for _ in 0..times {
            // SAFETY: both have two elements.
            unsafe { math.axpy_unchecked(recorder, Launch::linear(2), a, &x, &mut y, 2) }?;
        }
        Ok(())
    };
    let mut graph = gpu.capture(|it| add(it, 1.0, [1.0, 2.0], 1))?;
    graph.launch(&gpu)?;
    assert_eq!(
        graph.update(|it| add(it, 10.0, [3.0, 4.0], 1))?,
        GraphUpdate::InPlace
    );
    graph.launch(&gpu)?;
    let rebuilt = GraphUpdate::Rebuilt(UpdateRefusal::Topology);
    assert_eq!(graph.update(|it| add(it, 100.0, [1.0, 3.0], 2))?, rebuilt);
    graph.launch(&gpu)?;
    assert_eq!(y.to_vec(&gpu)?, [231.0, 642.0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_capture_that_fails_or_panics_leaves_the_gpu_usable() -> Result {
    let gpu = gpu();
    let mut x = DeviceTensor::from_slice(&gpu, [1], &[5])?;
    assert!(
        gpu.capture(|it| x.zero(it).and(Err(Error::other("mine"))))
            .is_err()
    );
    let panics = |it: &Recorder| x.zero(it).map(|()| panic::resume_unwind(Box::new(())));
    assert!(panic::catch_unwind(AssertUnwindSafe(|| gpu.capture(panics))).is_err());
    let ruined = gpu.capture(|recorder| {
        // SAFETY: nothing is enqueued through it.
        assert!(unsafe { recorder.stream() }.synchronize().is_err());
        Ok(())
    });
    assert!(matches!(ruined, Err(Error::Driver(_))));

    gpu.context().synchronize()?;
    assert_eq!(x.to_vec(&gpu)?, [5]);
    gpu.capture(|_| Ok(()))?.launch(&gpu)?;
    gpu.capture(|it| x.zero(it))?.launch(&gpu)?;
    assert_eq!(x.to_vec(&gpu)?, [0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn another_thread_can_load_launch_and_unload_during_a_capture() -> Result {
    let gpu = gpu();
    let meanwhile = || -> std::result::Result<_, Error> {
        let (x, mut y) = (
            DeviceTensor::zeros(&gpu, [1])?,
            DeviceTensor::zeros(&gpu, [1])?,
        );
        increment(&Shapes::load(&gpu)?, &gpu, &x, &mut y)?;
        gpu.pools().trim()?;
        Ok(y)
    };
    let mut z = DeviceTensor::zeros(&gpu, [1])?;
    let graph = gpu.capture(|recorder| {
        z.zero(recorder)?;
        let y = thread::scope(|scope| scope.spawn(meanwhile).join().unwrap())?;
        z.copy_from(recorder, &y)
    })?;
    graph.launch(&gpu)?;
    assert_eq!(z.to_vec(&gpu)?, [1]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn cudarcs_own_calls_can_be_recorded_on_the_lent_stream() -> Result {
    let gpu = gpu();
    let x = DeviceTensor::from_slice(&gpu, [2], &[1, 2])?;
    let mut y = DeviceTensor::zeros(&gpu, [2])?;
    let graph = gpu.capture(|recorder| {
        recorder.hold(&x)?;
        recorder.hold(&mut y)?;
        // SAFETY: the graph holds both tensors.
        let stream = unsafe { recorder.stream() };
        stream.memcpy_dtod(&x, &mut y).map_err(Error::other)
    })?;
    drop(x);
    graph.launch(&another_stream(&gpu))?;
    assert_eq!(y.to_vec(&gpu)?, [1, 2]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_capture_of_the_applications_survives_our_destructors_and_outruns_no_copy() -> Result {
    let gpu = another_stream(&gpu());
    let (shapes, theirs) = (Shapes::load(&gpu)?, gpu.context().new_stream()?);
    let (x, mut y) = (
        DeviceTensor::from_slice(&gpu, [1], &[41])?,
        DeviceTensor::zeros(&gpu, [1])?,
    );
    let mut pinned = PinnedBuffer::zeros(&gpu, 1)?;
    // SAFETY: it is ours to end, and nothing was recorded.
    let end = || unsafe { result::stream::end_capture(theirs.cu_stream()) };

    increment(&shapes, &gpu, &x, &mut y)?;
    let transfer = y.download_async(&gpu, PinnedBuffer::register(&gpu, &mut vec![0])?)?;
    theirs.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    drop((transfer, x));
    // SAFETY: the graph is ours.
    unsafe { result::graph::destroy(end()?) }?;

    let mut z = DeviceTensor::zeros(&gpu, [1])?;
    increment(&shapes, &gpu, &y, &mut z)?;
    theirs.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    // SAFETY: only cudakit copies the slice.
    let slice = unsafe { pinned.as_mut_slice() };
    let refused = z.download(&gpu, slice);
    let found = slice.to_vec();
    assert!(end().is_err() && refused.is_err());
    assert_eq!(found, [43]);
    Ok(())
}

/// Records a slow store of `value` at `y`, which the kernel gets in a struct.
fn store(
    probes: &Probes,
    recorder: &Recorder,
    y: DeviceAddress<i32>,
    value: i32,
) -> std::result::Result<(), Error> {
    // SAFETY: each caller passes the address of an element, whose tensor the graph holds.
    Ok(unsafe { probes.slow_store(recorder, Launch::new(1, 1), Params { value, y }) }?)
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_holds_a_dropped_tensor_whose_address_a_struct_passes() -> Result {
    let gpu = gpu();
    let (probes, y) = (Probes::load(&gpu)?, DeviceTensor::zeros(&gpu, [1])?);
    let graph = gpu.capture(|it| store(&probes, it, y.address(), 7))?;
    drop(y);
    let unrelated = DeviceTensor::<i32>::zeros(&gpu, [1])?;
    graph.launch(&gpu)?;
    assert_eq!(unrelated.to_vec(&gpu)?, [0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn an_explicit_graph_orders_a_tensor_that_parallel_nodes_reach_through_structs() -> Result {
    let gpu = gpu();
    let (probes, away) = (Probes::load(&gpu)?, another_stream(&gpu));
    // Not from a pool: compute-sanitizer takes such memory to be unallocated under a graph that forks.
    let y = cudakit::storage::ManagedTensor::<i32>::zeros(&gpu, [2])?;
    let (first, second) = (y.address(), y.slice(1..)?.address());
    let child = gpu.capture(|it| store(&probes, it, first, 7))?;
    let mut builder = GraphBuilder::new(&gpu);
    builder.child(&[], &child)?;
    builder.node(&[], |it| store(&probes, it, second, 8))?;
    let graph = builder.build()?;
    graph.launch(&away)?;
    assert_eq!(y.to_vec(&gpu)?, [7, 8]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn temporaries_share_their_memory_and_are_zeroed_at_each_replay() -> Result {
    const LEN: usize = (16 << 20) / size_of::<i32>();

    let gpu = gpu();
    let probes = cudakit_gpu_tests::kernels::Probes::load(&gpu)?;
    gpu.synchronize()?;
    gpu.pools().trim()?;
    let (before, mut last) = (gpu.pools().device_reserved()?, None);
    let graph = gpu.capture(|recorder| {
        // Each is made while the one before is alive, as a layer's output is while its input is.
        for amount in 1..=32 {
            let mut next = recorder.zeros::<i32>([LEN])?;
            // SAFETY: it has so many elements, and the kernel checks its index.
            unsafe { probes.add(recorder, Launch::linear(LEN), &mut next, LEN as i32, amount) }?;
            last = Some(next);
        }
        Ok(())
    })?;
    let reserved = gpu.pools().device_reserved()? - before;
    println!("32 temporaries of 16 MiB take {} MiB", reserved >> 20);
    assert!(reserved <= 64 << 20);
    let last = last.unwrap();
    for _ in 0..2 {
        graph.launch(&gpu)?;
        assert!(last.to_vec(&gpu)?.iter().all(|&it| it == 32));
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_temporary_is_made_in_any_mode_and_stays_with_its_texture() -> Result {
    use cudakit::{control::CaptureMode, texture::Texture};

    let gpu = gpu();
    let record = |recorder: &cudakit::Recorder| recorder.zeros::<i32>([1 << 20]).map(drop);
    // SAFETY: this thread copies and drops nothing of cudarc's meanwhile.
    unsafe { gpu.capture_in(CaptureMode::ThreadLocal, record) }?;
    gpu.capture(|recorder| {
        let first = recorder.zeros::<i32>([1 << 20])?;
        let (address, _texture) = (first.address(), Texture::linear(&gpu, first.view())?);
        drop(first);
        assert_ne!(recorder.zeros::<i32>([1 << 20])?.address(), address);
        Ok(())
    })?;
    Ok(())
}
