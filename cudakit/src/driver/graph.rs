//! Graphs, and their executable form.
//!
//! The driver does not synchronise calls on one graph, so neither type is `Sync`.

use std::{
    cell::Cell,
    ffi::{CStr, c_char, c_uint, c_void},
    marker::PhantomData,
    ptr,
    sync::Arc,
};

use cudakit_core::probe::DriverError;
use cudarc::driver::{CudaContext, CudaStream};

use super::{Current, Owned, callback, code};

entry_points! {
    fn cuGraphDestroy(graph: *mut c_void);
    fn cuGraphDebugDotPrint(graph: *mut c_void, path: *const c_char, flags: c_uint) since 11.3;
    fn cuGraphInstantiateWithFlags(executable: *mut *mut c_void, graph: *mut c_void, flags: u64)
        since 11.4;
    fn cuGraphExecDestroy(executable: usize);
    fn cuGraphExecUpdate_v2(executable: *mut c_void, graph: *mut c_void, info: *mut UpdateInfo) since 12.0;
    fn cuGraphLaunch(executable: *mut c_void, stream: *mut c_void);
}

/// The parameters of kernels, copies and fills.
const DOT_PARAMETERS: c_uint = 1 << 2 | 1 << 3 | 1 << 4;

structs! {
    struct UpdateInfo as CUgraphExecUpdateResultInfo {
        reason as "result": c_uint,
        _nodes: [usize; 2],
    }
}

/// A `CUgraph`, which belongs to no context.
#[derive(Debug)]
pub(crate) struct RawGraph(*mut c_void);

// SAFETY: any one thread may use a graph.
unsafe impl Send for RawGraph {}

impl RawGraph {
    /// # Safety
    /// `handle` must be a graph that no one else uses or destroys.
    pub(crate) unsafe fn own(handle: *mut c_void) -> Self {
        Self(handle)
    }

    pub(crate) fn handle(&self) -> *mut c_void {
        self.0
    }

    pub(crate) fn write_dot(&self, _: &Current, path: &CStr) -> Result<(), DriverError> {
        // SAFETY: the graph is live, and the path is a C string.
        unsafe { cuGraphDebugDotPrint(self.0, path.as_ptr(), DOT_PARAMETERS) }
    }
}

impl Drop for RawGraph {
    fn drop(&mut self) {
        let handle = self.0;
        // SAFETY: nothing uses the handle after this. Executables have their own copy.
        callback::outside(move || _ = unsafe { cuGraphDestroy(handle) });
    }
}

/// A `CUgraphExec`.
#[derive(Debug)]
pub(crate) struct Executable(Owned, PhantomData<Cell<()>>);

impl Executable {
    pub(crate) fn new(
        _: &Current,
        context: &Arc<CudaContext>,
        graph: &RawGraph,
    ) -> Result<Self, DriverError> {
        let mut handle = ptr::null_mut();
        // SAFETY: the graph is live, and the call writes one handle.
        unsafe { cuGraphInstantiateWithFlags(&mut handle, graph.0, 0) }?;
        // SAFETY: the executable is new, and a launch in flight outlives it.
        let owned = unsafe { Owned::new(context, handle.addr(), cuGraphExecDestroy) };
        Ok(Self(owned, PhantomData))
    }

    pub(crate) fn handle(&self) -> *mut c_void {
        self.0.get() as _
    }

    /// Takes the parameters of `graph`, or else stays as it is and gives the driver's reason, a
    /// `CUgraphExecUpdateResult`.
    pub(crate) fn update(&self, _: &Current, graph: &RawGraph) -> Result<Option<u32>, DriverError> {
        let mut info = UpdateInfo::default();
        // SAFETY: both are live, and the call writes one `UpdateInfo`.
        match unsafe { cuGraphExecUpdate_v2(self.handle(), graph.0, &mut info) } {
            Err(error) if error.code() == Some(code::GRAPH_EXEC_UPDATE_FAILURE) => {
                Ok(Some(info.reason))
            }
            Err(DriverError::MissingSymbol { .. }) => Ok(Some(info.reason)),
            other => other.map(|()| None),
        }
    }

    /// # Safety
    /// All that the graph's nodes refer to must stay alive until they have run.
    #[inline]
    pub(crate) unsafe fn launch(
        &self,
        _: &Current,
        stream: &CudaStream,
    ) -> Result<(), DriverError> {
        // SAFETY: both handles are live, and the caller vouches for the rest.
        unsafe { cuGraphLaunch(self.handle(), stream.cu_stream().cast()) }
    }
}
