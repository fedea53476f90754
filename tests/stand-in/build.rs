//! Builds the stand-in for NVIDIA's libraries here, since a test under Wine cannot run a compiler.

use std::{env, error::Error, fs, path::PathBuf};

const SOURCE: &str = "tests/driver/libraries/library.c";
const DECLARATIONS: &str = "../../cudakit/src/libraries/api";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SOURCE}");
    println!("cargo::rerun-if-changed={DECLARATIONS}");
    let mut source = fs::read_to_string(SOURCE)?;
    for file in fs::read_dir(DECLARATIONS)? {
        for rest in fs::read_to_string(file?.path())?.split(" fn ") {
            let name = rest.split_once('(').map_or("", |it| it.0);
            let is_theirs = ["cublas", "cudnn", "nvrtc"].map(|it| name.starts_with(it));
            if is_theirs.contains(&true) && !source.contains(&format!("{name}(")) {
                source += &format!("PLAIN({name})\n");
            }
        }
    }

    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("library.c"), source)?;
    let mut compiler = cc::Build::new().debug(false).get_compiler().to_command();
    compiler.args(["-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter"]);
    compiler.args([
        "-shared",
        "-Wl,-Bsymbolic",
        "library.c",
        "-o",
        "library.bin",
    ]);
    match compiler.current_dir(out).status()?.success() {
        true => Ok(()),
        false => Err(format!("{compiler:?} failed").into()),
    }
}
