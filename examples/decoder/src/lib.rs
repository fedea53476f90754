//! A small Llama-style decoder. Running it needs a GPU, and cuBLASLt.
//!
//! | File | Shows |
//! |---|---|
//! | `kernels/llama.cu` | templates with contracts, which give safe, generic launchers |
//! | `checkpoint.rs` | a file of weights, uploaded once and viewed in place |
//! | `model.rs` | products through `Gemm`, a tuned kernel, and a cache that is split in two |
//! | `sequence.rs` | a prompt in one step, and then one graph that is replayed for each token |

#[forbid(unsafe_code)]
mod checkpoint;
#[forbid(unsafe_code)]
mod model;
#[forbid(unsafe_code)]
mod sequence;

mod kernels {
    cudakit::include_kernels!();
}

pub use checkpoint::{Checkpoint, Config};
pub use model::{Model, Number};
pub use sequence::Sequence;
