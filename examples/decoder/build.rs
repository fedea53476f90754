//! Compiles each file in `kernels/` for every default architecture.

fn main() {
    cudakit_build::build();
}
