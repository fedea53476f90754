//! A package's features, and what rustdoc says that it makes public with them.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use public_api::{PublicItem, tokens::Token};

use crate::{Result, line::Line, reexports};

/// The package whose items the others re-export.
const CORE: &str = "cudakit-core";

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

    /// Writes rustdoc's JSON for just these features, with the items of `cudakit-core` in it.
    fn document(&self, features: &Features, base: &str) -> Result<PathBuf> {
        let name = self.name();
        let features = features.iter().map(|feature| format!("{name}/{feature}"));
        let features = Vec::from_iter(features.chain([base.to_owned()])).join(" ");
        // Build scripts watch `RUSTC_BOOTSTRAP`, so a shared folder would be rebuilt each time.
        let target = root().join("target/api");
        let status = Command::new(env!("CARGO"))
            .current_dir(root())
            // JSON is an unstable output of rustdoc.
            .env(
                "RUSTC_BOOTSTRAP",
                "cudakit,cudakit_build,cudakit_core,cudakit_device",
            )
            .env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json")
            .args(["doc", "--quiet", "--locked", "--lib", "--no-deps"])
            // In one command, so that the core has the features that this package turns on.
            .args(["--package", name, "--package", CORE])
            .args(["--no-default-features", "--features", &features])
            .arg("--target-dir")
            .arg(&target)
            .status()?;
        if !status.success() {
            return Err(format!("rustdoc failed on {name} with {features}").into());
        }

        let read = |package: &str| -> Result<serde_json::Value> {
            let file = target.join(format!("doc/{}.json", package.replace('-', "_")));
            Ok(serde_json::from_slice(&fs::read(file)?)?)
        };
        let mut krate = read(name)?;
        reexports::inline(&mut krate, &read(CORE)?);
        reexports::hide_private_modules(&mut krate);
        let file = target.join("inlined.json");
        fs::write(&file, serde_json::to_vec(&krate)?)?;
        Ok(file)
    }

    /// Its public items with just these features, each type before its methods and traits.
    pub fn api(&self, features: &Features, base: &str) -> Result<Vec<Line>> {
        let json = self.document(features, base)?;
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
        let mut items: Vec<_> = (api.items())
            .filter(|item| {
                let in_trait = item.parent_id().is_some_and(|id| of_traits.contains(&id));
                !in_trait || item.to_string().starts_with("pub type")
            })
            .filter(|item| seen.insert(item.to_string()))
            .collect();
        // `public-api` keeps each `impl` block apart, but a method may move from one to another.
        let is_function = |item| function_name(item).is_some();
        let are_methods = |a, b| is_function(a) && is_function(b) && owner(a) == owner(b);
        for methods in items.chunk_by_mut(|&a, &b| are_methods(a, b)) {
            methods.sort_by_key(|item| function_name(item));
        }
        let lines = items.into_iter().map(Line::new);
        Ok(lines.filter(Line::is_promise).collect())
    }
}

/// A function's own name, without its path.
fn function_name(item: &PublicItem) -> Option<&str> {
    item.tokens().find_map(|token| match token {
        Token::Function(name) => Some(name.as_str()),
        _ => None,
    })
}

/// The path before a function's name.
fn owner(item: &PublicItem) -> Vec<&Token> {
    let after_fn = item.tokens().skip_while(|it| !matches!(it, Token::Kind(_)));
    after_fn
        .take_while(|it| !matches!(it, Token::Function(_)))
        .collect()
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..")
}
