//! Launch attributes, which change how fast a kernel runs and never what it computes.

use cudakit_core::probe::DriverError;
use cudarc::driver::sys::CUfunction_attribute;

use super::{Kernel, Launch};
use crate::driver::{Current, function::cuFuncGetAttribute};

impl Launch {
    /// Gives the kernel a priority of its own, in place of its stream's. Lower is more urgent, and
    /// the driver clamps it to [`Gpu::stream_priorities`](crate::Gpu::stream_priorities).
    /// Feature: `control`.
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

    /// Prefers to set `percent` of the most shared memory aside, and leave the rest to the L1
    /// cache. More than 100 counts as 100. The launch needs a driver for CUDA 12.5.
    /// Feature: `control`.
    pub fn carve_out(mut self, percent: u8) -> Self {
        self.hints.carve_out = Some(percent.min(100));
        self
    }
}

impl Kernel {
    /// Any of its attributes, such as its bytes of local memory. Feature: `control`.
    ///
    /// # Errors
    /// The driver is too old to know the attribute.
    pub fn attribute(&self, attribute: CUfunction_attribute) -> Result<i32, DriverError> {
        let (_current, mut value) = (Current::enter(self.module().raw().context())?, 0);
        let function = self.cu_function().cast();
        // SAFETY: its module is loaded, and the call writes one integer.
        unsafe { cuFuncGetAttribute(&mut value, attribute as u32, function) }?;
        Ok(value)
    }
}
