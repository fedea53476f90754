//! What the build reads of `Cargo.toml`. It reads the file, since `cargo cudakit` does not get Cargo's
//! variables.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use toml::de::{DeTable, DeValue};

/// All fields are empty if the manifest cannot be read.
#[derive(Debug, Default)]
pub(crate) struct Package {
    pub name: String,
    /// Empty if it comes from the workspace.
    pub version: String,
    /// What each feature turns on. A dependency counts as one, since an optional one is.
    features: BTreeMap<String, Vec<String>>,
}

impl Package {
    pub fn read(root: &Path) -> Self {
        let text = fs::read_to_string(root.join("Cargo.toml")).unwrap_or_default();
        let Ok(manifest) = DeTable::parse(&text) else {
            return Self::default();
        };
        let manifest = DeValue::Table(manifest.into_inner());
        let text_of = |value: &DeValue| value.as_str().map(String::from);
        let key = |key| {
            let found = entries(&manifest, "package").find(|it| it.0 == key);
            found.and_then(|it| text_of(it.1)).unwrap_or_default()
        };

        let scopes = entries(&manifest, "target")
            .map(|it| it.1)
            .chain([&manifest]);
        let dependencies = scopes.flat_map(|scope| {
            entries(scope, "dependencies").chain(entries(scope, "build-dependencies"))
        });
        let features = dependencies.chain(entries(&manifest, "features"));
        let features = features.map(|(name, value)| {
            let listed = value.as_array().into_iter().flatten();
            let listed = listed.filter_map(|it| text_of(it.get_ref()));
            (name.into(), listed.collect())
        });
        Self {
            name: key("name"),
            version: key("version"),
            features: features.collect(),
        }
    }

    pub fn has_feature(&self, name: &str) -> bool {
        self.features
            .keys()
            .any(|it| feature_variable(it) == feature_variable(name))
    }

    /// The [variables](feature_variable) of the features that are on once the `named` ones are.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub fn enabled(&self, mut named: Vec<String>) -> BTreeSet<String> {
        let mut enabled = BTreeSet::new();
        while let Some(entry) = named.pop() {
            // `serde/std` turns on the feature `serde`. `serde?/std` and `dep:serde` turn on none.
            let name = entry.split('/').next().unwrap_or_default();
            if enabled.insert(feature_variable(name)) {
                named.extend(self.features.get(name).into_iter().flatten().cloned());
            }
        }
        enabled
    }
}

/// The variable by which Cargo tells a build script of a feature. It makes `-` and `_` alike.
pub(crate) fn feature_variable(feature: &str) -> String {
    format!("CARGO_FEATURE_{}", feature.to_uppercase().replace('-', "_"))
}

/// The entries of the table under `key`.
fn entries<'a>(
    table: &'a DeValue<'a>,
    key: &str,
) -> impl Iterator<Item = (&'a str, &'a DeValue<'a>)> + use<'a> {
    let table = table.get(key).and_then(|it| it.get_ref().as_table());
    let entries = table.into_iter().flatten();
    entries.map(|(key, value)| (key.get_ref().as_ref(), value.get_ref()))
}
