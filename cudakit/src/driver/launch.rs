//! Starting kernels.

#[cfg_attr(not(feature = "control"), path = "launch/no_hints.rs")]
pub(crate) mod hints;

use std::{
    ffi::{c_int, c_uint, c_void},
    ptr,
};

use cudakit_core::probe::{DriverError, in_callback};
use cudarc::driver::CudaStream;
use hints::Hints;

use super::{Current, RawFunction, callback};

entry_points! {
    fn cuLaunchKernel(
        function: *mut c_void, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared: c_uint,
        stream: *mut c_void, params: *mut *mut c_void, extra: *mut *mut c_void,
    );
    fn cuLaunchCooperativeKernel(
        function: *mut c_void, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared: c_uint,
        stream: *mut c_void, params: *mut *mut c_void,
    );
    fn cuLaunchKernelEx(
        config: *const Config, function: *mut c_void, params: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) since 11.8;
    fn cuOccupancyMaxPotentialClusterSize(
        blocks: *mut c_int, function: *mut c_void, config: *const Config,
    ) since 11.8;
    fn cuOccupancyMaxActiveClusters(
        clusters: *mut c_int, function: *mut c_void, config: *const Config,
    ) since 11.8;
}

type Occupancy = unsafe fn(*mut c_int, *mut c_void, *const Config) -> Result<(), DriverError>;

/// A launch in the driver's own terms.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct RawLaunch {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared: u32,
    pub(crate) cluster: Option<[u32; 3]>,
    pub(crate) cooperative: bool,
    pub(crate) programmatic: bool,
    pub(crate) hints: Hints,
}

structs! {
    struct Config as CUlaunchConfig {
        grid as "gridDimX": [c_uint; 3],
        block as "blockDimX": [c_uint; 3],
        shared as "sharedMemBytes": c_uint,
        stream as "hStream": *mut c_void,
        attributes as "attrs": *const Attribute,
        count as "numAttrs": c_uint,
    }

    // The value is a union of 64 bytes.
    struct Attribute as CUlaunchAttribute {
        id as "id": c_uint,
        _padding: u32,
        value as "value": [u64; 8],
    }
}

constants! {
    CU_LAUNCH_ATTRIBUTE_COOPERATIVE = 2,
    CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION = 4,
    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
}

impl Attribute {
    /// The attribute `id` or, without a value, `CU_LAUNCH_ATTRIBUTE_IGNORE`. `T` has no padding.
    fn new<T: Copy>(id: c_uint, value: Option<T>) -> Self {
        const { assert!(size_of::<T>() <= 64 && align_of::<T>() <= 8) };
        let mut attribute = Self::default();
        if let Some(value) = value {
            attribute.id = id;
            // SAFETY: the union has the size and the alignment for it.
            unsafe { attribute.value.as_mut_ptr().cast::<T>().write(value) };
        }
        attribute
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
        current: &Current,
        function: &RawFunction,
        stream: &CudaStream,
        params: &mut [*mut c_void],
    ) -> Result<(), DriverError> {
        if callback::is_running() && !function.fits_stack(current)? {
            return Err(in_callback("cuLaunchKernel"));
        }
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

    /// The most blocks of this size that a cluster of `f` can have.
    pub(crate) fn largest_cluster(&self, _: &Current, f: &RawFunction) -> Result<u32, DriverError> {
        self.occupancy(f, cuOccupancyMaxPotentialClusterSize)
    }

    /// How many such clusters of `f` the device runs at once.
    pub(crate) fn active_clusters(&self, _: &Current, f: &RawFunction) -> Result<u32, DriverError> {
        self.occupancy(f, cuOccupancyMaxActiveClusters)
    }

    fn occupancy(&self, f: &RawFunction, query: Occupancy) -> Result<u32, DriverError> {
        let mut count = 0;
        // SAFETY: the configuration is whole, and either query writes one integer.
        self.with_config(ptr::null_mut(), |it| unsafe { query(&mut count, f.0, it) })?;
        Ok(count.unsigned_abs())
    }

    fn with_config<R>(&self, stream: *mut c_void, call: impl FnOnce(&Config) -> R) -> R {
        let flag = |id, is_set: bool| Attribute::new(id, is_set.then_some(1_i32));
        let overlap = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        let attributes = self.hints.append_to([
            Attribute::new(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, self.cluster),
            flag(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, self.cooperative),
            flag(overlap, self.programmatic),
        ]);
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
