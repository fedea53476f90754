//! A handle that one call of the driver destroys.

use std::sync::Arc;

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaContext;

use super::{context::Current, reclaim};

/// A handle and its context. Dropping it destroys the handle, with that context current.
///
/// Handles are integers here, so that any thread may hold them, as the driver allows.
#[derive(Debug)]
pub(crate) struct Owned<H: Copy + 'static = usize> {
    handle: H,
    destroy: unsafe fn(H) -> Result<(), DriverError>,
    context: Arc<CudaContext>,
}

impl<H: Copy + 'static> Owned<H> {
    /// Has `create` write a handle, with `context` current.
    ///
    /// # Safety
    /// If `create` succeeds, `destroy` must be safe to call on its handle when this is dropped.
    pub(crate) unsafe fn new(
        context: &Arc<CudaContext>,
        destroy: unsafe fn(H) -> Result<(), DriverError>,
        create: impl FnOnce(&mut H) -> Result<(), DriverError>,
    ) -> Result<Self, DriverError>
    where
        H: Default,
    {
        let (_current, mut handle) = (Current::enter(context)?, H::default());
        create(&mut handle)?;
        Ok(Self {
            handle,
            destroy,
            context: Arc::clone(context),
        })
    }

    pub(crate) fn get(&self) -> H {
        self.handle
    }

    #[cfg(feature = "storage")]
    pub(crate) fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    #[cfg(feature = "storage")]
    pub(crate) fn enter(&self) -> Result<Current<'_>, DriverError> {
        Current::enter(&self.context)
    }
}

impl<H: Copy + 'static> Drop for Owned<H> {
    fn drop(&mut self) {
        let (destroy, handle) = (self.destroy, self.handle);
        // SAFETY: whoever made it vouched for this call.
        reclaim::release(&self.context, move |_| _ = unsafe { destroy(handle) });
    }
}
