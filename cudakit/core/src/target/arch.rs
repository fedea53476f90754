//! What code is compiled for.

use std::{fmt, str::FromStr};

use super::ComputeCapability;
use crate::parse::ParseError;

/// A compilation target: a compute capability, and how closely the code is tied to it.
///
/// It parses from the forms that people type, and prints as nvcc's.
///
/// ```
/// # mod cudakit { pub use cudakit_core::{hash::*, parse::*, select::*, target::*}; }
/// use cudakit::{Arch, ComputeCapability};
///
/// let arch: Arch = "9.0a".parse()?;
/// assert_eq!(arch.to_string(), "sm_90a");
/// assert!(arch.runs_on(ComputeCapability::new(9, 0)));
/// # Ok::<(), cudakit::ParseError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    capability: ComputeCapability,
    variant: ArchVariant,
}

/// The suffix of an [`Arch`], from the most portable to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ArchVariant {
    /// No suffix: only instructions that every later device has.
    Base,
    /// `f`: also those that later devices of the same family have.
    Family,
    /// `a`: also those of this one compute capability.
    Specific,
}

impl Arch {
    /// The target without a suffix for `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self {
            capability: ComputeCapability::new(major, minor),
            variant: ArchVariant::Base,
        }
    }

    /// The same compute capability with another suffix.
    #[must_use]
    pub const fn with_variant(self, variant: ArchVariant) -> Self {
        Self { variant, ..self }
    }

    /// The compute capability, without the suffix.
    pub const fn capability(self) -> ComputeCapability {
        self.capability
    }

    /// The suffix.
    pub const fn variant(self) -> ArchVariant {
        self.variant
    }

    /// Whether a cubin for this target runs on `device`.
    pub fn runs_on(self, device: ComputeCapability) -> bool {
        match self.variant {
            ArchVariant::Specific => self.capability == device,
            ArchVariant::Base | ArchVariant::Family => self.capability.extends_to(device),
        }
    }

    /// The name without its prefix, such as `90a`.
    pub(super) fn short_name(self) -> String {
        let suffix = match self.variant {
            ArchVariant::Base => "",
            ArchVariant::Family => "f",
            ArchVariant::Specific => "a",
        };
        format!(
            "{}{}{suffix}",
            self.capability.major(),
            self.capability.minor()
        )
    }
}

impl From<ComputeCapability> for Arch {
    fn from(capability: ComputeCapability) -> Self {
        Self::new(capability.major(), capability.minor())
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("sm_{}", self.short_name()))
    }
}

impl fmt::Debug for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Arch {
    type Err = ParseError;

    /// Reads `89`, `8.9`, `sm_89`, `sm89`, `compute_89`, `9.0a` or `100f`, in either case.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let lower = text.trim().to_ascii_lowercase();
        let name = ["sm_", "sm", "compute_", "compute"]
            .iter()
            .find_map(|prefix| lower.strip_prefix(prefix))
            .unwrap_or(&lower);
        let (number, variant) = match (name.strip_suffix('a'), name.strip_suffix('f')) {
            (Some(number), _) => (number, ArchVariant::Specific),
            (_, Some(number)) => (number, ArchVariant::Family),
            _ => (name, ArchVariant::Base),
        };
        let capability: ComputeCapability = number.parse().map_err(|_| {
            crate::parse::error(text, "a GPU architecture such as sm_89, 8.9, 90a or 100f")
        })?;
        let expected = match (variant, capability.major()) {
            (ArchVariant::Specific, ..9) => "an architecture: the suffix `a` starts at sm_90a",
            (ArchVariant::Family, ..10) => "an architecture: the suffix `f` starts at sm_100f",
            _ => {
                return Ok(Self {
                    capability,
                    variant,
                });
            }
        };
        Err(crate::parse::error(text, expected))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_reads_as_one_architecture() {
        for text in ["89", "8.9", "sm_89", "sm89", "SM_89", "compute_89", " 89 "] {
            assert_eq!(text.parse(), Ok(Arch::new(8, 9)), "{text}");
        }
    }

    #[test]
    fn a_suffix_is_neither_added_nor_dropped() {
        for (text, name) in [("90", "sm_90"), ("9.0a", "sm_90a"), ("100F", "sm_100f")] {
            assert_eq!(text.parse::<Arch>().unwrap().to_string(), name);
        }
    }

    #[test]
    fn what_names_no_architecture_is_refused() {
        for text in [
            "", "9", "12", "8.10", "+89", "sm_", "80a", "90f", "90af", "ampere", "1000",
        ] {
            assert!(text.parse::<Arch>().is_err(), "{text}");
        }
    }

    #[test]
    fn cubins_run_on_later_minors_except_across_tegra() {
        for (arch, device, runs) in [
            ("80", "8.9", true),
            ("86", "8.0", false),
            ("80", "9.0", false),
            ("80", "8.7", false),
            ("87", "8.9", false),
            ("87", "8.7", true),
            ("100", "10.3", true),
            ("100", "10.1", false),
            ("100a", "10.3", false),
            ("100f", "10.7", true),
            ("100f", "11.0", false),
            ("120", "12.1", true),
        ] {
            let found = arch
                .parse::<Arch>()
                .unwrap()
                .runs_on(device.parse().unwrap());
            assert_eq!(found, runs, "{arch} on {device}");
        }
    }
}
