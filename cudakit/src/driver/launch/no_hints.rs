//! Stands in for `hints.rs` without the feature `control`, so that a launch has no room for hints.

use cudakit_core::target::CudaVersion;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Hints {}

impl Hints {
    #[inline(always)]
    pub(crate) fn any(&self) -> bool {
        false
    }

    pub(crate) fn are_known_to(&self, _: CudaVersion) -> bool {
        true
    }

    pub(super) fn append_to<A>(&self, attributes: A) -> A {
        attributes
    }
}
