//! What the packages are published as.

use crate::{Result, checkout::Checkout};

/// The start of each package's name in the repository.
const STEM: &str = "cudakit";

/// The public registry's limit on the length of a package's name.
const LONGEST: usize = 64;

/// The new name of each package, and the version and registry at which users find it.
pub struct Names {
    /// Each package's name in the repository, and its new one.
    pairs: Vec<(String, String)>,
    pub version: String,
    /// `None` for the public registry.
    pub registry: Option<String>,
}

impl Names {
    /// Puts `stem` in place of `cudakit` in each name, if a registry would take the results.
    pub fn new(checkout: &Checkout, stem: String, registry: Option<String>) -> Result<Self> {
        check_spelling("package", &stem)?;
        if let Some(registry) = &registry {
            check_spelling("registry", registry)?;
        }
        let old = checkout.packages.iter().map(|it| &it.name);
        let pairs = Vec::from_iter(old.map(|it| (it.clone(), it.replacen(STEM, &stem, 1))));
        if let Some((_, new)) = pairs.iter().find(|(_, new)| new.len() > LONGEST) {
            return Err(format!(
                "the package name `{new}` has more than {LONGEST} characters; choose a shorter name"
            ));
        }
        Ok(Self {
            pairs,
            version: checkout.version().into(),
            registry,
        })
    }

    /// Each package's name in the repository, and its new one.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs.iter().map(|(old, new)| (&**old, &**new))
    }

    /// The new name of the package `old`, if it is one of ours.
    pub fn of(&self, old: &str) -> Option<&str> {
        self.pairs().find(|it| it.0 == old).map(|it| it.1)
    }
}

fn check_spelling(kind: &str, name: &str) -> Result<()> {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
    if name.starts_with(|it: char| it.is_ascii_alphabetic()) && name.chars().all(is_allowed) {
        return Ok(());
    }
    Err(format!(
        "{name:?} cannot be the name of a {kind}: start with a letter, and use only ASCII letters, digits, `-` and `_`"
    ))
}
