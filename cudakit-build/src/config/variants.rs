//! Settings that apply to one of Cargo's profiles, or while a Cargo feature is on.

use super::Config;

/// The built-in profile that the current one inherits from. Cargo tells a build script no more.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum Profile {
    Dev,
    Release,
}

/// When the settings of a table apply.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Condition {
    Profile(Profile),
    Feature(String),
}

impl Config {
    /// Lays the tables that apply on top: the profile's, then those of features in the file's order.
    pub fn select(&mut self, profile: Profile, has_feature: &dyn Fn(&str) -> bool) {
        let mut variants = self.variants.clone();
        variants.sort_by_key(|it| matches!(it.0, Condition::Feature(_)));
        for (condition, settings) in variants {
            let applies = match &condition {
                Condition::Profile(only) => *only == profile,
                Condition::Feature(name) => has_feature(name),
            };
            if applies {
                self.overlay(settings);
            }
        }
    }

    /// The features that have a table.
    pub fn features(&self) -> impl Iterator<Item = &str> {
        self.variants.iter().filter_map(|it| match &it.0 {
            Condition::Feature(name) => Some(name.as_str()),
            Condition::Profile(_) => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profile_comes_first_and_then_each_feature_in_the_order_of_the_file() {
        let text = "flags = '-DTOP'\n[feature.z]\nflags = '-DZ'\n[feature.off]\nflags = '-DOFF'\n\
                    [feature.a]\nflags = '-DA'\n[profile.dev]\nflags = '-DDEV'\n\
                    [profile.release]\nflags = '-DRELEASE'";
        let mut config = crate::config::file::from_bytes(text.into()).unwrap();
        config.select(Profile::Dev, &|name| name != "off");
        assert_eq!(
            config.common.options.flags,
            ["-DTOP", "-DDEV", "-DZ", "-DA"]
        );
    }
}
