//! Each shape of launch, and the limits that the real driver reports.

use cudakit::{Jit, KernelErrorKind, Launch, ModuleRequest, Policy, load_artifact};
use cudakit_gpu_tests::{
    gpu,
    kernels::{Area, Shapes},
};

use crate::Result;

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_sees_the_grid_and_block_asked_for() -> Result {
    let gpu = gpu();
    let shapes = Shapes::load(&gpu)?;
    let fullest = shapes.kernel("geometry")?.occupancy_block_size(0)?;
    assert!(fullest >= 64 && fullest % 32 == 0);
    for (launch, expected) in [
        (Launch::new((2, 3, 4), (5, 6, 7)), [2, 3, 4, 5, 6, 7, 5040]),
        (Launch::linear(1000), [4, 1, 1, 256, 1, 1, 1024]),
        (Launch::by_occupancy(1), [1, 1, 1, fullest, 1, 1, fullest]),
        (Launch::linear(0), [0; 7]),
    ] {
        let mut out = gpu.stream().alloc_zeros(7)?;
        // SAFETY: the kernel writes seven elements.
        unsafe { shapes.geometry(&gpu, launch, &mut out) }?;
        assert_eq!(gpu.stream().clone_dtoh(&out)?, expected);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_block_gets_all_the_shared_memory_that_the_device_has() -> Result {
    let gpu = gpu();
    let shapes = Shapes::load(&gpu)?;
    let most = shapes.kernel("reverse")?.max_dynamic_shared_memory();
    assert!(most > 200 << 10);
    for bytes in [47 << 10, 48 << 10, most, 4] {
        let n = bytes as i32 / 4;
        let mut x = gpu.stream().clone_htod(&Vec::from_iter(0..n))?;
        let launch = Launch::new(1, 256).shared_memory(bytes);
        // SAFETY: the buffer and the shared memory each hold `n` elements.
        unsafe { shapes.reverse(&gpu, launch, &mut x, n) }?;
        assert_eq!(gpu.stream().clone_dtoh(&x)?, Vec::from_iter((1..=n).rev()));
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_largest_block_that_an_error_names_does_launch() -> Result {
    let gpu = gpu();
    let shapes = Shapes::load(&gpu)?;
    let mut x = gpu.stream().alloc_zeros(120)?;
    // SAFETY: the kernel touches 120 elements, and every thread writes the same values.
    let mut launch = |threads: u32| unsafe { shapes.hungry(&gpu, Launch::new(1, threads), &mut x) };
    let error = launch(1024).unwrap_err();
    let &KernelErrorKind::BlockTooLarge { max_threads, .. } = error.kind() else {
        panic!("{error}");
    };
    launch(max_threads)?;
    Ok(gpu.synchronize()?)
}

#[test]
#[ignore = "needs a GPU"]
fn the_largest_cooperative_grid_synchronises() -> Result {
    let gpu = gpu();
    let shapes = Shapes::load(&gpu)?;
    let most = shapes.kernel("roll_call")?.resident_blocks(128, 0)?;
    let roll_call = |launch: Launch, blocks: u64| -> Result {
        let mut count = gpu.stream().alloc_zeros(1)?;
        let mut seen = gpu.stream().alloc_zeros(blocks as usize)?;
        // SAFETY: there is one element for each block, and the launch is cooperative.
        unsafe { shapes.roll_call(&gpu, launch.cooperative(), &mut count, &mut seen) }?;
        assert_eq!(
            gpu.stream().clone_dtoh(&seen)?,
            vec![blocks as u32; blocks as usize]
        );
        Ok(())
    };
    roll_call(Launch::new(most, 128), most)?;
    roll_call(Launch::new(64, 128).cluster(2), 64)?;
    let error = roll_call(Launch::new(most + 1, 128), most + 1).unwrap_err();
    assert!(error.to_string().contains(&format!("{most} run at once")));
    Ok(())
}

/// Checks that `kernel` ran as 32 blocks in clusters of `size`.
fn check_clusters(kernel: &str, launch: Launch, size: u32) -> Result {
    let gpu = gpu();
    let kernel = Shapes::load(&gpu)?.kernel(kernel)?;
    // With room to spare, where blocks that should not exist would show.
    let mut out = gpu.stream().alloc_zeros::<u32>(128)?;
    // SAFETY: each block writes one element.
    unsafe { kernel.launch(&gpu, launch, (&mut out,)) }?;
    let next = (0..32).map(|block| block / size * size + (block + 1) % size);
    assert_eq!(
        gpu.stream().clone_dtoh(&out)?,
        Vec::from_iter(next.chain([0; 96]))
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn blocks_of_a_cluster_share_their_memory() -> Result {
    // Sixteen is more than every device has, and needs opting in.
    for size in [1, 4, 16] {
        check_clusters("any_cluster", Launch::new(32, 64).cluster(size), size)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernels_own_cluster_size_is_used_and_enforced() -> Result {
    check_clusters("pair_cluster", Launch::covering(31 * 64, 64), 2)?;
    let error = check_clusters("pair_cluster", Launch::new(32, 64).cluster(4), 4).unwrap_err();
    assert!(error.to_string().contains("requires clusters of 2x1x1"));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_grid_counts_blocks_even_where_the_driver_counts_clusters() -> Result {
    check_clusters("sized_cluster", Launch::linear(32 * 64), 2)
}

/// Runs a producer and then its consumer, as `second` says. Gives the consumer's result, and whether
/// it started before the producer had ended.
fn produce_and_consume(second: Launch) -> Result<(i32, bool)> {
    let default = gpu();
    // SAFETY: the buffers below are used on one stream. Events between two kernels would part them.
    unsafe { default.context().disable_event_tracking() };
    let gpu = cudakit::Gpu::from_stream(default.context().new_stream()?)?;
    let (shapes, stream, one) = (Shapes::load(&gpu)?, gpu.stream(), Launch::new(1, 1));
    // Finding a kernel for the first time can wait for the device.
    shapes.kernel("consumer")?;
    let [mut started, mut saw, mut value] = [(); 3].map(|()| stream.alloc_zeros(1).unwrap());
    // SAFETY: each buffer has its one element, and the consumer waits before it reads `value`.
    unsafe {
        shapes.producer(&gpu, one, &mut started, &mut saw, &mut value)?;
        shapes.consumer(&gpu, second, &mut started, &mut value)?;
    }
    Ok((
        stream.clone_dtoh(&value)?[0],
        stream.clone_dtoh(&saw)? != [0],
    ))
}

#[test]
#[ignore = "needs a GPU"]
fn a_dependent_kernel_sees_the_result_of_the_one_before() -> Result {
    let (value, _) = produce_and_consume(Launch::new(1, 1).programmatic_dependent())?;
    assert_eq!(value, 84);
    Ok(())
}

#[test]
#[ignore = "needs a GPU, with no sanitizer to run its kernels one by one"]
fn a_dependent_kernel_starts_early_only_when_allowed() -> Result {
    let one = Launch::new(1, 1);
    assert_eq!(produce_and_consume(one)?, (84, false));
    assert_eq!(
        produce_and_consume(one.programmatic_dependent())?,
        (84, true)
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_of_a_higher_tier_is_absent_from_a_lower_one() -> Result {
    let gpu = gpu();
    let policy = Policy::new().jit(Jit::Force).max_tier("80".parse()?);
    let request = ModuleRequest::select(Area::Shapes, gpu.attributes(), &policy)?;
    let module = load_artifact(&gpu, request)?;
    module.kernel("geometry")?;
    let error = module.kernel("any_cluster").unwrap_err();
    assert!(matches!(error.kind(), KernelErrorKind::NotInTier { .. }));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_and_the_host_see_each_others_writes_to_variables() -> Result {
    let gpu = gpu();
    let shapes = Shapes::load(&gpu)?;
    let (offsets, total) = (shapes.offsets()?, shapes.total()?);
    assert_eq!(offsets.read(&gpu)?, [1, 2, 3, 4]);
    offsets.write_slice(&gpu, 1, &[20, 30])?;
    offsets.write_slice(&gpu, 4, &[])?;
    total.write(&gpu, &1000)?;
    // SAFETY: each of the four threads reads one offset.
    unsafe { shapes.add_offsets(&gpu, Launch::new(1, 4)) }?;
    assert_eq!(total.read(&gpu)?, 1055);
    Ok(())
}
