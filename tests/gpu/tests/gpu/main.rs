//! cudakit on a real GPU of compute capability 9.0.

mod artifacts;
mod bundles;
mod capabilities;
mod contracts;
mod graphs;
mod hazards;
mod launches;
mod libraries;
mod runtimes;
mod streams;
mod tensors;
mod transfers;
mod tuning;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
