//! The generated package that depends on a crate of kernels.

use std::{
    fs,
    path::{Path, PathBuf},
};

use toml::{Table, Value};

use crate::error::{Error, ErrorKind, IoContext, Result};

/// The name of its library.
pub(super) const NAME: &str = "cudakit_module";

/// Writes the package into `folder`, unless that exists. Returns the lock file that it starts from, which
/// need not exist.
pub(super) fn write(folder: &Path, manifest: &Path, features: &[String]) -> Result<PathBuf> {
    let own = read(manifest)?;
    let refuse = |reason: &str| {
        Error::new(
            ErrorKind::Config,
            format!("{} {reason}", manifest.display()),
        )
    };
    let name = own.get("package").and_then(|it| it.get("name"));
    let name = name.ok_or_else(|| refuse("is not a package; set `crate` to the folder of one"))?;
    let types = own
        .get("lib")
        .and_then(|it| it.get("crate-type")?.as_array());
    if types.is_some_and(|all| {
        all.iter()
            .any(|it| !matches!(it.as_str(), Some("lib" | "rlib")))
    }) {
        return Err(refuse("must be a plain library; remove its `crate-type`"));
    }

    let workspace = workspace_of(manifest);
    let lock = workspace.with_file_name("Cargo.lock");
    if folder.exists() {
        return Ok(lock);
    }
    let beside = |manifest: &Path, path: &str| {
        Value::from(manifest.with_file_name(path).to_string_lossy().as_ref())
    };
    let mut patch = read(&workspace)?
        .remove("patch")
        .unwrap_or(Table::new().into());
    for (_, source) in patch.as_table_mut().into_iter().flatten() {
        for (_, entry) in source.as_table_mut().into_iter().flatten() {
            if let Some(path) = entry.get_mut("path") {
                *path = beside(&workspace, path.as_str().unwrap_or_default());
            }
        }
    }
    let (path, features) = (beside(manifest, ""), Value::from(features.to_vec()));
    let text = format!(
        "package = {{ name = '{NAME}', edition = '2024' }}\n\
         lib = {{ path = 'lib.rs', crate-type = ['staticlib'] }}\n\
         dependencies.kernels = {{ package = {name}, path = {path}, features = {features} }}\n\
         patch = {patch}\n\
         [workspace]\n"
    );
    let write = || {
        fs::create_dir_all(folder)?;
        if lock.is_file() {
            // A copy would be as read-only as the sources.
            fs::write(folder.join("Cargo.lock"), fs::read(&lock)?)?;
        }
        fs::write(
            folder.join("lib.rs"),
            "#![no_std]\nextern crate kernels;\nextern crate libdevice;\n",
        )?;
        fs::write(folder.join("Cargo.toml"), text)
    };
    write().cannot("write a package into", folder)?;
    Ok(lock)
}

/// The nearest manifest, from the package's own upwards, that has a `[workspace]`. Else its own.
pub(super) fn workspace_of(manifest: &Path) -> PathBuf {
    let manifest = super::inputs::normal(manifest);
    let mut above = manifest.ancestors().skip(1).map(|it| it.join("Cargo.toml"));
    let found = above.find(|it| read(it).is_ok_and(|table| table.contains_key("workspace")));
    found.unwrap_or(manifest)
}

fn read(manifest: &Path) -> Result<Table> {
    let text = fs::read_to_string(manifest).cannot("read", manifest)?;
    let invalid = |error| {
        Error::new(
            ErrorKind::Config,
            format!("{}: {error}", manifest.display()),
        )
    };
    text.parse().map_err(invalid)
}
