//! `cargo cudakit`, for the tests to run.

fn main() -> std::process::ExitCode {
    cudakit_build::cli::main()
}
