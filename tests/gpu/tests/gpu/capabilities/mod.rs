//! The features that stand in for the Runtime API.
#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "each kernel gets buffers of its size"
)]

mod control;
mod green;
#[cfg(target_os = "linux")]
mod opengl;
#[cfg(unix)]
mod processes;
mod storage;
mod texture;
#[cfg(target_os = "linux")]
mod vulkan;

use cudakit::{Error, Launch, PtrMut, Queue};
use cudakit_gpu_tests::kernels::Probes;

/// Adds `amount` to the first four elements.
fn add<Q: Queue>(
    probes: &Probes,
    queue: &Q,
    x: impl PtrMut<i32, Q>,
    amount: i32,
) -> Result<(), Error> {
    Ok(unsafe { probes.add(queue, Launch::linear(4), x, 4, amount) }?)
}

/// `place` as a word, for a function of C to write to.
fn out<T>(place: &mut T) -> usize {
    std::ptr::from_mut(place).expose_provenance()
}

/// The function `name` of `library`, which stays open. `F` is its type, or `usize`.
#[cfg(target_os = "linux")]
fn symbol<F: Copy>(library: &str, name: &str) -> F {
    let library = unsafe { libloading::Library::new(library) }.unwrap();
    *unsafe { Box::leak(Box::new(library)).get(name) }.unwrap()
}

/// Any thread may hold these, which is part of what each promises.
#[cfg(unix)]
const _: () = {
    use cudakit::{control::*, interop::*, storage::*, texture::*};

    const fn is_send<T: Send>() {}
    const fn is_shared<T: Send + Sync>() {}
    is_send::<GraphBuilder>();
    is_shared::<(Callback<()>, GreenContext, KernelLibrary)>();
    is_shared::<(MemoryPool, PhysicalMemory, Mapping, Multicast)>();
    is_shared::<(ManagedTensor<u8>, GrowableTensor<u8>, PitchedBuffer<u8>)>();
    is_shared::<(Array<u8>, Texture, Surface, TensorMap, TensorMapMut)>();
    is_shared::<(SharedEvent, ExternalMemory, ExternalSemaphore, GlResource)>();
    is_shared::<(cudakit::Libraries, cudakit::dnn::Plan)>();
};
