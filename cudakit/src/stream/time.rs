//! The device's time for some work.

use std::time::Duration;

use cudarc::driver::CudaStream;

use crate::{
    device::Gpu,
    driver::{Current, Event, capture},
    error::Error,
};

impl Gpu {
    /// Runs `work`, waits for what it has enqueued on this `Gpu`, and gives the device's time for that.
    ///
    /// It is the time between two events on the stream. Earlier work is not counted, and any time that the
    /// device spends waiting for the host is. So leave out the first launch of a kernel, which loads it,
    /// and time the replay of a [graph](Self::capture) for kernels that are shorter than a launch, which takes
    /// the host about 3 us.
    ///
    /// ```no_run
    /// # let gpu = cudakit::Gpu::open(0)?;
    /// let mut x = cudakit::DeviceTensor::<f32>::zeros(&gpu, [1 << 24])?;
    /// let took = gpu.time(|queue| (0..100).try_for_each(|_| x.zero(queue)))?;
    /// println!("{:?} each", took / 100);
    /// # Ok::<(), cudakit::Error>(())
    /// ```
    ///
    /// # Errors
    /// The error of `work`; the work failed on the device; or the application is capturing the stream.
    #[doc(alias("cudaEventElapsedTime", "cuEventElapsedTime", "benchmark"))]
    pub fn time(&self, work: impl FnOnce(&Self) -> Result<(), Error>) -> Result<Duration, Error> {
        time(self.stream(), || work(self))
    }
}

/// As [`Gpu::time`], on any stream.
pub(crate) fn time(
    stream: &CudaStream,
    work: impl FnOnce() -> Result<(), Error>,
) -> Result<Duration, Error> {
    let enter = || Current::enter(stream.context());
    let current = enter()?;
    if capture::is_capturing(&current, stream)? {
        let reason = "it is being captured, so its work does not run; time the graph's replay";
        return Err(Error::invalid("the stream to time", reason));
    }
    let (start, end) = (
        Event::timed(&current, stream)?,
        Event::timed(&current, stream)?,
    );
    start.record(&current, stream)?;
    // The work may make another context current.
    drop(current);
    work()?;
    let current = enter()?;
    end.record(&current, stream)?;
    Ok(end.since(&current, &start)?)
}
