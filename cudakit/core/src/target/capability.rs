//! A device's generation.

use std::{fmt, str::FromStr};

use crate::{parse, parse::ParseError};

/// A device's compute capability, such as 9.0 for an H100.
///
/// ```
/// # mod cudakit { pub use cudakit_core::{hash::*, parse::*, select::*, target::*}; }
/// use cudakit::ComputeCapability;
///
/// assert_eq!("8.9".parse(), Ok(ComputeCapability::new(8, 9)));
/// assert!(ComputeCapability::new(12, 0) > ComputeCapability::new(9, 0));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ComputeCapability {
    major: u32,
    minor: u32,
}

impl ComputeCapability {
    /// The capability `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// The number before the dot.
    pub const fn major(self) -> u32 {
        self.major
    }

    /// The number after the dot.
    pub const fn minor(self) -> u32 {
        self.minor
    }

    /// Whether machine code for `self` also runs on `device`, and so do its family's instructions.
    ///
    /// That holds for later minors of one major, except for the Tegra parts, which exchange
    /// machine code with no other. NVIDIA states no rule for 8.8, so it counts as one of them.
    pub(super) fn extends_to(self, device: Self) -> bool {
        let stands_alone = |it: Self| {
            matches!(
                (it.major, it.minor),
                (5, 3) | (6, 2) | (7, 2) | (8, 7) | (8, 8) | (10, 1) | (11, 0)
            )
        };
        self == device
            || (self.major == device.major
                && self.minor < device.minor
                && !stands_alone(self)
                && !stands_alone(device))
    }
}

impl fmt::Display for ComputeCapability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.major, self.minor))
    }
}

impl FromStr for ComputeCapability {
    type Err = ParseError;

    /// Reads `8.9` or `89`.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let joined = || parse::digits::<u32>(text).map(|number| (number / 10, number % 10));
        match parse::dotted(text).or_else(joined) {
            Some((major @ 2..=99, minor @ 0..=9)) => Ok(Self::new(major, minor)),
            _ => Err(parse::error(text, "a compute capability such as 8.9")),
        }
    }
}
