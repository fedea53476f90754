//! Memory and events that another process opens by a handle.

use std::ffi::c_uint;

entry_points! {
    pub(crate) fn cuIpcGetMemHandle(token: *mut MemoryToken, address: u64);
    pub(crate) fn cuIpcOpenMemHandle_v2(address: *mut u64, token: MemoryToken, flags: c_uint);
    pub(crate) fn cuIpcCloseMemHandle(address: u64);
    pub(crate) fn cuIpcGetEventHandle(token: *mut EventToken, event: usize);
    pub(crate) fn cuIpcOpenEventHandle(event: *mut usize, token: EventToken);
}

structs! {
    struct MemoryToken as CUipcMemHandle {
        bytes as "reserved": [u8; 64],
    }

    struct EventToken as CUipcEventHandle {
        bytes as "reserved": [u8; 64],
    }
}

constants! {
    CU_EVENT_INTERPROCESS = 4,
    CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1,
}
