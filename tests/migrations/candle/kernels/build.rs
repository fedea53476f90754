fn main() {
    cudakit_build::build();
}
