//! Starting kernels.

#[cfg(feature = "control")]
pub(super) mod hints;

use std::{
    ffi::{c_int, c_uint, c_void},
    ptr,
};

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaStream;
#[cfg(feature = "control")]
pub(crate) use hints::Hints;
#[cfg(feature = "control")]
pub(crate) use hints::Window;

use super::{context::Current, function::RawFunction};

entry_points! {
    fn cuLaunchKernel(
        function: *mut c_void,
        grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint,
        shared: c_uint,
        stream: *mut c_void,
        params: *mut *mut c_void,
        extra: *mut *mut c_void,
    );
    fn cuLaunchCooperativeKernel(
        function: *mut c_void,
        grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint,
        shared: c_uint,
        stream: *mut c_void,
        params: *mut *mut c_void,
    );
    fn cuLaunchKernelEx(
        config: *const Config,
        function: *mut c_void,
        params: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) since 11.8;
    fn cuOccupancyMaxPotentialClusterSize(
        blocks: *mut c_int,
        function: *mut c_void,
        config: *const Config,
    ) since 11.8;
    fn cuOccupancyMaxActiveClusters(
        clusters: *mut c_int,
        function: *mut c_void,
        config: *const Config,
    ) since 11.8;
}

/// A launch in the driver's own terms.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct RawLaunch {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared: u32,
    pub(crate) cluster: Option<[u32; 3]>,
    pub(crate) cooperative: bool,
    pub(crate) programmatic: bool,
    pub(crate) hints: Hints,
}

/// Without the feature that sets them, a launch has no hints, and no room for them.
#[cfg(not(feature = "control"))]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Hints {}

#[cfg(not(feature = "control"))]
impl Hints {
    #[inline(always)]
    pub(crate) fn any(&self) -> bool {
        false
    }

    pub(crate) fn are_known_to(&self, _: cudakit_core::target::CudaVersion) -> bool {
        true
    }
}

/// A `CUlaunchConfig`.
#[repr(C)]
struct Config {
    grid: [c_uint; 3],
    block: [c_uint; 3],
    shared: c_uint,
    stream: *mut c_void,
    attributes: *const Attribute,
    count: c_uint,
}

/// A `CUlaunchAttribute`, whose value is a union of 64 bytes.
#[repr(C, align(8))]
struct Attribute {
    id: c_uint,
    padding: u32,
    value: [u32; 16],
}

impl Attribute {
    const IGNORE: c_uint = 0;
    const COOPERATIVE: c_uint = 2;
    const CLUSTER_DIMENSION: c_uint = 4;
    const PROGRAMMATIC_STREAM_SERIALIZATION: c_uint = 6;

    fn new(id: c_uint, words: Option<[u32; 3]>) -> Self {
        let mut value = [0; 16];
        value[..3].copy_from_slice(&words.unwrap_or_default());
        Self {
            id: words.map_or(Self::IGNORE, |_| id),
            padding: 0,
            value,
        }
    }

    fn flag(id: c_uint, set: bool) -> Self {
        Self::new(id, set.then_some([1, 0, 0]))
    }
}

impl RawLaunch {
    /// Enqueues `function` through the oldest entry point that can express the launch.
    ///
    /// # Safety
    /// `params` must point to a value for each of the kernel's parameters, and the kernel must be
    /// safe to run with them.
    #[inline(always)]
    pub(crate) unsafe fn enqueue(
        &self,
        _: &Current,
        function: &RawFunction,
        stream: &CudaStream,
        params: &mut [*mut c_void],
    ) -> Result<(), DriverError> {
        let ([gx, gy, gz], [bx, by, bz], shared) = (self.grid, self.block, self.shared);
        let (f, stream) = (function.0, stream.cu_stream().cast());
        let (params, extra) = (params.as_mut_ptr(), ptr::null_mut());
        if self.cluster.is_some() || self.programmatic || self.hints.any() {
            // SAFETY: the configuration is whole, and the caller vouches for the rest.
            self.with_config(stream, |config| unsafe {
                cuLaunchKernelEx(config, f, params, extra)
            })
        } else if self.cooperative {
            // SAFETY: the handles are live, and the caller vouches for the rest.
            unsafe { cuLaunchCooperativeKernel(f, gx, gy, gz, bx, by, bz, shared, stream, params) }
        } else {
            // SAFETY: the handles are live, and the caller vouches for the rest.
            unsafe { cuLaunchKernel(f, gx, gy, gz, bx, by, bz, shared, stream, params, extra) }
        }
    }

    /// The most blocks of this size that a cluster of `function` can have.
    pub(crate) fn largest_cluster(
        &self,
        _: &Current,
        function: &RawFunction,
    ) -> Result<u32, DriverError> {
        let mut blocks = 0;
        // SAFETY: the configuration is whole, and the call writes one integer.
        self.with_config(ptr::null_mut(), |config| unsafe {
            cuOccupancyMaxPotentialClusterSize(&mut blocks, function.0, config)
        })?;
        Ok(blocks.unsigned_abs())
    }

    /// How many such clusters of `function` the device runs at once.
    pub(crate) fn resident_clusters(
        &self,
        _: &Current,
        function: &RawFunction,
    ) -> Result<u32, DriverError> {
        let mut clusters = 0;
        // SAFETY: the configuration is whole, and the call writes one integer.
        self.with_config(ptr::null_mut(), |config| unsafe {
            cuOccupancyMaxActiveClusters(&mut clusters, function.0, config)
        })?;
        Ok(clusters.unsigned_abs())
    }

    fn with_config<R>(&self, stream: *mut c_void, call: impl FnOnce(&Config) -> R) -> R {
        let attributes = [
            Attribute::new(Attribute::CLUSTER_DIMENSION, self.cluster),
            Attribute::flag(Attribute::COOPERATIVE, self.cooperative),
            Attribute::flag(
                Attribute::PROGRAMMATIC_STREAM_SERIALIZATION,
                self.programmatic,
            ),
        ];
        #[cfg(feature = "control")]
        let attributes = [attributes, self.hints.attributes()];
        #[cfg(feature = "control")]
        let attributes = attributes.as_flattened();
        call(&Config {
            grid: self.grid,
            block: self.block,
            shared: self.shared,
            stream,
            attributes: attributes.as_ptr(),
            count: attributes.len() as c_uint,
        })
    }
}

#[cfg(all(test, feature = "interop"))]
#[test]
fn structs_are_those_of_cuda_12_and_13() {
    super::abi::tests::check(
        &[
            layout!(Config as CUlaunchConfig {
                grid as "gridDimX",
                block as "blockDimX",
                shared as "sharedMemBytes",
                stream as "hStream",
                attributes as "attrs",
                count as "numAttrs",
            }),
            layout!(Attribute as CUlaunchAttribute { id as "id", value as "value" }),
        ]
        .concat(),
    );
}
