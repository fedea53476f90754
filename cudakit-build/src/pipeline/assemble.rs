//! The third stage: from a tier's PTX to one architecture's cubin.

use std::{collections::BTreeMap, time::Instant};

use cudakit_core::bundle::Usage;

use super::artifact::Compressed;
use crate::{
    cache::{Digest, Key, record},
    error::Result,
    frontend::{
        NamedInputs, Unit,
        cuda::nvcc::{self, Assembled},
        flag_files,
    },
    support::report::Stage,
};

#[derive(Debug)]
pub(super) struct Cubin {
    pub image: Compressed,
    pub usage: BTreeMap<String, Usage>,
    pub warnings: String,
}

record!(Cubin: image, usage, warnings);

/// The cubin of `ptx` for the unit's architecture, from the cache or from ptxas.
pub(super) fn cubin(unit: &Unit, ptx: &Compressed) -> Result<Cubin> {
    if let Some(cubin) = unit.context.cache.get(&key(unit, &inputs(unit, ptx))) {
        return Ok(cubin);
    }
    let started = Instant::now();
    let assembled = nvcc::assemble(unit, &String::from_utf8_lossy(&ptx.unpack()))?;
    store(unit, ptx, assembled, started)
}

/// Caches and reports what ptxas, which was `started` then, has made of `ptx`.
pub(super) fn store(
    unit: &Unit,
    ptx: &Compressed,
    assembled: Assembled,
    started: Instant,
) -> Result<Cubin> {
    let (cache, inputs) = (unit.context.cache, inputs(unit, ptx));
    let cubin = Cubin {
        image: Compressed::store(&assembled.cubin, cache)?,
        usage: assembled.usage,
        warnings: assembled.warnings,
    };
    cache.put(&key(unit, &inputs), &cubin);
    inputs.report(Stage::Cubin, unit, started.elapsed());
    Ok(cubin)
}

fn inputs(unit: &Unit, ptx: &Compressed) -> NamedInputs {
    // The warnings about ready PTX name its file.
    let file = unit.area.file_for(unit.arch).map(|it| it.1);
    let flags = (
        &unit.options.flags,
        flag_files(unit).map(|it| it.state),
        file,
    );
    NamedInputs::from([
        ("the toolkit", unit.context.toolkit.identity),
        ("the flags", Digest::of_value(flags)),
        ("the PTX", Digest::of_value(ptx.hash)),
    ])
}

fn key(unit: &Unit, inputs: &NamedInputs) -> Key<Cubin> {
    Key::new("cubin", (inputs, unit.arch))
}
