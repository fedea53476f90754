//! A package's `build.rs`, which the tests run as Cargo would.

fn main() {
    cudakit_build::build();
}
