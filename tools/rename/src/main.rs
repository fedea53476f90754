//! Writes cudakit's packages under another name, as a workspace for `cargo publish --workspace`.
//!
//! `tests/compat/run registry` publishes the result, and builds programs from it.

mod checkout;
mod manifest;
mod names;
mod readme;

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Parser;

use checkout::Checkout;
use names::Names;

type Result<T> = std::result::Result<T, String>;

/// Writes cudakit's packages under another name, ready for `cargo publish --workspace`.
///
/// The libraries keep their names: code still says `cudakit::` and `cudakit_build::`, and the
/// command is still `cargo cudakit`. Nothing is published, and the checkout is not changed.
#[derive(Parser)]
struct Arguments {
    /// Replaces `cudakit` in each package's name: NAME, NAME-build, NAME-core and so on
    name: String,
    /// A new or empty folder
    folder: PathBuf,
    /// Publish to this registry of Cargo's configuration, in place of the public one
    #[arg(long)]
    registry: Option<String>,
    /// The packages' `repository`, where readers find the manual
    #[arg(long, value_name = "URL")]
    repository: Option<String>,
}

fn main() -> ExitCode {
    let written = write(Arguments::parse()).inspect_err(|error| eprintln!("error: {error}"));
    written.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn write(arguments: Arguments) -> Result<()> {
    let checkout = Checkout::open()?;
    let names = Names::new(&checkout, arguments.name, arguments.registry)?;
    match &arguments.repository {
        Some(url) if !["https://", "http://"].iter().any(|it| url.starts_with(it)) => {
            return Err(format!(
                "the repository {url:?} is no web address; start it with `https://`"
            ));
        }
        Some(_) => {}
        None => eprintln!(
            "warning: without `--repository URL`, the README's links to the manual lead nowhere"
        ),
    }
    let folder = &arguments.folder;
    expect_empty(folder)?;

    // Everything is read first, so that a failure leaves the folder empty for the next try.
    for (path, bytes) in renamed_files(&checkout, &names, arguments.repository.as_deref())? {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, bytes))
            .map_err(|error| format!("cannot write `{}`: {error}", path.display()))?;
    }

    let written = Vec::from_iter(names.pairs().map(|(_, new)| new)).join(", ");
    println!("Wrote {written}.");
    let folder = folder.display();
    println!("To publish them, run `cargo publish --workspace` in `{folder}`.");
    Ok(())
}

fn expect_empty(folder: &Path) -> Result<()> {
    let fault = match fs::read_dir(folder).map(|mut entries| entries.next()) {
        Ok(None) => return Ok(()),
        Ok(Some(_)) => "it is not empty".into(),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) => error.to_string(),
    };
    let folder = folder.display();
    Err(format!(
        "cannot write into `{folder}`: {fault}; name a new or empty folder"
    ))
}

/// The contents of the new workspace, by path. It has the checkout's layout.
fn renamed_files(
    checkout: &Checkout,
    names: &Names,
    repository: Option<&str>,
) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let readme = readme::rename(&checkout::read_text("README.md")?, names);
    let mut files = BTreeMap::from([
        (
            "Cargo.toml".into(),
            manifest::workspace(checkout, names).into(),
        ),
        // Cargo renames its entries, and keeps the versions of dependencies that were tested.
        ("Cargo.lock".into(), checkout::read("Cargo.lock")?),
        ("README.md".into(), readme.into()),
    ]);
    for package in &checkout.packages {
        for path in package.files()? {
            let bytes = checkout::read(&path)?;
            files.insert(path, bytes);
        }
        let manifest = manifest::package(package, names, repository);
        files.insert(
            Path::new(&package.folder).join("Cargo.toml"),
            manifest.into(),
        );
    }
    Ok(files)
}
