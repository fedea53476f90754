//! Launch attributes, which change how fast a kernel runs and never what it computes.

use cudakit_core::probe::DriverError;

use super::Capability;
use crate::{
    Error, Gpu, Launch, TensorView,
    driver::{context::Current, control::*, launch::Window},
    size::at_most,
};

/// Memory that a kernel should keep in the L2 cache for later ones, for [`Launch::access_window`].
///
/// It borrows nothing: a window over freed memory is only a useless hint. The context sets no cache
/// aside for this until its limit `CU_LIMIT_PERSISTING_L2_CACHE_SIZE` is raised.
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
    /// Gives the kernel a priority of its own, in place of its stream's. Lower is more urgent, and
    /// the driver clamps it to [`Gpu::stream_priorities`].
    ///
    /// ```no_run
    /// use cudakit::{DeviceTensor, Gpu, Launch, control::AccessWindow};
    ///
    /// let gpu = Gpu::open(0)?;
    /// let table = DeviceTensor::<f32>::zeros(&gpu, [1 << 20])?;
    /// let launch = Launch::linear(4096)
    ///     .priority(-1)
    ///     .carve_out(50)
    ///     .access_window(AccessWindow::new(&gpu, table.view(), 1.0)?);
    /// # Ok::<(), cudakit::Error>(())
    /// ```
    pub fn priority(mut self, priority: i32) -> Self {
        self.hints.priority = Some(priority);
        self
    }

    /// Prefers to set `percent` of the most shared memory aside, and leave the rest to the L1 cache.
    /// More than 100 counts as 100. The launch needs a driver for CUDA 12.5.
    pub fn carve_out(mut self, percent: u8) -> Self {
        self.hints.carve_out = Some(percent.min(100));
        self
    }

    /// Keeps what the kernel touches in `window` in the L2 cache.
    pub fn access_window(mut self, window: AccessWindow) -> Self {
        self.hints.window = Some(window.0);
        self
    }
}

impl Gpu {
    /// Lets the L2 cache evict all that access windows have made persist.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn reset_persisting_cache(&self) -> Result<(), DriverError> {
        let _current = Current::enter(self.context())?;
        // SAFETY: it needs only a current context.
        unsafe { cuCtxResetPersistingL2Cache() }
    }
}
