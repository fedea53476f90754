//! Reads the repository in which Cargo runs this tool.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use toml_edit::{DocumentMut, Item};

use crate::Result;

/// The workspace's manifest, and its members that can be published.
pub struct Checkout {
    pub manifest: DocumentMut,
    pub packages: Vec<Package>,
}

pub struct Package {
    pub name: String,
    /// Relative to the repository's root.
    pub folder: String,
    pub manifest: DocumentMut,
}

impl Checkout {
    pub fn open() -> Result<Self> {
        let manifest = read_manifest(".")?;
        let members = manifest["workspace"]["members"].as_array();
        let mut packages = Vec::new();
        for folder in members.into_iter().flatten().filter_map(|it| it.as_str()) {
            let manifest = read_manifest(folder)?;
            let package = &manifest["package"];
            if package.get("publish").and_then(Item::as_bool) != Some(false) {
                packages.push(Package {
                    name: package["name"].as_str().unwrap_or_default().into(),
                    folder: folder.into(),
                    manifest,
                });
            }
        }
        Ok(Self { manifest, packages })
    }

    /// The version that all the packages share.
    pub fn version(&self) -> &str {
        let version = &self.manifest["workspace"]["package"]["version"];
        version.as_str().unwrap_or_default()
    }
}

impl Package {
    /// The files of its folder that Cargo would publish, relative to the repository's root.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let root = root()?;
        let output = Command::new(env!("CARGO"))
            .args(["package", "--quiet", "--list", "--allow-dirty", "--locked"])
            .args(["--package", &self.name])
            .current_dir(&root)
            .stderr(Stdio::inherit())
            .output()
            .map_err(|error| format!("cannot run Cargo: {error}"))?;
        if !output.status.success() {
            return Err(format!("Cargo cannot list the files of {}", self.name));
        }
        let list = String::from_utf8_lossy(&output.stdout);
        let paths = list.lines().map(|it| Path::new(&self.folder).join(it));
        // Cargo also lists the files that it would add, such as `Cargo.toml.orig`.
        Ok(Vec::from_iter(paths.filter(|it| root.join(it).exists())))
    }
}

/// Asked at run time, since checkouts that share a target folder also share this program.
fn root() -> Result<PathBuf> {
    let folder = env::var_os("CARGO_MANIFEST_DIR")
        .ok_or("run this in a checkout of cudakit, with `cargo run -p cudakit-rename`")?;
    Ok(Path::new(&folder).join("../.."))
}

/// Reads a file of the repository. A link, such as each package's licence, gives its target's bytes.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    let path = root()?.join(path);
    fs::read(&path).map_err(|error| format!("cannot read `{}`: {error}", path.display()))
}

/// Reads a text file of the repository, with Unix line ends.
pub fn read_text(path: &str) -> Result<String> {
    let text = String::from_utf8(read(path)?).map_err(|_| format!("`{path}` is not UTF-8"))?;
    Ok(text.replace("\r\n", "\n"))
}

fn read_manifest(folder: &str) -> Result<DocumentMut> {
    let path = format!("{folder}/Cargo.toml");
    let manifest = read_text(&path)?.parse();
    manifest.map_err(|error| format!("cannot read `{path}`: {error}"))
}
