//! Compiles less than all of a source: its front end alone, or some of its kernels.

use cudakit_core::{interface::Interface, ptx::Module};

use super::{Cuda, POSITION_FLAGS, bodies, kernels::Lowering, nvcc, positions::Positions};
use crate::{
    error::Result,
    frontend::{Scan, Unit},
};

/// Whether a flag puts the positions of lines into the code, as `-lineinfo` does.
pub(crate) fn keeps_positions(unit: &Unit) -> bool {
    let own = unit.options.flags.iter().map(String::as_str);
    let mut flags = own.chain(unit.toolkit().implied_flags());
    flags.any(|flag| POSITION_FLAGS.iter().any(|it| flag.contains(it)))
}

/// Whether cicc's `messages` have a warning from its code generator, which a compile gives only for
/// the kernels that it has. Those of the front end have a number, as in `warning #177-D`.
pub(crate) fn warns_of_code(messages: &str) -> bool {
    let mut headlines = messages.lines().filter(|it| !it.starts_with([' ', '\t']));
    headlines.any(|line| {
        let is_warning = ["arning:", "arning :"].iter().any(|it| line.contains(it));
        is_warning && !line.starts_with("nvcc")
    })
}

impl Cuda<'_> {
    /// Runs the front end alone on the code of `scan`. Also returns its warnings, as a translation has
    /// them. Returns `None` for a text that is not UTF-8.
    pub fn lower(&self, unit: &Unit, scan: &Scan) -> Result<Option<(Lowering, String)>> {
        let Ok(source) = String::from_utf8(self.text(unit, scan)?) else {
            return Ok(None);
        };
        let output = nvcc::lower(unit, source.as_bytes())?;
        let warnings = match output.warnings.is_empty() {
            true => String::new(),
            false => Positions::of(source.as_bytes()).detach(&output.warnings),
        };
        let (lowered, stub) = (output.lowered, output.stub);
        Ok(Some((
            Lowering {
                lowered,
                stub,
                source,
            },
            warnings,
        )))
    }

    /// Compiles a `source` in which some kernels have lost their bodies. Returns its PTX and its
    /// lowering, unless the code generator warns of something.
    pub fn compile_part(&self, unit: &Unit, source: &str) -> Result<Option<(String, Lowering)>> {
        let output = nvcc::translate(&quiet_about_unused(unit), source.as_bytes())?;
        let lowering = Lowering {
            lowered: output.lowered,
            stub: output.stub,
            source: String::new(),
        };
        Ok((!warns_of_code(&output.warnings)).then_some((output.ptx, lowering)))
    }

    /// The interface of `module`, which has the code that was lowered.
    pub fn interface(
        &self,
        unit: &Unit,
        module: &Module,
        lowering: &Lowering,
    ) -> Result<Interface> {
        let Lowering {
            lowered,
            stub,
            source,
        } = lowering;
        super::interface(unit, module, lowered, stub, source.as_bytes())
    }
}

/// Compiles `text` with kernels that return at once, which gives their signatures for little more than
/// the cost of parsing. The warnings would be of another source, and are dropped.
pub(super) fn outline(unit: &Unit, text: &[u8]) -> Result<nvcc::Translated> {
    let idle = str::from_utf8(text).ok().map(bodies::unreachable);
    let output = idle.and_then(|it| nvcc::translate(&quiet_about_unused(unit), it.as_bytes()).ok());
    let mut output = output.map_or_else(|| nvcc::translate(unit, text), Ok)?;
    output.warnings.clear();
    Ok(output)
}

/// Emptying a kernel leaves parameters, functions or statements unused, which flags may have made an error.
fn quiet_about_unused<'a>(unit: &Unit<'a>) -> Unit<'a> {
    let mut unit = unit.clone();
    unit.options
        .flags
        .push("--diag-suppress=111,128,177,185,550,826".into());
    unit
}
