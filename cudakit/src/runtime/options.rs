//! The settings of a runtime.

use cudakit_core::select::Policy;

use crate::LibraryPolicy;

/// The settings of a [`Runtime`](crate::Runtime).
///
/// ```
/// use cudakit::{Jit, Options, Policy};
///
/// let options = Options::new()
///     .policy(Policy::new().jit(Jit::Forbid))
///     .module_budget(64 << 20);
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) policy: Policy,
    pub(crate) module_budget: Option<usize>,
    pub(crate) libraries: LibraryPolicy,
}

impl Options {
    /// The default policy, a cache that keeps all it loads, and no library but the driver.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the limits on which artifact is chosen.
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// Sets which of cuBLAS, cuDNN and NVRTC may load, as a [`LibraryPolicy`] or a
    /// [`Profile`](crate::Profile). Calling them takes the feature `libraries`.
    pub fn libraries(mut self, policy: impl Into<LibraryPolicy>) -> Self {
        self.libraries = policy.into();
        self
    }

    /// Limits the cache to modules whose artifacts have `bytes` in all, uncompressed.
    ///
    /// A load that goes past it evicts the modules that were used longest ago and are cheapest to
    /// load again. Modules [in use](crate::LoadedArea::is_in_use) stay, even past the budget.
    pub fn module_budget(self, bytes: usize) -> Self {
        Self {
            module_budget: Some(bytes),
            ..self
        }
    }
}
