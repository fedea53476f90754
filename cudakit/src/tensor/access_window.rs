//! Keeping a tensor in the L2 cache from one kernel to the next.

use cudakit_core::probe::DriverError;

use super::TensorView;
use crate::{
    device::Gpu,
    driver::{launch::hints::Window, query::*},
    error::Error,
    launch::Launch,
    size::at_most,
    types::Capability,
};

/// Memory that a kernel should keep in the L2 cache for later ones, for [`Launch::access_window`].
/// Feature: `control`.
///
/// It borrows nothing: a window over freed memory is only a useless hint. The context sets no cache
/// aside for this until its limit `CU_LIMIT_PERSISTING_L2_CACHE_SIZE` is raised.
#[doc(alias = "cudaAccessPolicyWindow")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct AccessWindow(Window);

impl AccessWindow {
    /// A window in which `fraction` of the accesses persist, and the others are evicted first.
    ///
    /// # Errors
    /// [`Error::Unsupported`], `view` is larger than the device allows, or `fraction` is not from
    /// 0 to 1.
    pub fn new<T>(gpu: &Gpu, view: TensorView<'_, T>, fraction: f32) -> Result<Self, Error> {
        gpu.require(Capability::AccessWindows)?;
        if !(0.0..=1.0).contains(&fraction) {
            let reason = format!("{fraction} is not from 0 to 1");
            return Err(Error::invalid("the fraction", reason));
        }
        let device = gpu.device().raw();
        let max = device.numbered_attribute(CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE)?;
        let region = view.region();
        Ok(Self(Window {
            address: region.address,
            bytes: at_most("the window's size in bytes", region.bytes, max as usize)? as u32,
            fraction: fraction.to_bits(),
        }))
    }
}

impl Launch {
    /// Keeps what the kernel touches in `window` in the L2 cache. Feature: `control`.
    pub fn access_window(mut self, window: AccessWindow) -> Self {
        self.hints.window = Some(window.0);
        self
    }
}

impl Gpu {
    /// Lets the L2 cache evict all that access windows have made persist. Feature: `control`.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn reset_persisting_cache(&self) -> Result<(), DriverError> {
        let _current = self.enter()?;
        // SAFETY: it needs only a current context.
        unsafe { cuCtxResetPersistingL2Cache() }
    }
}
