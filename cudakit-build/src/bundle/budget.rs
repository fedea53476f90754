//! Holds kernels to their budgets.

use std::fmt;

use cudakit_core::bundle::{Manifest, Usage};

use crate::{config::Resource, error::error_kind, project::Project};

const SHOWN: usize = 20;

/// One line for each kernel, architecture and resource that is over.
#[derive(Debug)]
pub(crate) struct BudgetError(Vec<String>);

error_kind!(BudgetError => Budget);

impl fmt::Display for BudgetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "kernels are over their budget:")?;
        self.0
            .iter()
            .take(SHOWN)
            .try_for_each(|line| writeln!(f, "  {line}"))?;
        if self.0.len() > SHOWN {
            writeln!(f, "  and {} more", self.0.len() - SHOWN)?;
        }
        write!(
            f,
            "Make them smaller, or raise the `budget` in cudakit.toml."
        )
    }
}

impl std::error::Error for BudgetError {}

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

pub(super) fn check(manifest: &Manifest, project: &Project) -> Result<(), BudgetError> {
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
        Ok(())
    } else {
        Err(BudgetError(over))
    }
}
