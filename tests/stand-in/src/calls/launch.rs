//! Launches, which are checked and noted. One that the driver would refuse is a misuse.

use std::slice;

use super::{Code, INVALID_VALUE, give};
use crate::{Launch, Node, State};

/// A `CUlaunchConfig`.
#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    stream: usize,
    attributes: *const Attribute,
    count: u32,
}

/// A `CUlaunchAttribute`.
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

/// # Safety
/// `config` must point to a configuration, and that to its attributes.
unsafe fn read(config: *const Config) -> Launch {
    // SAFETY: the caller vouches for both.
    let (config, attributes) = unsafe {
        let config = &*config;
        let count = config.count as usize;
        (config, slice::from_raw_parts(config.attributes, count))
    };
    let value = |id| attributes.iter().find(|it| it.id == id).map(|it| it.value);
    let flag = |id| value(id).is_some_and(|value| value[0] != 0);
    Launch {
        cluster: value(4).map(|value| [value[0], value[1], value[2]]),
        cooperative: flag(2),
        programmatic: flag(6),
        ..plain(config.grid, config.block, config.shared, config.stream)
    }
}

fn plain(grid: [u32; 3], block: [u32; 3], shared: u32, stream: usize) -> Launch {
    Launch {
        grid,
        block,
        shared,
        stream,
        ..Launch::default()
    }
}

fn volume(axes: [u32; 3]) -> u64 {
    axes.into_iter().map(u64::from).product()
}

impl State {
    /// # Safety
    /// `params` must point to a value for each parameter of the kernel.
    unsafe fn launch(
        &mut self,
        function: usize,
        mut launch: Launch,
        params: *const *const u8,
    ) -> Result<(), Code> {
        let (handle, function) = (function, self.function(function)?);
        let (blocks, threads) = (volume(launch.grid), volume(launch.block));
        let is_valid = blocks > 0
            && (1..=function.max_threads().into()).contains(&threads)
            && launch.shared <= function.dynamic_shared
            && launch.cluster.map_or(1, volume) <= function.max_cluster.into()
            && (!launch.cooperative
                || blocks <= function.resident(threads as u32, launch.shared).into());
        if !is_valid {
            return Err(self.misuse(INVALID_VALUE, &format!("{launch:?} is out of bounds")));
        }
        for (index, &size) in function.kernel.params.iter().enumerate() {
            // SAFETY: the caller vouches for each parameter.
            let bytes = unsafe { slice::from_raw_parts(*params.add(index), size) };
            launch.args.push(bytes.to_vec());
        }
        self.stack = self.stack.max(function.kernel.local);
        launch.kernel = function.name;
        let (stream, function) = (launch.stream, handle);
        // SAFETY: the caller vouches for what the parameters name.
        unsafe { self.submit(stream, Node::Launch { function, launch }) }
    }
}

exports! {
    fn cuLaunchKernel(
        state, function: usize, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32,
        shared: u32, stream: usize, params: *const *const u8, _extra: usize,
    ) {
        let launch = plain([gx, gy, gz], [bx, by, bz], shared, stream);
        unsafe { state.launch(function, launch, params) }
    }

    fn cuLaunchCooperativeKernel(
        state, function: usize, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32,
        shared: u32, stream: usize, params: *const *const u8,
    ) {
        let launch = plain([gx, gy, gz], [bx, by, bz], shared, stream);
        unsafe { state.launch(function, Launch { cooperative: true, ..launch }, params) }
    }

    fn cuLaunchKernelEx(
        state, config: *const Config, function: usize, params: *const *const u8, _extra: usize,
    ) {
        unsafe { state.launch(function, read(config), params) }
    }

    fn cuOccupancyMaxPotentialClusterSize(
        state, out: *mut u32, function: usize, _config: *const Config,
    ) {
        unsafe { give(out, state.function(function)?.max_cluster) }
    }

    fn cuOccupancyMaxActiveClusters(state, out: *mut u32, function: usize, config: *const Config) {
        let launch = unsafe { read(config) };
        let blocks = state.function(function)?.resident(volume(launch.block) as u32, launch.shared);
        unsafe { give(out, blocks / launch.cluster.map_or(1, volume) as u32) }
    }
}
