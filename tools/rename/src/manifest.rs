//! Rewrites each `Cargo.toml`. Comments and the order of keys stay.
//!
//! A dependency on one of our packages keeps its key and gains `package = "NEW-NAME"`, so features
//! such as `cudakit-core/bundle` need no change.

use toml_edit::{
    Array, DocumentMut, Item, KeyMut, table, value,
    visit_mut::{self, VisitMut},
};

use crate::{
    checkout::{Checkout, Package},
    names::Names,
};

/// The workspace's manifest, with only the members that are published.
pub fn workspace(checkout: &Checkout, names: &Names) -> String {
    let mut manifest = checkout.manifest.clone();
    let members = Array::from_iter(checkout.packages.iter().map(|it| &it.folder));
    manifest["workspace"]["members"] = value(members);
    with_new_dependencies(manifest, names)
}

/// A package's manifest under its new name, with the library under the old one.
pub fn package(package: &Package, names: &Names, repository: Option<&str>) -> String {
    let mut manifest = package.manifest.clone();
    let keys = &mut manifest["package"];
    keys["name"] = value(names.of(&package.name).unwrap_or(&package.name));
    if let Some(registry) = &names.registry {
        keys["publish"] = value(Array::from_iter([registry]));
    }
    if let Some(repository) = repository {
        keys["repository"] = value(repository);
    }
    manifest.entry("lib").or_insert_with(table)["name"] = value(package.name.replace('-', "_"));
    with_new_dependencies(manifest, names)
}

fn with_new_dependencies(mut manifest: DocumentMut, names: &Names) -> String {
    Dependencies(names).visit_document_mut(&mut manifest);
    manifest.to_string()
}

/// Finds each dependency on one of our packages by its path, in whichever table it stands.
struct Dependencies<'a>(&'a Names);

impl VisitMut for Dependencies<'_> {
    fn visit_table_like_kv_mut(&mut self, key: KeyMut<'_>, item: &mut Item) {
        match (self.0.of(key.get()), item.as_table_like_mut()) {
            (Some(name), Some(dependency)) if dependency.contains_key("path") => {
                dependency.insert("package", value(name));
                if let Some(registry) = &self.0.registry {
                    dependency.insert("registry", value(registry));
                }
                dependency.fmt();
            }
            _ => visit_mut::visit_table_like_kv_mut(self, key, item),
        }
    }
}
