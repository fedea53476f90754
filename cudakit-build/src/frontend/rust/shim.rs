//! A program, compiled during a build, that Cargo runs rustc through.
//!
//! Cargo hashes the absolute path of a dependency into its `-C metadata`, and rustc hashes that
//! into symbols. Replacing it makes the PTX the same from any folder.

use std::{env, process};

fn main() -> std::io::Result<()> {
    let mut arguments = Vec::from_iter(env::args_os().skip(1));
    let is_for_gpu = arguments.iter().any(|it| it == "nvptx64-nvidia-cuda");
    for argument in &mut arguments {
        if is_for_gpu && argument.as_encoded_bytes().starts_with(b"metadata=") {
            let package = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"].map(env::var);
            *argument = format!(
                "metadata={}",
                package.map(Result::unwrap_or_default).join("-")
            )
            .into();
        }
    }
    let status = process::Command::new(&arguments[0])
        .args(&arguments[1..])
        .status()?;
    process::exit(status.code().unwrap_or(137))
}
