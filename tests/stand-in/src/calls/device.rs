//! Starting up, devices, and the names of errors.

use std::ffi::{CStr, c_char};

use super::{Code, INVALID_DEVICE, INVALID_VALUE, NO_DEVICE, give, give_text};
use crate::State;

pub(super) const MULTIPROCESSORS: u32 = 10;
pub(super) const TOTAL_MEMORY: usize = 8 << 30;
pub(super) const DEFAULT_SHARED: u32 = 48 << 10;
pub(super) const MAX_SHARED: u32 = 100 << 10;

const ERRORS: &[(Code, &CStr, &CStr)] = &[
    (1, c"CUDA_ERROR_INVALID_VALUE", c"invalid argument"),
    (2, c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory"),
    (209, c"CUDA_ERROR_NO_BINARY_FOR_GPU", c"no image fits"),
    (218, c"CUDA_ERROR_INVALID_PTX", c"the PTX does not compile"),
];

fn error(code: Code) -> Result<&'static (Code, &'static CStr, &'static CStr), Code> {
    ERRORS.iter().find(|it| it.0 == code).ok_or(INVALID_VALUE)
}

impl State {
    pub(super) fn capability(&self, device: u32) -> Result<u32, Code> {
        let capability = self.machine.devices.get(device as usize);
        capability.copied().ok_or(INVALID_DEVICE)
    }
}

exports! {
    fn cuInit(state, _flags: u32) {
        match state.machine.init {
            0 if state.machine.devices.is_empty() => Err(NO_DEVICE),
            0 => Ok(()),
            code => Err(code),
        }
    }

    fn cuDriverGetVersion(state, out: *mut u32) {
        unsafe { give(out, state.machine.driver) }
    }

    fn cuGetErrorName(state, code: Code, out: *mut *const c_char) {
        unsafe { give(out, error(code)?.1.as_ptr()) }
    }

    fn cuGetErrorString(state, code: Code, out: *mut *const c_char) {
        unsafe { give(out, error(code)?.2.as_ptr()) }
    }

    fn cuDeviceGetCount(state, out: *mut u32) {
        unsafe { give(out, state.machine.devices.len() as u32) }
    }

    fn cuDeviceGet(state, out: *mut u32, ordinal: u32) {
        state.capability(ordinal)?;
        unsafe { give(out, ordinal) }
    }

    fn cuDeviceGetName(state, out: *mut u8, capacity: u32, device: u32) {
        let name = format!("Stand-in {}", state.capability(device)?);
        unsafe { give_text(out, capacity as usize, &name) };
        Ok(())
    }

    fn cuDeviceTotalMem_v2(state, out: *mut usize, device: u32) {
        state.capability(device)?;
        unsafe { give(out, TOTAL_MEMORY) }
    }

    fn cuDeviceGetAttribute(state, out: *mut u32, attribute: u32, device: u32) {
        let capability = state.capability(device)?;
        let value = match attribute {
            1..=3 => 1024,            // threads in a block, and along x and y
            4 => 64,                  // along z
            5 => i32::MAX as u32,     // blocks along x
            6 | 7 => 65535,           // along y and z
            8 => DEFAULT_SHARED,
            16 => MULTIPROCESSORS,
            75 => capability / 10,
            76 => capability % 10,
            83 | 89 => 1,             // managed memory, and paging
            91 => u32::from(!state.remaps_registered_memory),
            95 => 1,                  // cooperative launch
            115 => u32::from(capability >= 60), // memory pools
            97 => MAX_SHARED,
            100 => 0,                 // the host's page tables
            102 => 1,                 // virtual memory
            132 if state.machine.driver >= 12010 => u32::from(capability >= 90), // multicast
            120 if state.machine.driver >= 11080 => u32::from(capability >= 90), // clusters
            _ => return Err(state.misuse(INVALID_VALUE, "this driver has no such attribute")),
        };
        unsafe { give(out, value) }
    }
}
