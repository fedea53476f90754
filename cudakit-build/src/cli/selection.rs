//! The profile and the features whose settings a command takes.

use std::collections::BTreeSet;

use crate::{
    config::{Config, Profile},
    error::{Error, ErrorKind, Result},
    project::Package,
};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Settings by feature and profile")]
pub(super) struct Selection {
    /// Cargo features whose [feature.NAME] tables apply, separated by commas or spaces
    #[arg(short = 'F', long, global = true, value_name = "FEATURES")]
    features: Vec<String>,
    /// Apply the tables of all features
    #[arg(long, global = true)]
    all_features: bool,
    /// Do not apply the tables of the default features
    #[arg(long, global = true)]
    no_default_features: bool,
    /// The profile whose [profile.NAME] table applies
    #[arg(long, global = true, value_name = "NAME", default_value = "release")]
    profile: Profile,
}

impl Selection {
    /// The same profile, with just these `features`.
    pub fn with_features(&self, features: Vec<String>) -> Self {
        Self {
            features,
            all_features: false,
            no_default_features: true,
            profile: self.profile,
        }
    }

    /// The flags that have Cargo choose the same features.
    pub fn cargo_flags(&self) -> impl Iterator<Item = String> {
        let switches = [
            self.all_features.then_some("--all-features"),
            self.no_default_features.then_some("--no-default-features"),
        ];
        let named = self.features.iter().map(|it| format!("--features={it}"));
        named.chain(switches.into_iter().flatten().map(String::from))
    }

    /// Lays the chosen tables of `config` on top of it.
    pub fn apply(&self, config: &mut Config, package: &Package) -> Result<()> {
        let named = self.features.iter().flat_map(|it| it.split([',', ' ']));
        let mut named = Vec::from_iter(named.filter(|it| !it.is_empty()).map(String::from));
        let tables = BTreeSet::from_iter(config.features());
        let is_known = |name: &str| {
            package.has_feature(name)
                || tables.contains(name)
                || name.contains('/')
                || name == "default"
        };
        if let Some(name) = named.iter().find(|it| !is_known(it)) {
            let message =
                format!("the package has no feature {name:?}; see `[features]` in Cargo.toml");
            return Err(Error::new(ErrorKind::Config, message));
        }
        named.extend((!self.no_default_features).then(|| "default".into()));
        let enabled = package.enabled(named);
        config.select(self.profile, &|it| {
            self.all_features || enabled.contains(it)
        });
        Ok(())
    }
}
