//! Choosing an artifact: a pure function of the artifacts, a device, a driver and a policy.

mod candidate;
mod policy;
mod selection;
#[cfg(test)]
mod tests;

pub use candidate::{Candidate, Rejection, candidate};
pub use policy::{Jit, Policy};
pub use selection::{Selection, select};
