//! Convolutions with cuDNN: planned once, and then run or captured many times. Feature: `libraries`.
//!
//! ```no_run
//! use cudakit::{Conv2d, DeviceTensor, Gpu, Libraries, Null, Profile, dnn};
//!
//! let gpu = Gpu::open(0)?;
//! let libraries = Libraries::new(&gpu, Profile::Dnn);
//!
//! let conv = Conv2d::new([8, 3, 32, 32], [16, 3, 3, 3]).padding([1, 1]).bias(true).relu(true);
//! let plan = dnn::Plan::new(&libraries, &conv, &dnn::PlanOptions::new())?;
//!
//! let x = DeviceTensor::zeros(&gpu, [8, 3, 32, 32])?;
//! let w = DeviceTensor::zeros(&gpu, [16, 3, 3, 3])?;
//! let bias = DeviceTensor::zeros(&gpu, [16])?;
//! let mut y = DeviceTensor::zeros(&gpu, plan.output_shape())?;
//! plan.run(&gpu, &x, &w, &bias, Null, &mut y)?;
//! # Ok::<(), cudakit::Error>(())
//! ```

mod choose;
mod plan;
mod problem;

pub use choose::PlanOptions;
pub use plan::Plan;

use super::{
    api::cudnn::bindings::Api,
    handles::{HandleGuard, Handles},
};
use crate::{error::Error, stream::Target};

/// cuDNN in one context.
pub(super) type Dnn = Handles<Api>;

impl Dnn {
    /// A handle that enqueues on `target`.
    fn prepare(&self, target: Target<'_>) -> Result<HandleGuard<'_, Api>, Error> {
        let mut guard = self.take(target)?;
        // SAFETY: the handle is ours, and the stream is of its context.
        guard.set_stream(target, |handle, stream| unsafe {
            self.api.cudnnSetStream(handle, stream)
        })?;
        Ok(guard)
    }
}
