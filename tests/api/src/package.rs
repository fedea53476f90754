//! A package's features, and what rustdoc says that it makes public with them.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Result, line::Line};

pub type Features<'a> = BTreeSet<&'a str>;

/// A package of the workspace.
pub struct Package {
    manifest: toml::Table,
}

impl Package {
    pub fn read(folder: &str) -> Result<Self> {
        let text = fs::read_to_string(root().join(folder).join("Cargo.toml"))?;
        Ok(Self {
            manifest: text.parse()?,
        })
    }

    pub fn name(&self) -> &str {
        self.manifest["package"]["name"].as_str().unwrap_or("")
    }

    /// No feature, each one alone, and all of them: each with what it turns on, the fewest first.
    pub fn choices(&self) -> Vec<(String, Features<'_>)> {
        let names = self.features().map(|(name, _)| name);
        let all: Features = names.filter(|&name| name != "default").collect();
        let mut choices = vec![("no feature".to_owned(), Features::new())];
        choices.extend(all.iter().map(|it| (format!("`{it}`"), self.turned_on(it))));
        if all.len() > 1 {
            choices.push(("several features".to_owned(), all));
        }
        choices.sort_by_key(|(_, features)| features.len());
        choices
    }

    fn features(&self) -> impl Iterator<Item = (&str, &toml::Value)> {
        let table = self.manifest.get("features").and_then(|it| it.as_table());
        (table.into_iter().flatten()).map(|(name, implied)| (name.as_str(), implied))
    }

    /// The feature and those of this package that it implies; nothing for a dependency's.
    fn turned_on(&self, feature: &str) -> Features<'_> {
        let Some((name, implied)) = self.features().find(|(name, _)| *name == feature) else {
            return Features::new();
        };
        let implied = implied.as_array().into_iter().flatten();
        (implied.filter_map(|it| it.as_str()))
            .flat_map(|it| self.turned_on(it))
            .chain([name])
            .collect()
    }

    /// Its public items with just these features, each type before its methods and traits.
    pub fn api(&self, features: &Features, base: &str) -> Result<Vec<Line>> {
        let features = Vec::from_iter(features.iter().copied().chain([base])).join(" ");
        // Build scripts watch `RUSTC_BOOTSTRAP`, so a shared folder would be rebuilt each time.
        let target = root().join("target/api");
        let status = Command::new(env!("CARGO"))
            .current_dir(root())
            // JSON is an unstable output of rustdoc.
            .env("RUSTC_BOOTSTRAP", "cudakit,cudakit_build,cudakit_device")
            .args(["rustdoc", "--quiet", "--locked", "--lib"])
            .args(["--package", self.name()])
            .args(["--no-default-features", "--features", &features])
            .arg("--target-dir")
            .arg(&target)
            .args(["--", "-Zunstable-options", "--output-format=json"])
            .status()?;
        if !status.success() {
            return Err(format!("rustdoc failed on {} with {features}", self.name()).into());
        }

        let json = target.join(format!("doc/{}.json", self.name().replace('-', "_")));
        let api = public_api::Builder::from_rustdoc_json(json)
            .omit_blanket_impls(true)
            .include_function_parameter_names(true)
            .build()
            .map_err(|error| format!("{error}; does `public-api` know this rustdoc's format?"))?;

        // A trait has said what its methods are.
        let of_traits: HashSet<_> = (api.items())
            .filter(|item| matches!(Line::new(item), Line::Trait { .. }))
            .map(|item| item.id())
            .collect();
        // An `impl` stands under both its type and its trait.
        let mut seen = HashSet::new();
        Ok((api.items())
            .filter(|item| {
                let in_trait = item.parent_id().is_some_and(|id| of_traits.contains(&id));
                !in_trait || item.to_string().starts_with("pub type")
            })
            .filter(|item| seen.insert(item.to_string()))
            .map(Line::new)
            .filter(Line::is_promise)
            .collect())
    }
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}
