//! `cargo cudakit matrix`.

use super::{Context, Shell};
use crate::error::{Error, ErrorKind, Result};

#[derive(Debug, thiserror::Error)]
#[error(
    "cudakit.toml has no `archs`, and shards add up to one build only over a written list; \
     add one, such as: archs = [\"sm_80\", \"sm_89\", \"sm_90\"]"
)]
struct NoArchs;

/// Prints one line, as `$GITHUB_OUTPUT` needs.
pub(super) fn run(context: &Context, shell: &Shell) -> Result<()> {
    let archs = context.project()?.archs;
    let mut shards = archs
        .written
        .ok_or_else(|| Error::new(ErrorKind::Config, NoArchs))?;
    shards.extend(archs.of_areas_only.iter());
    shell.print(format_args!(
        "{}\n",
        serde_json::json!({ "arch": shards.names() })
    ))
}
