//! Memory that is not from the context's pools, and how it goes back.

use std::{any::Any, fmt, sync::Arc};

use cudarc::driver::CudaStream;

use super::Order;
use crate::driver::context::Current;

type Release = Box<dyn FnOnce(&Current, &CudaStream) + Send + Sync>;

/// What keeps an [`Allocation`](super::Allocation)'s memory alive.
pub(crate) struct Backing {
    in_order: Option<Release>,
    owner: Box<dyn Any + Send + Sync>,
}

impl Backing {
    /// Memory that dropping `owner` frees, once the host has waited for its uses.
    pub(crate) fn new(owner: impl Any + Send + Sync) -> Self {
        Self {
            in_order: None,
            owner: Box::new(owner),
        }
    }

    /// Memory that `release` gives back on a stream which comes after its uses. The host does not
    /// wait, and then drops `owner`.
    #[cfg(feature = "storage")]
    pub(crate) fn in_order(
        owner: impl Any + Send + Sync,
        release: impl FnOnce(&Current, &CudaStream) + Send + Sync + 'static,
    ) -> Self {
        Self {
            in_order: Some(Box::new(release)),
            owner: Box::new(owner),
        }
    }

    #[cfg(all(unix, feature = "interop"))]
    pub(super) fn owner<O: 'static>(&self) -> Option<&O> {
        self.owner.downcast_ref()
    }

    /// Gives the memory back after the uses in `order`.
    pub(super) fn release(self, order: Order, home: Arc<CudaStream>) {
        let Self { in_order, owner } = self;
        match in_order {
            None => order.drop_after_uses(owner),
            Some(release) => order.free_after_uses(home, move |current, last| {
                release(current, &last);
                drop(owner);
            }),
        }
    }
}

impl fmt::Debug for Backing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backing").finish_non_exhaustive()
    }
}
