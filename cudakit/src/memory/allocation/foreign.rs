//! Allocations whose memory is not from the context's pools.

use std::{
    any::Any,
    sync::{Arc, Mutex, OnceLock},
};

use super::{Allocation, Backing};
use crate::{
    device::Gpu,
    error::Error,
    memory::{Access, Order, StreamRef},
};

impl Backing {
    /// Memory that dropping `owner` frees, once the host has waited for its uses.
    pub(crate) fn new(owner: impl Any + Send + Sync) -> Self {
        Self {
            in_order: None,
            owner: Box::new(owner),
        }
    }
}

impl Allocation {
    /// Memory from elsewhere, whose first use comes after the work on the stream of `gpu`.
    ///
    /// # Safety
    /// That context must be able to read and write it until `backing` is released.
    pub(crate) unsafe fn adopt(
        gpu: &Gpu,
        address: u64,
        backing: Backing,
    ) -> Result<Arc<Self>, Error> {
        let adopted = Self {
            address,
            bytes: 0,
            guard: None,
            order: Order::new(gpu.context()),
            home: Arc::clone(gpu.stream()),
            pools: Arc::clone(&gpu.pools),
            registration: OnceLock::new(),
            address_hold: Mutex::default(),
            backing: Some(Box::new(backing)),
        };
        (adopted.order).around(StreamRef::Shared(gpu.stream()), Access::Write, || ())?;
        Ok(Arc::new(adopted))
    }
}
