//! Giving a graph a new recording.

use super::{Graph, Recorder};
use crate::{
    driver::{Current, Executable, RawGraph},
    error::Error,
    memory::Retained,
    util::lock,
};

/// Whether [`Graph::update`] patched the executable graph or built a new one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GraphUpdate {
    /// The driver patched the graph, which is the cheap way.
    InPlace,
    /// The driver could not patch it, so it was built anew.
    Rebuilt(UpdateRefusal),
}

/// Why the driver could not patch a graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum UpdateRefusal {
    /// There are other nodes or edges.
    #[error("the nodes or edges changed")]
    Topology,
    /// A node does another kind of work.
    #[error("a node changed its type")]
    NodeType,
    /// A node has a kernel that cannot take the old one's place.
    #[error("a kernel changed in a way that the driver cannot patch")]
    Function,
    /// A parameter changed that is fixed once a graph is built.
    #[error("a parameter changed in a way that the driver cannot patch")]
    Parameters,
    /// A launch attribute changed.
    #[error("an attribute changed in a way that the driver cannot patch")]
    Attributes,
    /// The driver gives no more specific reason.
    #[error("the driver cannot patch a node")]
    Unsupported,
}

impl UpdateRefusal {
    /// From a `CUgraphExecUpdateResult`.
    pub(crate) fn from_code(code: u32) -> Self {
        match code {
            2 => Self::Topology,
            3 => Self::NodeType,
            4 | 7 => Self::Function,
            5 => Self::Parameters,
            8 => Self::Attributes,
            _ => Self::Unsupported,
        }
    }
}

impl Graph {
    /// Replaces the graph's work with a new [capture](crate::Gpu::capture). Replays that are already
    /// enqueued keep the old work.
    ///
    /// Where only arguments, buffers or sizes differ, the driver patches the graph in place. If the
    /// new work no longer uses a module or a kept object, this waits for earlier replays.
    ///
    /// # Errors
    /// The error of `record`, or the driver refuses the recording. The graph is left as it was.
    #[doc(alias = "cudaGraphExecUpdate")]
    pub fn update(
        &mut self,
        record: impl FnOnce(&Recorder) -> Result<(), Error>,
    ) -> Result<GraphUpdate, Error> {
        let (raw, retained) = Recorder::record(&self.gpu, |recorder| {
            recorder.inherit(self.objects.values().cloned());
            record(recorder)
        })?;
        // SAFETY: a recorder holds all that its work refers to.
        unsafe { self.replace(raw, retained) }
    }

    /// # Safety
    /// As for [`new`](Self::new).
    pub(crate) unsafe fn replace(
        &mut self,
        raw: RawGraph,
        retained: Retained,
    ) -> Result<GraphUpdate, Error> {
        if !self
            .objects
            .keys()
            .all(|it| retained.objects.contains_key(it))
        {
            self.order.wait_on_host()?;
        }
        let context = self.gpu.context();
        let current = Current::enter(context)?;
        let mut handles = lock(&self.handles);
        let update = match handles.executable.update(&current, &raw)? {
            None => GraphUpdate::InPlace,
            Some(reason) => {
                handles.executable = Executable::new(&current, context, &raw)?;
                GraphUpdate::Rebuilt(UpdateRefusal::from_code(reason))
            }
        };
        (handles.raw, handles.sole_stream) = (raw, None);
        self.addresses = handles.addresses();
        self.buffers = retained.buffers.into_values().collect();
        self.objects = retained.objects;
        Ok(update)
    }
}
