//! Small programs, by the name that this one is copied to.

use std::{
    env, fs,
    io::{self, Write},
    process::{Command, exit},
};

fn main() -> io::Result<()> {
    let own = env::current_exe()?;
    if own.ends_with("python3.exe") {
        eprintln!(
            "Python was not found; run without arguments to install from the Microsoft Store"
        );
        exit(9009);
    }
    // A compiler launcher, which lists the programs that it runs.
    let arguments = Vec::from_iter(env::args().skip(1));
    let mut log = fs::File::options()
        .create(true)
        .append(true)
        .open(own.with_extension("log"))?;
    writeln!(log, "{}", arguments[0])?;
    exit(
        Command::new(&arguments[0])
            .args(&arguments[1..])
            .status()?
            .code()
            .unwrap_or(1),
    )
}
