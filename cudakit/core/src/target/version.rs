//! Versions of CUDA and of PTX, and which needs which.

use std::{fmt, str::FromStr};

use super::{Arch, ArchVariant};
use crate::{parse, parse::ParseError};

/// A release of CUDA, such as 12.8: a toolkit's, or the newest that a driver supports.
///
/// ```
/// # mod cudakit { pub use cudakit_core::{hash::*, parse::*, select::*, target::*}; }
/// assert_eq!(cudakit::CudaVersion::from_code(12080).to_string(), "12.8");
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CudaVersion {
    major: u32,
    minor: u32,
}

impl CudaVersion {
    /// The release `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// Decodes the number that `cuDriverGetVersion` returns.
    pub const fn from_code(code: u32) -> Self {
        Self::new(code / 1000, code % 1000 / 10)
    }

    /// The number before the dot.
    pub const fn major(self) -> u32 {
        self.major
    }

    /// The number after the dot.
    pub const fn minor(self) -> u32 {
        self.minor
    }
}

impl fmt::Display for CudaVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.major, self.minor))
    }
}

impl FromStr for CudaVersion {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse::dotted(text)
            .map(|(major, minor)| Self::new(major, minor))
            .ok_or_else(|| parse::error(text, "a CUDA version such as 13.0"))
    }
}

/// A version of the PTX language: the `.version` of a PTX file.
///
/// ```
/// # mod cudakit { pub use cudakit_core::{hash::*, parse::*, select::*, target::*}; }
/// use cudakit::{CudaVersion, PtxIsa};
///
/// assert_eq!(PtxIsa::new(8, 7).min_driver(), CudaVersion::new(12, 8));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PtxIsa {
    major: u32,
    minor: u32,
}

impl PtxIsa {
    /// The version `major.minor`.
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

    /// The oldest driver that compiles PTX of this version.
    ///
    /// From ISA 7.0 (CUDA 11.0) the two count in step, and later versions are taken to go on so.
    pub const fn min_driver(self) -> CudaVersion {
        match (self.major, self.minor) {
            (..6, _) | (6, ..3) => CudaVersion::new(9, 2),
            (6, minor) => CudaVersion::new(10, minor - 3),
            // CUDA 12.6 added no ISA.
            (8, minor @ 6..) => CudaVersion::new(12, minor.saturating_add(1)),
            (major, minor) => CudaVersion::new(major.saturating_add(4), minor),
        }
    }
}

/// The PTX ISA version that introduced `arch` as a target, or a lower bound on it for a target newer
/// than this crate.
pub const fn first_isa(arch: Arch) -> PtxIsa {
    let capability = arch.capability();
    let (major, minor) = match (capability.major(), capability.minor(), arch.variant()) {
        (..8, ..) => (6, 3),
        (8, 0, _) => (7, 0),
        (8, 6, _) => (7, 1),
        (8, 7, _) => (7, 4),
        (8, 9, _) | (9, 0, ArchVariant::Base) => (7, 8),
        (9, 0, _) => (8, 0),
        (10, 0 | 1, ArchVariant::Base | ArchVariant::Specific) => (8, 6),
        (12, 0, ArchVariant::Base | ArchVariant::Specific) => (8, 7),
        (10, 0..=3, _) | (12, 0 | 1, _) => (8, 8),
        (10, 7, _) => (9, 4),
        _ => (9, 0),
    };
    PtxIsa::new(major, minor)
}

impl fmt::Display for PtxIsa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.major, self.minor))
    }
}

impl FromStr for PtxIsa {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse::dotted(text)
            .map(|(major, minor)| Self::new(major, minor))
            .ok_or_else(|| parse::error(text, "a PTX ISA version such as 8.7"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_isa_needs_the_driver_that_introduced_it() {
        for (isa, driver) in [
            ("6.3", "10.0"),
            ("7.0", "11.0"),
            ("7.8", "11.8"),
            ("8.5", "12.5"),
            ("8.6", "12.7"),
            ("8.8", "12.9"),
            ("9.5", "13.5"),
            ("10.1", "14.1"),
        ] {
            assert_eq!(
                isa.parse::<PtxIsa>().unwrap().min_driver().to_string(),
                driver
            );
        }
    }

    #[test]
    fn a_suffix_can_need_a_later_isa() {
        for (arch, isa) in [
            ("90", "7.8"),
            ("90a", "8.0"),
            ("100a", "8.6"),
            ("100f", "8.8"),
        ] {
            assert_eq!(
                crate::target::first_isa(arch.parse().unwrap()).to_string(),
                isa
            );
        }
    }
}
