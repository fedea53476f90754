//! Other threads, other contexts and other streams.

use std::{sync::Arc, thread};

use cudakit::{
    Aliased, Gpu, Launch,
    cudarc::driver::{CudaContext, CudaStream, result::ctx},
};
use cudakit_gpu_tests::{gpu, kernels::Shapes};
use kernels_example::kernels::Math;

use crate::Result;

/// Passes a number back and forth between cudarc's copies on `home` and slow kernels on `away`.
fn relay(shapes: &Shapes, home: &Arc<CudaStream>, away: &CudaStream) -> Result {
    let one = Launch::new(1, 1);
    let (mut from, mut to) = (home.clone_htod(&[1])?, home.alloc_zeros(1)?);

    // SAFETY: each buffer has its one element.
    unsafe { shapes.slow_increment(away, one, &from, &mut to) }?;
    // This must wait for the kernel's read, and the next for its write.
    home.memset_zeros(&mut from)?;
    assert_eq!(home.clone_dtoh(&to)?, [2]);

    // SAFETY: each buffer has its one element.
    unsafe { shapes.slow_increment(home, one, &to, &mut from) }?;
    let both = Aliased::new(&mut from);
    // SAFETY: as above, and the kernel's pointers may be equal.
    unsafe { shapes.slow_increment(away, one, &both, &both) }?;
    assert_eq!(home.clone_dtoh(&from)?, [4]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn launches_are_ordered_with_cudarcs_work_on_other_streams() -> Result {
    let gpu = gpu();
    let shapes = Shapes::load(&gpu)?;
    let (first, second) = (gpu.context().new_stream()?, gpu.context().new_stream()?);
    relay(&shapes, gpu.stream(), &first)?;
    relay(&shapes, &first, &second)
}

#[test]
#[ignore = "needs a GPU"]
fn launches_are_ordered_where_cudarc_itself_tracks_nothing() -> Result {
    let gpu = gpu();
    let shapes = Shapes::load(&gpu)?;
    let theirs = CudaContext::new(0)?.new_stream()?;
    relay(&shapes, &theirs, gpu.stream())?;
    relay(&shapes, gpu.stream(), &theirs)
}

#[test]
#[ignore = "needs a GPU"]
fn many_threads_load_launch_and_drop_with_no_context_of_their_own() -> Result {
    let gpu = gpu();
    let shared = Math::load(&gpu)?;
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let own = Math::load(&gpu).unwrap();
                kernels_example::axpy(&gpu, &shared).unwrap();
                kernels_example::matmul(&gpu, &own).unwrap();
                thread::spawn(|| drop(own)).join().unwrap();
            });
        }
    });
    kernels_example::axpy(&gpu, &shared)
}

#[test]
#[ignore = "needs a GPU"]
fn an_applications_own_context_is_adopted_and_never_disturbed() -> Result {
    let gpu = gpu();
    let theirs = CudaContext::new_non_primary(0, 0)?;
    let adopted = Gpu::from_stream(theirs.new_stream()?)?;
    kernels_example::axpy(&adopted, &Math::load(&adopted)?)?;

    let shapes = Shapes::load(&gpu)?;
    // SAFETY: each of the four threads reads one offset.
    unsafe { shapes.add_offsets(&gpu, Launch::new(1, 4)) }?;
    assert_eq!(shapes.total()?.read(&gpu)?, 10);
    drop(shapes);
    assert_eq!(ctx::get_current()?, Some(theirs.cu_ctx()));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_outlives_the_handle_of_its_module() -> Result {
    let gpu = gpu();
    let (from, mut to) = (gpu.stream().clone_htod(&[1])?, gpu.stream().alloc_zeros(1)?);
    // SAFETY: each buffer has its one element.
    unsafe { Shapes::load(&gpu)?.slow_increment(&gpu, Launch::new(1, 1), &from, &mut to) }?;
    assert_eq!(gpu.stream().clone_dtoh(&to)?, [2]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_current_context_that_another_thread_destroyed_does_no_harm() -> Result {
    let gpu = gpu();
    let gone = CudaContext::new_non_primary(0, 0)?;
    let handle = gone.cu_ctx();
    thread::spawn(|| drop(gone)).join().unwrap();
    // They are kept, since cudarc makes a context current when it drops it.
    let mut opened = Vec::new();
    for _ in 0..5 {
        opened.push(Gpu::open(0)?);
        gpu.synchronize()?;
        // If the driver has freed what is left of the context, this writes over it.
        let _litter = Vec::from_iter((1..3000).map(|size| vec![0xa5_u8; size * 16]));
        assert_eq!(ctx::get_current()?, Some(handle));
    }
    kernels_example::axpy(&gpu, &Math::load(&gpu)?)
}
