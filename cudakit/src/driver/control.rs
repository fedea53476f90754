//! What the feature `control` calls: queries, callbacks, explicit graphs, libraries and green
//! contexts.

use std::ffi::{c_char, c_int, c_uint, c_void};

/// A `CUhostFn`, whose argument is a number.
pub(crate) type HostFn = extern "system" fn(usize);

entry_points! {
    pub(crate) fn cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: c_int) since 11.4;
    pub(crate) fn cuDeviceGetPCIBusId(text: *mut c_char, capacity: c_int, device: c_int);
    pub(crate) fn cuDeviceCanAccessPeer(can: *mut c_int, device: c_int, peer: c_int);
    pub(crate) fn cuCtxEnablePeerAccess(peer: usize, flags: c_uint);
    pub(crate) fn cuCtxDisablePeerAccess(peer: usize);
    pub(crate) fn cuMemcpyPeerAsync(
        to: u64, to_context: usize, from: u64, from_context: usize, bytes: usize, stream: usize,
    );
    pub(crate) fn cuCtxGetFlags(flags: *mut c_uint);
    pub(crate) fn cuCtxSetFlags(flags: c_uint) since 12.1;
    pub(crate) fn cuCtxResetPersistingL2Cache();
    pub(crate) fn cuPointerGetAttributes(
        count: c_uint, attributes: *const c_uint, values: *const *mut c_void, address: u64,
    );
    pub(crate) fn cuFuncGetAttribute(value: *mut c_int, attribute: c_uint, function: usize);
    pub(crate) fn cuGetProcAddress_v2(
        name: *const c_char, function: *mut *mut c_void, version: c_int, flags: u64,
        status: *mut c_uint,
    ) since 12.0;

    pub(crate) fn cuCtxGetStreamPriorityRange(least: *mut c_int, greatest: *mut c_int);
    pub(crate) fn cuStreamGetPriority(stream: usize, priority: *mut c_int);
    pub(crate) fn cuStreamSynchronize(stream: usize);
    pub(crate) fn cuStreamDestroy_v2(stream: usize);
    pub(crate) fn cuStreamWaitEvent(stream: usize, event: usize, flags: c_uint);
    pub(crate) fn cuEventRecord(event: usize, stream: usize);
    pub(crate) fn cuLaunchHostFunc(stream: usize, function: HostFn, data: usize);

    pub(crate) fn cuGraphCreate(graph: *mut *mut c_void, flags: c_uint);
    pub(crate) fn cuGraphClone(clone: *mut *mut c_void, graph: *mut c_void);
    pub(crate) fn cuGraphAddEmptyNode(
        node: *mut usize, graph: *mut c_void, after: *const usize, count: usize,
    );
    pub(crate) fn cuGraphAddChildGraphNode(
        node: *mut usize, graph: *mut c_void, after: *const usize, count: usize,
        child: *mut c_void,
    );
    pub(crate) fn cuUserObjectCreate(
        object: *mut usize, data: usize, destroy: HostFn, references: c_uint, flags: c_uint,
    ) since 11.3;
    pub(crate) fn cuUserObjectRelease(object: usize, references: c_uint) since 11.3;
    pub(crate) fn cuGraphRetainUserObject(
        graph: *mut c_void, object: usize, references: c_uint, flags: c_uint,
    ) since 11.3;

    pub(crate) fn cuLibraryLoadData(
        library: *mut usize, image: *const c_void,
        jit_options: usize, jit_values: usize, jit_count: c_uint,
        options: usize, values: usize, count: c_uint,
    ) since 12.0;
    pub(crate) fn cuLibraryGetModule(module: *mut *mut c_void, library: usize) since 12.0;
    pub(crate) fn cuLibraryUnload(library: usize) since 12.0;

    pub(crate) fn cuDeviceGetDevResource(device: c_int, resource: *mut Resource, kind: c_uint)
        since 12.4;
    pub(crate) fn cuDevSmResourceSplitByCount(
        groups: *mut Resource, count: *mut c_uint, whole: *const Resource, rest: *mut Resource,
        flags: c_uint, least: c_uint,
    ) since 12.4;
    pub(crate) fn cuDevResourceGenerateDesc(
        description: *mut usize, resources: *mut Resource, count: c_uint,
    ) since 12.4;
    pub(crate) fn cuGreenCtxCreate(
        context: *mut usize, description: usize, device: c_int, flags: c_uint,
    ) since 12.4;
    pub(crate) fn cuGreenCtxDestroy(context: usize) since 12.4;
    pub(crate) fn cuGreenCtxStreamCreate(
        stream: *mut usize, context: usize, flags: c_uint, priority: c_int,
    ) since 12.5;
}

structs! {
    struct Resource as CUdevResource {
        kind as "type": c_uint,
        _internal: [u8; 92],
        multiprocessors as "sm.smCount": c_uint,
        // The driver fills these bytes, so they must not be padding.
        _least: c_uint,
        _rest: [u64; 5],
    }

    struct AccessPolicyWindow as CUaccessPolicyWindow {
        address as "base_ptr": u64,
        bytes as "num_bytes": usize,
        hit_ratio as "hitRatio": f32,
        hit as "hitProp": c_uint,
        miss as "missProp": c_uint,
        _padding: u32,
    }
}

constants! {
    CUDA_ERROR_NOT_FOUND = 500,
    CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED = 704,
    CUDA_ERROR_PEER_ACCESS_NOT_ENABLED = 705,
    CU_ACCESS_PROPERTY_STREAMING = 1,
    CU_ACCESS_PROPERTY_PERSISTING = 2,
    CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY = 83,
    CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS = 89,
    CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED = 102,
    CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED = 103,
    CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE = 108,
    CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE = 109,
    CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED = 114,
    CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED = 115,
    CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES = 119,
    CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED = 125,
    CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED = 127,
    CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED = 132,
    CU_DEV_RESOURCE_TYPE_SM = 1,
    CU_GREEN_CTX_DEFAULT_STREAM = 1,
    CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW = 1,
    CU_LAUNCH_ATTRIBUTE_PRIORITY = 8,
    CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT = 14,
    CU_MEMORYTYPE_HOST = 1,
    CU_MEMORYTYPE_DEVICE = 2,
    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR = 1,
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    CU_POINTER_ATTRIBUTE_IS_MANAGED = 8,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR = 11,
    CU_POINTER_ATTRIBUTE_RANGE_SIZE = 12,
    CU_STREAM_CAPTURE_MODE_GLOBAL = 0,
    CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1,
    CU_STREAM_CAPTURE_MODE_RELAXED = 2,
    CU_STREAM_NON_BLOCKING = 1,
    CU_USER_OBJECT_NO_DESTRUCTOR_SYNC = 1,
}
