//! Managed, pitched, pooled, virtual and multicast memory.

use cudakit::{DeviceTensor, Error, Launch, control::Capability, storage::*};
use cudakit_gpu_tests::{
    gpu,
    kernels::{Probes, Shapes},
};

use super::add;
use crate::Result;

#[test]
#[ignore = "needs a GPU"]
fn managed_memory_takes_hints_and_both_sides_see_each_others_writes() -> Result {
    let gpu = gpu();
    let (mut x, device) = (
        ManagedTensor::zeros(&gpu, [1024])?,
        Processor::Device(gpu.device()),
    );
    x.as_cells()?[1].set(5);
    gpu.advise(x.view(), Advice::SetReadMostly)?;
    gpu.advise(x.view(), Advice::SetPreferred(Processor::Host))?;
    gpu.advise(x.view(), Advice::SetAccessedBy(device))?;
    gpu.prefetch(x.view(), device)?;
    let probes = Probes::load(&gpu)?;
    add(&probes, &gpu, x.view_mut(), 2)?;
    assert_eq!(unsafe { x.as_slice() }?[..5], [2, 7, 2, 2, 0]);
    let found = gpu.placement(x.view())?;
    assert!(found.read_mostly);
    assert_eq!(
        (found.preferred, found.last_prefetch),
        (Some(Processor::Host), Some(device))
    );
    gpu.advise(x.view(), Advice::UnsetReadMostly)?;
    gpu.advise(x.view(), Advice::UnsetPreferred)?;
    gpu.advise(x.view(), Advice::UnsetAccessedBy(device))?;
    let found = gpu.placement(x.view())?;
    assert_eq!((found.read_mostly, found.preferred), (false, None));
    let graph = gpu.capture(|it| x.view_mut().zero(it))?;
    assert!(x.as_cells().is_err());
    graph.launch(&gpu)?;
    drop(graph);
    assert_eq!(x.as_cells()?[1].get(), 0);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_host_waits_for_a_launch_on_cudarcs_unified_slice() -> Result {
    let gpu = gpu();
    let (shapes, one) = (
        Shapes::load(&gpu)?,
        DeviceTensor::from_slice(&gpu, [1], &[1])?,
    );
    let mut x = unsafe { gpu.context().alloc_unified::<i32>(1, true) }?;
    unsafe { shapes.slow_increment(&gpu, Launch::new(1, 1), &one, &mut x) }?;
    assert_eq!(x.as_slice()?, [2]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn boxes_of_pitched_memory_are_filled_and_copied_exactly() -> Result {
    let gpu = gpu();
    let mut image = PitchedBuffer::<i32>::zeros(&gpu, [2, 3])?;
    image.upload(&gpu, &[1, 2, 3, 4, 5, 6])?;
    let pitch = image.pitch();
    unsafe { Probes::load(&gpu)?.add_row(&gpu, Launch::new(2, 3), &mut image, pitch) }?;
    assert_eq!(image.to_vec(&gpu)?, [1, 2, 3, 5, 6, 7]);

    let mut volume = PitchedBuffer::<i32>::zeros(&gpu, [2, 2, 3])?;
    let mut flat = DeviceTensor::<i32>::zeros(&gpu, [2, 2, 3])?;
    let graph = gpu.capture(|it| {
        volume.fill(it, [0..2, 1..2, 0..2], 9)?;
        copy_part(it, &mut volume, [1, 0, 1], &image, [0..2, 1..3])?;
        copy_part(it, &mut flat, [0, 0, 0], &volume, [0..2, 0..2, 0..3])
    })?;
    drop(image);
    graph.launch(&gpu)?;
    assert_eq!(flat.to_vec(&gpu)?, [0, 0, 0, 9, 9, 0, 0, 2, 3, 9, 6, 7]);
    assert_eq!(volume.part_to_vec(&gpu, [0..2, 1..2, 1..2])?, [9, 6]);
    assert!(matches!(
        volume.fill(&gpu, [0..3, 0..1, 0..1], 0),
        Err(Error::OutOfRange { .. })
    ));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_pool_counts_keeps_and_trims_its_memory() -> Result {
    let gpu = gpu();
    let pool = MemoryPool::new(&gpu)?;
    pool.set_release_threshold(1 << 30)?;
    let x = pool.zeros::<i32>([1 << 20])?;
    assert_eq!(
        (pool.usage()?.used, pool.release_threshold()?),
        (4 << 20, 1 << 30)
    );
    assert_eq!(pool.access(gpu.device())?, Protection::ReadWrite);
    drop(x);
    gpu.synchronize()?;
    assert!(pool.usage()?.used == 0 && pool.usage()?.reserved >= 4 << 20);
    pool.trim_to(0)?;
    assert_eq!(pool.usage()?.reserved, 0);
    let mut last = pool.zeros::<i32>([4])?;
    drop(pool);
    add(&Probes::load(&gpu)?, &gpu, &mut last, 1)?;
    assert_eq!(last.to_vec(&gpu)?, [1; 4]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn two_mappings_of_one_memory_see_the_same_bytes() -> Result {
    let gpu = gpu();
    let memory = PhysicalMemory::new(&gpu, 1)?;
    let range = AddressRange::reserve(&gpu, 2 * memory.bytes())?;
    let mut first = unsafe { range.map(0, &memory)?.into_tensor::<i32>([2]) }?;
    assert!(matches!(range.map(0, &memory), Err(Error::Invalid { .. })));
    let mut second = range.map(memory.bytes(), &memory)?;
    second.set_access(gpu.device(), Protection::None)?;
    second.set_access(gpu.device(), Protection::ReadWrite)?;
    drop((range, memory));
    first.upload(&gpu, &[3, 4])?;
    assert_eq!(
        unsafe { second.into_tensor::<i32>([2]) }?.to_vec(&gpu)?,
        [3, 4]
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_tensor_grows_under_a_graph_without_moving() -> Result {
    let gpu = gpu();
    let (probes, mut x) = (
        Probes::load(&gpu)?,
        GrowableTensor::<i32>::with_capacity(&gpu, 1 << 36)?,
    );
    x.grow_to(4)?;
    let (address, graph) = (
        x.address(),
        gpu.capture(|it| add(&probes, it, x.view_mut(), 1))?,
    );
    graph.launch(&gpu)?;
    x.grow_to(3 << 20)?;
    graph.launch(&gpu)?;
    let values = x.to_vec(&gpu)?;
    assert_eq!(
        (x.address(), values.len(), &values[..4]),
        (address, 3 << 20, &[2; 4][..])
    );
    assert!(values[4..].iter().all(|&it| it == 0));
    Ok(())
}

#[test]
#[ignore = "needs a GPU, with no NVSwitch"]
fn multicast_is_refused_by_name_on_a_lone_gpu() -> Result {
    let gpu = gpu();
    assert!(!gpu.device().supports(Capability::Multicast)?);
    let error = Multicast::new(&gpu, 2, 1).unwrap_err();
    assert!(matches!(
        error,
        Error::Unsupported {
            capability: Capability::Multicast,
            ..
        }
    ));
    assert!(error.to_string().contains("NVSwitch"));
    Ok(())
}
