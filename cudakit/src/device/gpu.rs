//! A device, ready for work.

use std::sync::Arc;

use cudakit_core::probe::DriverError;
use cudarc::driver::{CudaContext, CudaStream};

use super::{DeviceAttributes, Pools};
use crate::{
    driver::{Current, callback, context, device},
    telemetry::{Counters, Telemetry},
};

/// One context, one stream, and the attributes of their device.
///
/// Clones are cheap and share all three. Any thread may use one: each call makes the context
/// current, and then puts back any other that was.
///
/// ```no_run
/// let gpu = cudakit::Gpu::open(0)?;
/// println!("{}", gpu.attributes());
/// let x = gpu.stream().clone_htod(&[1.0_f32, 2.0, 3.0])?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("CUcontext", "CUstream", "cudaSetDevice"))]
#[derive(Debug, Clone)]
pub struct Gpu {
    stream: Arc<CudaStream>,
    pub(crate) attributes: Arc<DeviceAttributes>,
    pub(crate) pools: Arc<Pools>,
}

impl Gpu {
    /// Opens the device numbered `ordinal`, with its primary context and default stream.
    ///
    /// ```
    /// match cudakit::Gpu::open(0) {
    ///     Ok(gpu) => println!("using {}", gpu.attributes()),
    ///     Err(error) if error.is_no_gpu() => println!("using the CPU"),
    ///     Err(error) => eprintln!("the GPU cannot be used: {error}"),
    /// }
    /// ```
    ///
    /// # Errors
    /// There is no driver or no such device, or the driver will not start.
    pub fn open(ordinal: usize) -> Result<Self, DriverError> {
        // cudarc panics where the driver is missing, so our own calls go first.
        let attributes = Self::inspect(ordinal)?;
        let stream = context::primary(ordinal)?.default_stream();
        Ok(Self::new(stream, attributes))
    }

    /// Adopts an application's own stream, and the context that it belongs to.
    ///
    /// ```no_run
    /// use cudakit::{Gpu, cudarc::driver::CudaContext};
    ///
    /// let stream = CudaContext::new(0)?.new_stream()?;
    /// let gpu = Gpu::from_stream(stream)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// The driver does not answer for the stream's device.
    pub fn from_stream(stream: Arc<CudaStream>) -> Result<Self, DriverError> {
        let attributes = Self::inspect(stream.context().ordinal())?;
        Ok(Self::new(stream, attributes))
    }

    fn new(stream: Arc<CudaStream>, attributes: Arc<DeviceAttributes>) -> Self {
        Self {
            pools: Pools::of(stream.context(), &attributes),
            stream,
            attributes,
        }
    }

    fn inspect(ordinal: usize) -> Result<Arc<DeviceAttributes>, DriverError> {
        let attributes = DeviceAttributes::query(ordinal)?;
        context::preflight()?;
        Ok(Arc::new(attributes))
    }

    /// The number of devices that the driver sees, which is at least one.
    ///
    /// # Errors
    /// There is no driver or no device, or the driver will not start.
    pub fn count() -> Result<usize, DriverError> {
        device::count()
    }

    /// The context, as cudarc has it.
    pub fn context(&self) -> &Arc<CudaContext> {
        self.stream.context()
    }

    /// Makes the context current on this thread until the result is dropped.
    #[inline]
    pub(crate) fn enter(&self) -> Result<Current<'_>, DriverError> {
        Current::enter(self.context())
    }

    /// The stream, through which cudarc allocates and copies.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// The device's name, compute capability and limits.
    pub fn attributes(&self) -> &DeviceAttributes {
        &self.attributes
    }

    /// The memory pools, which all `Gpu`s of the context share.
    pub fn pools(&self) -> &Pools {
        &self.pools
    }

    /// What cudakit has done in the context, through any of its `Gpu`s. It calls no driver and takes
    /// no lock, so counters that other threads are changing can be a moment apart.
    pub fn telemetry(&self) -> Telemetry {
        self.counters().snapshot()
    }

    #[inline]
    pub(crate) fn counters(&self) -> &Arc<Counters> {
        &self.pools.counters
    }

    /// Waits for all work on the stream.
    ///
    /// # Errors
    /// That work failed, as when a kernel touched memory that is not its own.
    #[doc(alias("cuStreamSynchronize", "cudaStreamSynchronize"))]
    pub fn synchronize(&self) -> Result<(), DriverError> {
        self.enter()?.synchronize_stream(&self.stream)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        callback::keep_alive(&self.stream);
    }
}
