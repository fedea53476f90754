//! What `toolkit.components` can add to a fetched toolkit.

use super::Problem;
use crate::support::words;

/// One name for `toolkit.components`.
#[derive(Debug, PartialEq)]
pub(crate) struct Component {
    pub name: &'static str,
    /// NVIDIA's wheels, without `nvidia-`.
    pub wheels: &'static [&'static str],
    /// How the names of its headers start.
    headers: &'static [&'static str],
}

macro_rules! components {
    ($($name:literal: $wheels:expr, $headers:expr;)+) => {
        [$(Component { name: $name, wheels: &$wheels, headers: &$headers }),+]
    };
}

impl Component {
    pub const ALL: &[Self] = &components! {
        "cublas": ["cublas"], ["cublas"];
        "cufft": ["cufft"], ["cufft"];
        // It needs nvdisasm to print machine code.
        "cuobjdump": ["cuda-cuobjdump", "cuda-nvdisasm"], [];
        "curand": ["curand"], ["curand"];
        "cusolver": ["cusolver"], ["cusolver"];
        "cusparse": ["cusparse"], ["cusparse"];
        "npp": ["npp"], ["npp"];
        "nvrtc": ["cuda-nvrtc"], ["nvrtc"];
        "nvtx": ["nvtx"], ["nvtx3/"];
        "profiler-api": ["cuda-profiler-api"], ["cuda_profiler_api", "cudaProfiler"];
    };

    pub fn named(name: &str) -> Result<&'static Self, Problem> {
        let plain = name.trim().to_ascii_lowercase().replace('_', "-");
        let found = Self::ALL.iter().find(|it| it.name == plain);
        found.ok_or_else(|| Problem::Component {
            name: name.into(),
            known: words::list(Self::ALL.iter().map(|it| it.name)),
        })
    }

    /// The component that has the header which `#include` calls `header`.
    pub fn supplying(header: &str) -> Option<&'static Self> {
        let has_it = |it: &&Self| it.headers.iter().any(|start| header.starts_with(start));
        Self::ALL.iter().find(has_it)
    }
}
