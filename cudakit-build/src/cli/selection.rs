//! The profile and the features whose settings a command takes.

use crate::{
    config::{Config, Profile},
    error::{Error, ErrorKind, Result},
    project::{Package, feature_variable},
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
        let own = format!("{}/", package.name);
        let named = named
            .filter(|it| !it.is_empty())
            .map(|it| it.strip_prefix(&own).unwrap_or(it));
        let mut named = Vec::from_iter(named.map(String::from));
        let is_known = |name: &str| {
            let first = name.split(['/', '?']).next().unwrap_or_default();
            package.has_feature(first) || config.features().any(|it| it == name)
        };
        if let Some(name) = named.iter().find(|it| !is_known(it)) {
            let message =
                format!("the package has no feature {name:?}; see `[features]` in Cargo.toml");
            return Err(Error::new(ErrorKind::Config, message));
        }
        let has_default = !self.no_default_features && package.has_feature("default");
        named.extend(has_default.then(|| "default".into()));
        let enabled = package.enabled(named);
        let is_on = |name: &str| {
            enabled.contains(&feature_variable(name))
                || (self.all_features && package.has_feature(name))
        };
        config.select(self.profile, &is_on);
        Ok(())
    }
}
