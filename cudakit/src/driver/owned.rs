//! A handle that one call of the driver destroys.

use std::sync::Arc;

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaContext;

use super::reclaim;

/// The entry point that destroys a handle, such as `cuEventDestroy_v2`.
pub(crate) type Destroy<H> = unsafe fn(H) -> Result<(), DriverError>;

/// A handle and its context. Dropping it destroys the handle, with that context current.
///
/// Handles are integers here, so that any thread may hold them, as the driver allows.
#[derive(Debug)]
pub(crate) struct Owned<H: Copy + 'static = usize> {
    handle: H,
    destroy: Destroy<H>,
    pub(crate) context: Arc<CudaContext>,
}

impl<H: Copy + 'static> Owned<H> {
    /// # Safety
    /// `destroy` must be safe to call on `handle` when the result is dropped.
    pub(crate) unsafe fn new(context: &Arc<CudaContext>, handle: H, destroy: Destroy<H>) -> Self {
        let context = Arc::clone(context);
        Self {
            handle,
            destroy,
            context,
        }
    }

    #[inline]
    pub(crate) fn get(&self) -> H {
        self.handle
    }
}

impl<H: Copy + 'static> Drop for Owned<H> {
    fn drop(&mut self) {
        let (destroy, handle) = (self.destroy, self.handle);
        // SAFETY: whoever made it vouched for this call.
        reclaim::release(&self.context, move |_| _ = unsafe { destroy(handle) });
    }
}
