//! The scratch memory of products.

use std::sync::{Arc, Mutex};

use cudakit_core::target::ComputeCapability;

use crate::{
    device::Gpu,
    driver::{callback, capture, context::Relaxed},
    error::Error,
    stream::Target,
    tensor::DeviceTensor,
};

/// Scratch memory that products take turns with.
pub(super) struct Workspace(DeviceTensor<u8>);

impl Workspace {
    /// The size that cuBLAS's documentation recommends.
    pub(super) fn bytes(gpu: &Gpu) -> usize {
        match gpu.attributes().compute_capability() >= ComputeCapability::new(9, 0) {
            true => 32 << 20,
            false => 4 << 20,
        }
    }

    #[cold]
    pub(super) fn new(gpu: &Gpu) -> Result<Self, Error> {
        // The memory would belong to that graph, and be gone with it.
        if capture::is_capturing(&gpu.enter()?, gpu.stream())? {
            let reason = "the application is capturing the `Gpu`'s stream, and it needs a new workspace; run it \
                          once before, or record it with `Gpu::capture`";
            return Err(Error::invalid("the product", reason));
        }
        let _relaxed = Relaxed::new();
        // SAFETY: only cuBLAS and cuBLASLt touch it, and ask for no initial contents.
        unsafe { DeviceTensor::uninit(gpu, [Self::bytes(gpu)]) }.map(Self)
    }

    /// Calls `enqueue` with its address and its size, and orders that work with its other uses.
    #[inline]
    pub(super) fn lend(
        &mut self,
        target: Target<'_>,
        enqueue: impl FnOnce(u64, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let bytes = self.0.len();
        target.lend(&mut &mut self.0, |address| enqueue(address, bytes))
    }

    /// [Lends](Self::lend) the one that all products share in the graph that `target` is recording.
    #[cold]
    pub(super) fn lend_of_graph(
        gpu: &Gpu,
        target: Target<'_>,
        enqueue: impl FnOnce(u64, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // The graph may hold one already, or have held one before this update.
        let found = target.retained.and_then(|retained| {
            let retained = retained.borrow();
            let mut objects = retained.objects.values().chain(&retained.inherited);
            objects.find_map(|it| Arc::clone(it).downcast().ok())
        });
        let workspace = match found {
            Some(workspace) => workspace,
            None => Arc::new(Mutex::new(Self::new(gpu)?)),
        };
        target.keep(|| Arc::clone(&workspace));
        callback::lock_or_refuse(&workspace, "a product")?.lend(target, enqueue)
    }
}
