//! Queries, streams, explicit graphs, launch attributes and libraries.

use std::{ffi::CStr, mem, process::Command, sync::mpsc, thread, time::Duration};

use cudakit::{
    CudaVersion, DeviceAddress, DeviceTensor, Error, Gpu, GraphUpdate, Launch, UpdateRefusal,
    control::*,
    cudarc::driver::{CudaContext, Profiler, sys::*},
};
use cudakit_gpu_tests::{
    gpu,
    kernels::{Area, Probes, Shapes},
};

use super::{add, out};
use crate::Result;

/// Calls a function of the driver whose parameters are all words.
fn call(name: &CStr, [a, b, c]: [usize; 3]) {
    let address = entry_point(name, CudaVersion::new(12, 0)).unwrap().unwrap();
    let function: extern "system" fn(usize, usize, usize) -> u32 =
        unsafe { mem::transmute(address) };
    assert_eq!(function(a, b, c), 0, "{name:?}");
}

#[test]
#[ignore = "needs a GPU"]
fn queries_agree_with_nvidia_smi_and_with_what_was_set() -> Result {
    let (gpu, device) = (gpu(), Device::all()?[0]);
    let listed = Command::new("nvidia-smi")
        .args(["--query-gpu=uuid,pci.bus_id", "--format=csv"])
        .output()?;
    let listed = String::from_utf8(listed.stdout)?;
    assert!(listed.contains(&device.uuid()?.to_string()), "{listed}");
    assert!(listed.contains(&device.pci_bus_id()?), "{listed}");
    assert_eq!(
        device.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        32
    );

    let own = Gpu::from_stream(CudaContext::new_non_primary(0, 4)?.default_stream())?;
    assert_eq!(own.context_flags()? & 7, 4);
    own.set_context_flags(2)?;
    assert_eq!(own.context_flags()? & 7, 2);
    own.context()
        .set_limit(CUlimit::CU_LIMIT_STACK_SIZE, 2048)?;
    assert_eq!(own.context().get_limit(CUlimit::CU_LIMIT_STACK_SIZE)?, 2048);
    let (free, total) = own.context().mem_get_info()?;
    assert!(0 < free && free < total);

    let x = DeviceTensor::<i32>::zeros(&gpu, [4])?;
    let info = gpu.pointer_info(x.address())?.unwrap();
    assert_eq!((info.kind, info.device), (MemoryKind::Device, Some(device)));
    assert!(info.range.contains(&x.address().get()));
    assert_eq!(
        gpu.pointer_info(DeviceAddress::<u8>::new(out(&mut 0) as u64))?,
        None
    );
    let kernel = Probes::load(&gpu)?.kernel("add")?;
    assert_eq!(
        kernel.attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_BINARY_VERSION)?,
        90
    );
    assert!(matches!(
        gpu.enable_peer_access(&own),
        Err(Error::Invalid { .. })
    ));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_copy_between_contexts_waits_for_the_sources_kernel() -> Result {
    let (gpu, other) = (gpu(), CudaContext::new_non_primary(0, 0)?);
    let (other, shapes) = (
        Gpu::from_stream(other.default_stream())?,
        Shapes::load(&gpu)?,
    );
    let (one, mut from) = (
        DeviceTensor::from_slice(&gpu, [1], &[1])?,
        DeviceTensor::zeros(&gpu, [1])?,
    );
    let mut to = DeviceTensor::zeros(&other, [1])?;
    unsafe { shapes.slow_increment(&gpu, Launch::new(1, 1), &one, &mut from) }?;
    to.copy_from_peer(&other, from.view())?;
    from.zero(&gpu)?;
    assert_eq!(to.to_vec(&other)?, [2]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn callbacks_run_in_stream_order_and_keep_their_panics() -> Result {
    let most = *gpu().stream_priorities()?.start();
    let gpu = Gpu::from_stream(gpu().context().new_stream_with_priority(most)?)?;
    assert!(most < 0 && gpu.stream_priority()? == most);
    let mark = || {
        gpu.stream()
            .record_event(Some(CUevent_flags::CU_EVENT_DEFAULT))
    };
    let (start, end, (sender, seen)) = (mark()?, mark()?, mpsc::channel());
    let first = sender.clone();
    gpu.callback(move || (thread::sleep(Duration::from_millis(50)), first.send(1)))?;
    let panicked = gpu.callback(|| panic!("on purpose"))?;
    let last = gpu.callback(move || sender.send(2).is_ok())?;
    let borrowed = unsafe { SharedEvent::from_raw(&gpu, end.cu_event()) };
    borrowed.record(&gpu)?;
    borrowed.synchronize()?;
    assert_eq!(Vec::from_iter(seen.try_iter()), [1, 2]);
    assert!(start.elapsed_ms(&end)? >= 40.0);
    assert_eq!(
        panicked.join()?.unwrap_err().downcast_ref(),
        Some(&"on purpose")
    );
    assert!(last.join()?.unwrap());
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn an_explicit_graph_follows_its_edges_and_says_why_it_was_rebuilt() -> Result {
    let (gpu, (sender, seen)) = (gpu(), mpsc::channel());
    let probes = Probes::load(&gpu)?;
    // Not from a pool: once this graph forks, compute-sanitizer takes such memory to be unallocated,
    // even if the host has waited for it.
    let unpooled = |()| DeviceTensor::<i32>::shareable_zeros(&gpu, [4]).unwrap().0;
    let [mut a, mut b] = [(); 2].map(unpooled);
    let child = gpu.capture(|it| add(&probes, it, &mut b, 10))?;
    let mut builder = GraphBuilder::new(&gpu);
    let copy = builder.node(&[], |it| b.copy_from(it, &a))?;
    let first = builder.node(&[], |it| add(&probes, it, &mut a, 1))?;
    assert!(
        builder
            .build()
            .unwrap_err()
            .to_string()
            .contains("nodes 0 and 1")
    );
    builder.edge(first, copy)?;
    let nested = builder.child(&[copy], &child)?;
    let join = builder.empty(&[nested, first])?;
    builder.node(&[join], |it| {
        Ok(it.callback(move || sender.send(()).unwrap())?)
    })?;
    drop(child);
    let mut graph = builder.build()?;
    graph.launch(&gpu)?;
    assert_eq!(b.to_vec(&gpu)?, [11; 4]);

    builder.replace(first, |it| add(&probes, it, &mut a, 100))?;
    assert_eq!(builder.update(&mut graph)?, GraphUpdate::InPlace);
    graph.launch(&gpu)?;
    assert_eq!(b.to_vec(&gpu)?, [111; 4]);
    builder.node(&[join], |it| add(&probes, it, &mut b, 1))?;
    assert_eq!(
        builder.update(&mut graph)?,
        GraphUpdate::Rebuilt(UpdateRefusal::Topology)
    );
    graph.launch(&gpu)?;
    assert_eq!(
        (b.to_vec(&gpu)?, seen.try_iter().count()),
        (vec![212; 4], 3)
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn only_a_relaxed_capture_allows_an_allocation() {
    let gpu = gpu();
    let mut kept = Vec::new();
    let mut allocate = |mode| unsafe {
        gpu.capture_in(mode, |_| {
            kept.push(gpu.context().alloc_pinned::<u8>(8).map_err(Error::other)?);
            Ok(())
        })
    };
    assert!(allocate(CaptureMode::Relaxed).is_ok());
    assert!(allocate(CaptureMode::ThreadLocal).is_err());
    assert!(allocate(CaptureMode::Global).is_err());
}

#[test]
#[ignore = "needs a GPU"]
fn a_user_object_lives_as_long_as_its_graph() -> Result {
    use mpsc::RecvTimeoutError::{Disconnected, Timeout};
    let (gpu, (sender, seen)) = (gpu(), mpsc::channel::<()>());
    let graph = gpu.capture(|_| Ok(()))?;
    unsafe { attach_to_graph(&gpu, graph.cu_graph(), sender) }?;
    assert_eq!(seen.recv_timeout(Duration::from_millis(50)), Err(Timeout));
    drop(graph);
    assert_eq!(seen.recv_timeout(Duration::from_secs(5)), Err(Disconnected));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_driver_reports_the_attributes_that_a_launch_was_given() -> Result {
    let gpu = gpu();
    let (probes, mut x) = (
        Probes::load(&gpu)?,
        DeviceTensor::<i32>::zeros(&gpu, [1024])?,
    );
    let window = AccessWindow::new(&gpu, x.view(), 0.5)?;
    let launch = Launch::linear(4)
        .priority(-2)
        .carve_out(50)
        .access_window(window);
    unsafe { probes.add(&gpu, launch, &mut x, 4, 7) }?;
    assert_eq!(x.slice(..4)?.to_vec(&gpu)?, [7; 4]);
    gpu.reset_persisting_cache()?;

    let graph = gpu.capture(|it| Ok(unsafe { probes.add(it, launch, &mut x, 4, 7) }?))?;
    let mut node = 0_usize;
    call(
        c"cuGraphGetNodes",
        [graph.cu_graph().addr(), out(&mut node), out(&mut 1_usize)],
    );
    let [window, priority, carve_out] = [1, 8, 14].map(|id| {
        let mut value = [0_u64; 8];
        call(
            c"cuGraphKernelNodeGetAttribute",
            [node, id, out(&mut value)],
        );
        value
    });
    assert_eq!((priority[0] as i32, carve_out[0] as u32), (-2, 50));
    assert_eq!(window[..2], [x.address().get(), 4096]);
    assert_eq!(f32::from_bits(window[2] as u32), 0.5);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn one_library_serves_two_contexts_with_variables_of_their_own() -> Result {
    let library = KernelLibrary::load(Device::get(0)?, Area::Probes)?;
    let other = Gpu::from_stream(CudaContext::new_non_primary(0, 0)?.default_stream())?;
    for gpu in [gpu(), other] {
        let mut x = DeviceTensor::<i32>::zeros(&gpu, [4])?;
        add(&library.module(&gpu)?.try_into()?, &gpu, &mut x, 3)?;
        let again = Probes::try_from(library.module(&gpu)?)?;
        assert_eq!(
            (x.to_vec(&gpu)?, again.calls()?.read(&gpu)?),
            (vec![3; 4], 1)
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_profiled_kernel_writes_memory_that_is_only_borrowed() -> Result {
    let gpu = gpu();
    let theirs = DeviceTensor::<i32>::zeros(&gpu, [4])?;
    let mut ours = unsafe { DeviceTensor::from_raw(&gpu, theirs.address(), [4], ()) }?;
    gpu.context().bind_to_thread()?;
    let scope = Profiler::new()?;
    add(&Probes::load(&gpu)?, &gpu, &mut ours, 5)?;
    drop((scope, ours));
    assert_eq!(theirs.to_vec(&gpu)?, [5; 4]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn entry_points_are_found_by_version() -> Result {
    let (_gpu, mut count) = (gpu(), 0_i32);
    call(c"cuDeviceGetCount", [out(&mut count), 0, 0]);
    assert_eq!(count as usize, Gpu::count()?);
    let find = |major, minor| entry_point(c"cuGreenCtxCreate", CudaVersion::new(major, minor));
    assert!(find(12, 0)?.is_none() && find(12, 4)?.is_some() && find(99, 0).is_err());
    assert!(find(12, u32::MAX).is_err());
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_node_of_another_builder_is_refused() -> Result {
    let gpu = gpu();
    let (mut ours, mut other) = (GraphBuilder::new(&gpu), GraphBuilder::new(&gpu));
    let (own, foreign) = (ours.empty(&[])?, other.empty(&[])?);
    assert!(ours.empty(&[own]).is_ok() && ours.empty(&[foreign]).is_err());
    Ok(())
}
