//! Helpers that know nothing of projects, toolkits or bundles.

pub(crate) mod demangle;
pub(crate) mod env;
pub(crate) mod folders;
pub(crate) mod jobs;
pub(crate) mod limits;
pub(crate) mod memory;
pub(crate) mod process;
pub(crate) mod progress;
pub(crate) mod report;
pub(crate) mod sync;
pub(crate) mod temporary;
pub(crate) mod words;
