//! Tensors that take turns with their memory, within one recording.

use std::{marker::PhantomData, sync::Arc};

use super::{DeviceTensor, shape::Shape};
use crate::{
    device::Gpu, driver::context::Relaxed, error::Error, size::byte_count, types::AnyBits,
};

/// A block is not given to a tensor this many times smaller, which would keep a large one from it.
const MAX_SLACK: usize = 4;

/// Blocks of memory, each lent to one tensor at a time.
#[derive(Debug)]
pub(crate) struct Temporaries {
    gpu: Gpu,
    blocks: Vec<Block>,
}

#[derive(Debug)]
struct Block {
    memory: DeviceTensor<u8>,
    /// Shared with the tensor that has the block.
    lease: Arc<()>,
}

impl Temporaries {
    pub(crate) fn new(gpu: &Gpu) -> Self {
        Self {
            gpu: gpu.clone(),
            blocks: Vec::new(),
        }
    }

    /// A tensor in the smallest free block that fits, or else in a new one. It holds whatever the
    /// block's last tensor left.
    pub(crate) fn take<T: AnyBits>(&mut self, shape: &[usize]) -> Result<DeviceTensor<T>, Error> {
        const { assert!(align_of::<T>() <= 256, "memory is aligned to 256 bytes") };
        let shape = Shape::new(shape)?;
        let bytes = byte_count::<T>(shape.len())?;
        let sizes = bytes..=bytes.saturating_mul(MAX_SLACK);
        let lend = |block: &Block| DeviceTensor {
            allocation: Arc::clone(&block.memory.allocation),
            shape,
            _lease: Some(Arc::clone(&block.lease)),
            element: PhantomData,
        };
        let free = self.blocks.iter_mut().filter_map(|block| {
            let is_free = Arc::get_mut(&mut block.lease).is_some()
                && !block.memory.allocation.order.is_bound();
            (is_free && sizes.contains(&block.memory.len())).then_some(&*block)
        });
        if let Some(block) = free.min_by_key(|block| block.memory.len()) {
            return Ok(lend(block));
        }
        // A capture in a stricter mode would refuse the allocation.
        let _relaxed = Relaxed::new();
        let block = Block {
            memory: DeviceTensor::zeros(&self.gpu, [bytes])?,
            lease: Arc::default(),
        };
        let tensor = lend(&block);
        self.blocks.push(block);
        Ok(tensor)
    }
}
