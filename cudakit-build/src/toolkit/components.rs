//! Adds the headers and the tools of `toolkit.components` to a fetched toolkit.

use std::{fs, io, path::Path};

use super::{Finder, Toolkit, ToolkitError, fetch::RELEASES};
use crate::{config::Component, fetch::Claim, support::folders};

const WHEELS: &str = include_str!("wheels/components.txt");

/// Where a wheel's files lie. Of those, the libraries are dropped: they are most of its size, and a
/// build links none.
const WHEEL_ROOT: &str = "nvidia/cu13";
const KEPT: [&str; 2] = ["include", "bin"];

impl Finder<'_> {
    /// Installs each component that `toolkit` lacks. A toolkit that we did not fetch is left alone.
    pub fn add_components(&self, toolkit: &Toolkit) -> Result<(), ToolkitError> {
        let toolkits = self.cache.toolkits();
        let mut folders = RELEASES
            .iter()
            .map(|it| (it.name, toolkits.join(it.folder_name())));
        let Some((release, folder)) = folders.find(|it| toolkit.nvcc.starts_with(&it.1)) else {
            return Ok(());
        };
        for component in &self.config.components {
            // The mark is written last, so an install that was killed is done again.
            let mark = folder.join(format!(".component-{}", component.name));
            if mark.exists() {
                continue;
            }
            let claim = Claim::new(format!("{} for CUDA {release}", component.name), &folder)?;
            if !mark.exists() {
                let requirements = requirements(release, component);
                let site = self.fetcher().wheels(&claim, &requirements)?;
                claim.io(move_kept(&site, &folder).and_then(|()| fs::write(&mark, "")))?;
            }
        }
        Ok(())
    }
}

/// The lines that pin the wheels of `component` for pip.
fn requirements(release: &str, component: &Component) -> String {
    let pins = WHEELS
        .lines()
        .filter_map(|line| line.strip_prefix(release)?.strip_prefix(' '));
    let is_wanted = |pin: &&str| {
        let mut wheels = component.wheels.iter();
        wheels.any(|it| pin.starts_with(&format!("nvidia-{it}==")))
    };
    String::from_iter(pins.filter(is_wanted).flat_map(|pin| [pin, "\n"]))
}

/// Each file is renamed, so a build that uses the toolkit meanwhile sees it whole or not at all.
fn move_kept(site: &Path, toolkit: &Path) -> io::Result<()> {
    for kept in KEPT {
        let [from, to] = [site, toolkit].map(|it| it.join(WHEEL_ROOT).join(kept));
        for name in folders::names_below(&from) {
            fs::create_dir_all(to.join(&name).with_file_name(""))?;
            fs::rename(from.join(&name), to.join(&name))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_release_pins_every_component_by_hash() {
        for (release, component) in RELEASES
            .iter()
            .flat_map(|release| Component::ALL.iter().map(move |it| (release, it)))
        {
            let pins = requirements(release.name, component);
            assert_eq!(pins.lines().count(), component.wheels.len());
            assert!(pins.lines().all(|it| it.contains(" --hash=sha256:")));
        }
    }
}
