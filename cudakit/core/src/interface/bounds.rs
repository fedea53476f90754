//! What a kernel asks of the launches that start it.

use std::{fmt, str::FromStr};

use crate::{parse, parse::ParseError};

/// The launch bounds of one kernel in one tier, as its PTX declares them.
///
/// Stored as one line, such as `max-threads=256,1,1 explicit-cluster`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Bounds {
    /// `.maxntid`: a block has at most the product of these threads.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`: a block has exactly this shape.
    pub required_threads: Option<[u32; 3]>,
    /// `.reqnctapercluster`: a cluster has exactly this shape, in blocks.
    pub cluster: Option<[u32; 3]>,
    /// `.maxclusterrank`: a cluster has at most this many blocks.
    pub max_cluster_blocks: Option<u32>,
    /// `.explicitcluster`: the kernel runs only in clusters.
    pub explicit_cluster: bool,
    /// `.blocksareclusters`: the grid counts clusters, not blocks.
    pub blocks_are_clusters: bool,
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape =
            |name, shape: Option<[u32; 3]>| shape.map(|[x, y, z]| format!("{name}={x},{y},{z}"));
        let words = [
            shape("max-threads", self.max_threads),
            shape("required-threads", self.required_threads),
            shape("cluster", self.cluster),
            self.max_cluster_blocks
                .map(|it| format!("max-cluster-blocks={it}")),
            self.explicit_cluster.then(|| "explicit-cluster".into()),
            self.blocks_are_clusters
                .then(|| "blocks-are-clusters".into()),
        ];
        f.write_str(&Vec::from_iter(words.into_iter().flatten()).join(" "))
    }
}

impl FromStr for Bounds {
    type Err = ParseError;

    /// Skips the names that it does not know, so that later versions can add some.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let invalid = || parse::error(text, "launch bounds such as `max-threads=256,1,1`");
        let number = |value| parse::digits(value).ok_or_else(invalid);
        let mut bounds = Self::default();
        for word in text.split_ascii_whitespace() {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            let shape = || match Vec::from_iter(value.splitn(3, ','))[..] {
                [x, y, z] => Ok(Some([number(x)?, number(y)?, number(z)?])),
                _ => Err(invalid()),
            };
            match name {
                "max-threads" => bounds.max_threads = shape()?,
                "required-threads" => bounds.required_threads = shape()?,
                "cluster" => bounds.cluster = shape()?,
                "max-cluster-blocks" => bounds.max_cluster_blocks = Some(number(value)?),
                "explicit-cluster" => bounds.explicit_cluster = true,
                "blocks-are-clusters" => bounds.blocks_are_clusters = true,
                _ => {}
            }
        }
        Ok(bounds)
    }
}
