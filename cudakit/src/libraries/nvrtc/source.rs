//! What NVRTC is given.

use std::{fmt::Display, path::PathBuf};

use cudakit_core::{hash::ArtifactHash, target::Arch};

/// CUDA C++ to compile at run time, and how. Feature: `libraries`.
///
/// NVRTC has no host compiler, so the standard headers are missing. CUDA's own, such as
/// `cuda_fp16.h`, are found where they are installed beside it.
///
/// ```
/// let source = cudakit::CudaSource::new(
///     "scale",
///     "template <class T> __global__ void scale(T* x) { x[threadIdx.x] *= FACTOR; }",
/// )
/// .define("FACTOR", 3)
/// .instantiate("scale<float>");
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[must_use]
pub struct CudaSource {
    pub(super) name: String,
    pub(super) text: String,
    pub(super) arch: Option<Arch>,
    pub(super) flags: Vec<String>,
    pub(super) includes: Vec<PathBuf>,
    /// Each one's name and text.
    pub(super) headers: Vec<[String; 2]>,
    pub(super) instances: Vec<String>,
}

impl CudaSource {
    /// The source `text`. `name` names the area, and the file in the compiler's messages.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: unmarked(text.into()),
            arch: None,
            flags: Vec::new(),
            includes: Vec::new(),
            headers: Vec::new(),
            instances: Vec::new(),
        }
    }

    /// Compiles for `arch`, such as `sm_90a`, in place of the device's plain architecture.
    pub fn arch(mut self, arch: Arch) -> Self {
        self.arch = Some(arch);
        self
    }

    /// Defines a macro.
    pub fn define(self, name: &str, value: impl Display) -> Self {
        self.flag(format!("-D{name}={value}"))
    }

    /// Adds one of NVRTC's options, such as `--use_fast_math`.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Adds a folder to the include path. On Windows, the system's ANSI code page must be able to spell its
    /// name.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.includes.push(folder.into());
        self
    }

    /// Gives the text of `#include "name"`.
    pub fn header(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.headers.push([name.into(), unmarked(text.into())]);
        self
    }

    /// Instantiates a template kernel, such as `scale<float>`. The module finds it by that text.
    pub fn instantiate(mut self, kernel: impl Into<String>) -> Self {
        self.instances.push(kernel.into());
        self
    }

    /// Equal sources have equal keys. `Debug` quotes each text, so no two others do.
    pub(crate) fn key(&self) -> ArtifactHash {
        ArtifactHash::of(format!("{self:?}").as_bytes())
    }
}

/// Without the byte order mark that some editors save, which nvcc takes and NVRTC does not.
fn unmarked(text: String) -> String {
    text.strip_prefix('\u{feff}')
        .map(str::to_owned)
        .unwrap_or(text)
}
