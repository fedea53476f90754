//! Tests of the layer that serves the Runtime API, and of `HostCode`.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each calls a launcher of `kernels/`, or the driver, as its source asks"
)]

mod compare;
mod gpu;
mod sanitizers;
mod sources;
mod stand_in;

use std::{env, ffi::c_void, process::Command, ptr};

/// A command that runs the test `name` of this program in a process of its own.
fn rerun(name: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", name, "--include-ignored"]);
    command
}

/// A context that is not a primary one, and is current until it is dropped.
struct Created(*mut c_void);

impl Created {
    fn new() -> Self {
        type Create = unsafe extern "C" fn(*mut *mut c_void, u32, i32) -> u32;
        cudakit::Gpu::count().unwrap();
        let mut context = ptr::null_mut();
        let create = driver::<Create>("cuCtxCreate_v2");
        assert_eq!(unsafe { create(&mut context, 0, 0) }, 0);
        Self(context)
    }
}

impl Drop for Created {
    fn drop(&mut self) {
        let destroy = driver::<unsafe extern "C" fn(*mut c_void) -> u32>("cuCtxDestroy_v2");
        assert_eq!(unsafe { destroy(self.0) }, 0);
    }
}

fn current_context() -> *mut c_void {
    let get = driver::<unsafe extern "C" fn(*mut *mut c_void) -> u32>("cuCtxGetCurrent");
    let mut context = ptr::null_mut();
    assert_eq!(unsafe { get(&mut context) }, 0);
    context
}

/// The function `name` of the driver, which cudakit keeps loaded.
fn driver<F: Copy>(name: &str) -> F {
    let library = unsafe { libloading::Library::new("libcuda.so.1") }.unwrap();
    *unsafe { library.get(name) }.unwrap()
}
