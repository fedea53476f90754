//! Memory, pools and semaphores that are shared as file descriptors.

use std::ffi::{c_int, c_uint, c_void};

entry_points! {
    pub(crate) fn cuMemExportToShareableHandle(
        file: *mut c_int, memory: u64, kind: c_uint, flags: u64,
    );
    pub(crate) fn cuMemImportFromShareableHandle(memory: *mut u64, file: usize, kind: c_uint);
    pub(crate) fn cuMemPoolExportToShareableHandle(
        file: *mut c_int, pool: *mut c_void, kind: c_uint, flags: u64,
    ) since 11.2;
    pub(crate) fn cuMemPoolImportFromShareableHandle(
        pool: *mut *mut c_void, file: usize, kind: c_uint, flags: u64,
    ) since 11.2;
    pub(crate) fn cuMemPoolExportPointer(token: *mut PoolToken, address: u64) since 11.2;
    pub(crate) fn cuMemPoolImportPointer(
        address: *mut u64, pool: *mut c_void, token: *mut PoolToken,
    ) since 11.2;
    pub(crate) fn cuImportExternalMemory(memory: *mut usize, source: *const MemorySource);
    pub(crate) fn cuExternalMemoryGetMappedBuffer(
        address: *mut u64, memory: usize, part: *const MemoryPart,
    );
    pub(crate) fn cuDestroyExternalMemory(memory: usize);
    pub(crate) fn cuImportExternalSemaphore(semaphore: *mut usize, source: *const SemaphoreSource);
    pub(crate) fn cuSignalExternalSemaphoresAsync(
        semaphores: *const usize, signals: *const Signal, count: c_uint, stream: usize,
    );
    pub(crate) fn cuWaitExternalSemaphoresAsync(
        semaphores: *const usize, waits: *const Wait, count: c_uint, stream: usize,
    );
    pub(crate) fn cuDestroyExternalSemaphore(semaphore: usize);
}

structs! {
    struct PoolToken as CUmemPoolPtrExportData {
        bytes as "reserved": [u8; 64],
    }

    struct MemorySource as CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
        kind as "type": c_uint,
        _padding: u32,
        file as "handle.fd": c_int,
        _name: usize,
        bytes as "size": u64,
        flags as "flags": c_uint,
        _reserved: [u32; 16],
    }

    struct MemoryPart as CUDA_EXTERNAL_MEMORY_BUFFER_DESC {
        _offset: u64,
        bytes as "size": u64,
        _rest: [u32; 17],
    }

    struct SemaphoreSource as CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC {
        kind as "type": c_uint,
        _padding: u32,
        file as "handle.fd": c_int,
        _name: usize,
        _rest: [u32; 17],
    }

    struct Signal as CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS {
        value as "params.fence.value": u64,
        _rest: [u64; 17],
    }

    struct Wait as CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS {
        value as "params.fence.value": u64,
        _rest: [u64; 17],
    }
}

constants! {
    CUDA_EXTERNAL_MEMORY_DEDICATED = 1,
    CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD = 1,
    CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD = 1,
    CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD = 9,
}
