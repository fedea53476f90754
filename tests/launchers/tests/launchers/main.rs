//! What the generated Rust looks like, what the compiler makes of it, and what reaches the GPU.

mod compiler;
mod contracts;
mod contracts_gpu;
mod gpu;
mod names;
mod snapshots;
