//! Holds kernels to their budgets.

use cudakit_core::bundle::{Manifest, Usage};

use crate::{
    config::Resource,
    error::{Error, ErrorKind, Result},
    project::Project,
};

/// The most excesses that the error lists.
const SHOWN: usize = 20;

impl Resource {
    /// How much of it a kernel takes.
    pub(crate) fn of(self, usage: &Usage) -> u32 {
        match self {
            Self::Registers => usage.registers,
            Self::SharedMemory => usage.shared,
            Self::Stack => usage.stack,
            Self::Spills => usage.spill_stores.max(usage.spill_loads),
        }
    }
}

pub(super) fn check(manifest: &Manifest, project: &Project) -> Result<()> {
    let mut over = Vec::new();
    for settings in &project.areas {
        let Some(area) = manifest.area(&settings.name) else {
            continue;
        };
        for (resource, &limit) in &settings.budget {
            for kernel in &area.interface.kernels {
                let figures = area
                    .artifacts
                    .iter()
                    .filter_map(|it| Some((it.arch, resource.of(it.usage.get(&kernel.entry)?))));
                over.extend(figures.filter(|it| it.1 > limit).map(|(arch, used)| {
                    let (source, name, key) = (&area.origin.source, &kernel.name, resource.key());
                    format!(
                        "{source}: `{name}` on {arch} has {key} = {used}, and the budget is {limit}"
                    )
                }));
            }
        }
    }
    if over.is_empty() {
        return Ok(());
    }
    if let more @ 1.. = over.len().saturating_sub(SHOWN) {
        over.splice(SHOWN.., [format!("and {more} more")]);
    }
    let message = format!(
        "kernels are over their budget:\n  {}\nMake them smaller, or raise the `budget` in cudakit.toml.",
        over.join("\n  ")
    );
    Err(Error::new(ErrorKind::Budget, message))
}
