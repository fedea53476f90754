//! Modules that are compiled at run time, through the cache.

use cudakit_core::hash::ArtifactHash;

use super::{Runtime, cache::Key};
use crate::{AreaSource, Error, Module, load_artifact};

impl<K> Runtime<K> {
    /// The module of [this PTX](AreaSource::from_ptx), which is loaded unless the cache has one of
    /// the same name and text. The policy applies to it as to any area.
    ///
    /// ```no_run
    /// # fn f<K>(runtime: cudakit::Runtime<K>, text: &str) -> Result<(), cudakit::Error> {
    /// let fused = runtime.load_ptx("fused", text)?.kernel("fused_add_relu")?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// The text is not PTX, does not fit the device, the driver or the policy, or does not compile.
    /// The driver's log is in the error.
    pub fn load_ptx(&self, name: &str, ptx: &str) -> Result<Module, Error> {
        let parts = ["ptx", name, ptx].map(|it| *ArtifactHash::of(it.as_bytes()).as_bytes());
        let inputs = ArtifactHash::of(parts.as_flattened());
        self.load_compiled(inputs, || AreaSource::from_ptx(name, ptx))
    }

    /// The module of what `compile` makes from `inputs`. Its time counts as the cost of a reload.
    pub(crate) fn load_compiled(
        &self,
        inputs: ArtifactHash,
        compile: impl FnOnce() -> Result<AreaSource, Error>,
    ) -> Result<Module, Error> {
        self.cache.get_or_load(Key::source(inputs), || {
            Ok(load_artifact(&self.gpu, self.request(compile()?)?)?)
        })
    }
}
