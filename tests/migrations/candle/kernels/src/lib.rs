//! Candle's CUDA kernels, built by cudakit.

use std::sync::Arc;

use cudakit::{Gpu, ModuleRequest, Policy, cudarc::driver::CudaStream};

#[rustfmt::skip] // The file comes from the published package.
pub mod ffi;

mod kernels {
    cudakit::include_kernels!();
}

/// A file of kernels that candle-core loads, and launches by name.
pub struct Module {
    id: Id,
    area: kernels::Area,
}

impl Module {
    /// Its place in [`ALL_IDS`].
    pub fn index(&self) -> usize {
        self.id as usize
    }

    /// The cubin for the stream's device, or PTX if the build has no cubin for it.
    pub fn image(&self, stream: &Arc<CudaStream>) -> Result<Vec<u8>, cudakit::Error> {
        let gpu = Gpu::from_stream(stream.clone())?;
        let request = ModuleRequest::select(self.area, gpu.attributes(), &Policy::new())?;
        Ok(request.image()?.into_owned())
    }
}

macro_rules! modules {
    ($($constant:ident: $id:ident,)*) => {
        #[repr(u32)]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Id {
            $($id,)*
        }

        pub const ALL_IDS: [Id; [$(Id::$id),*].len()] = [$(Id::$id),*];

        $(pub const $constant: Module = Module { id: Id::$id, area: kernels::Area::$id };)*
    };
}

modules! {
    AFFINE: Affine,
    BINARY: Binary,
    CAST: Cast,
    CONV: Conv,
    FILL: Fill,
    INDEXING: Indexing,
    QUANTIZED: Quantized,
    REDUCE: Reduce,
    SORT: Sort,
    TERNARY: Ternary,
    UNARY: Unary,
}
