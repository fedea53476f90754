//! The `cargo cudakit` command, built where this package's tests can find it.

fn main() -> std::process::ExitCode {
    cudakit_build::cli::main()
}
