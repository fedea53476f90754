//! Whether Cargo was told to stay off the network.
//!
//! Cargo does not pass that on to build scripts, so this retraces its three sources.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::support::env::Env;

/// What put Cargo in offline mode, if anything did.
pub(crate) fn reason(root: &Path) -> Option<String> {
    if let Some(flag) = cargo_flag() {
        return Some(format!("`cargo {flag}`"));
    }
    if let Some(value) = Env::untracked("CARGO_NET_OFFLINE") {
        return (value == "true").then(|| "CARGO_NET_OFFLINE".into());
    }
    let files = config_files(root);
    let (file, offline) = files.into_iter().find_map(|file| {
        let text = fs::read_to_string(&file).ok()?;
        let config = toml::de::DeTable::parse(&text).ok()?.into_inner();
        Some((
            file,
            config
                .get("net")?
                .get_ref()
                .get("offline")?
                .get_ref()
                .as_bool()?,
        ))
    })?;
    offline.then(|| format!("`net.offline` in {}", file.display()))
}

/// Where a Cargo that runs in `folder` looks for its configuration.
pub(crate) fn config_files(folder: &Path) -> Vec<PathBuf> {
    let home = Env::untracked("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let mut folders = Vec::from_iter(folder.ancestors().map(|it| it.join(".cargo")));
    folders.extend(home.filter(|home| !folders.contains(home)));
    let files = |folder: PathBuf| [folder.join("config"), folder.join("config.toml")];
    folders.into_iter().flat_map(files).collect()
}

/// Looks at the command line of the Cargo that started us, where the system shows it.
#[cfg(target_os = "linux")]
fn cargo_flag() -> Option<&'static str> {
    let line = fs::read(format!(
        "/proc/{}/cmdline",
        std::os::unix::process::parent_id()
    ))
    .ok()?;
    let arguments = || line.split(|&byte| byte == 0).take_while(|&it| it != b"--");
    let flags = [
        "--offline",
        "--frozen",
        "net.offline=true",
        "--config=net.offline=true",
    ];
    flags
        .into_iter()
        .find(|flag| arguments().any(|it| it == flag.as_bytes()))
}

#[cfg(not(target_os = "linux"))]
fn cargo_flag() -> Option<&'static str> {
    None
}
