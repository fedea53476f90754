//! Host callbacks, and the calls that wait for them as those of an H100 under driver 580 do.

use std::{
    sync::{Condvar, Mutex},
    thread,
};

use super::stand_in_state;

/// The calls that wait for the callbacks, and let other threads call meanwhile.
const WAITS: &[&str] = &[
    "cuCtxSynchronize",
    "cuStreamSynchronize",
    "cuEventSynchronize",
];
/// The calls that wait for the callbacks, and hold up every other call meanwhile.
const WAITS_LOCKED: &[&str] = &[
    "cuModuleLoadData",
    "cuModuleUnload",
    "cuMemFree_v2",
    "cuMemFreeHost",
    "cuMemHostUnregister",
    "cuMemcpyDtoH_v2",
];

static DRIVER_LOCK: Mutex<()> = Mutex::new(());
static RUNNING: Mutex<usize> = Mutex::new(0);
static ENDED: Condvar = Condvar::new();

/// Blocks for as long as the driver would block `function`.
pub(super) fn block(function: &str) {
    let lock = DRIVER_LOCK.lock().unwrap();
    let state = stand_in_state().lock().unwrap();
    let is_delayed = state.delayed_by_callbacks.contains(&function);
    drop(state);
    let lock = (is_delayed || WAITS_LOCKED.contains(&function)).then_some(lock);
    if (lock.is_some() || WAITS.contains(&function)) && *RUNNING.lock().unwrap() != 0 {
        stand_in_state().lock().unwrap().waits_for_callbacks += 1;
        drop(ENDED.wait_while(RUNNING.lock().unwrap(), |it| *it != 0));
    }
}

exports! {
    fn cuLaunchHostFunc(state, stream: usize, function: extern "C" fn(usize), data: usize) {
        state.enqueue(stream, None)?;
        *RUNNING.lock().unwrap() += 1;
        thread::spawn(move || {
            function(data);
            *RUNNING.lock().unwrap() -= 1;
            ENDED.notify_all();
        });
        Ok(())
    }
}
