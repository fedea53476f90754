//! The libraries' names and versions.

use std::fmt;

/// One of NVIDIA's libraries that cudakit can load.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Library {
    /// cuBLAS, for matrix products.
    Cublas,
    /// cuDNN, for convolutions.
    Cudnn,
    /// NVRTC, which compiles CUDA C++ at run time.
    Nvrtc,
    /// cuBLASLt, for a [`Gemm`](crate::Gemm). It is installed with cuBLAS, and a policy allows or forbids
    /// the two together.
    CublasLt,
}

impl Library {
    /// Every library.
    pub const ALL: &'static [Self] = &[Self::Cublas, Self::Cudnn, Self::Nvrtc, Self::CublasLt];

    /// The oldest version that cudakit loads.
    pub const fn min_version(self) -> LibraryVersion {
        match self {
            Self::Cublas | Self::CublasLt | Self::Nvrtc => LibraryVersion::new(12, 0, 0),
            Self::Cudnn => LibraryVersion::new(9, 0, 0),
        }
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cublas => "cuBLAS",
            Self::Cudnn => "cuDNN",
            Self::Nvrtc => "NVRTC",
            Self::CublasLt => "cuBLASLt",
        })
    }
}

/// The version of a [`Library`], as it reports it. NVRTC reports no patch, which reads as 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LibraryVersion {
    major: u32,
    minor: u32,
    patch: u32,
}

impl LibraryVersion {
    /// The version `major.minor.patch`.
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self {
            major,
            minor,
            patch,
        }
    }

    /// The first number.
    pub const fn major(self) -> u32 {
        self.major
    }

    /// The second number.
    pub const fn minor(self) -> u32 {
        self.minor
    }

    /// The third number.
    pub const fn patch(self) -> u32 {
        self.patch
    }
}

impl fmt::Display for LibraryVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}.{}", self.major, self.minor, self.patch))
    }
}
