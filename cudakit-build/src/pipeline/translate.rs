//! The second stage: from a scan to one tier's PTX and signatures.

use std::time::Instant;

use cudakit_core::{
    interface::Interface,
    ptx,
    target::{Arch, PtxIsa, first_isa},
};

use super::{
    addresses,
    artifact::Compressed,
    assemble::{self, Cubin},
};
use crate::{
    cache::{Digest, Key, record},
    error::{Error, ErrorKind, Result},
    frontend::{
        CompileError, FrontEnd, NamedInputs, Scan, TierRule, Translation, Unit, cuda::nvcc,
    },
    support::report::Stage,
};

/// One tier, compiled.
#[derive(Debug)]
pub(super) struct Tier {
    pub ptx: Compressed,
    pub isa: PtxIsa,
    pub interface: Interface,
    pub warnings: String,
    pub host_stub: String,
}

record!(Tier: ptx, isa, interface, warnings, host_stub);

/// The tier of the unit's `scan`, from the cache or from the front end.
///
/// New PTX is checked by assembling it for `first`, and that cubin is returned too.
pub(super) fn tier(
    front_end: &dyn FrontEnd,
    unit: &Unit,
    scan: &Scan,
    first: Arch,
) -> Result<(Tier, Option<Cubin>)> {
    let (area, cache) = (unit.area, unit.context.cache);
    let flags = (
        &unit.options.flags,
        area.host,
        area.lower_isa,
        area.check_shared_addresses,
    );
    let inputs = NamedInputs::from([
        ("the toolkit", unit.context.toolkit.identity),
        ("the flags", Digest::of_value(flags)),
        ("the code", scan.code),
    ]);
    let target = match scan.tier {
        TierRule::Fixed(target) => target,
        TierRule::SharedBy(_) => unit.arch,
    };
    let identity = (&inputs, &area.name, target);

    let key = Key::new("tier", identity);
    let (mut tier, cubin) = match cache.get(&key) {
        Some(tier) => (tier, None),
        None => {
            let translation = front_end.translate(unit, scan)?;
            translation
                .took
                .inspect(|&took| inputs.report(Stage::Ptx, unit, took));
            let (tier, cubin) = check(unit, translation, first)?;
            cache.put(&key, &tier);
            (tier, Some(cubin))
        }
    };

    // Locating the warnings takes the preprocessed text, so that result is cached too.
    if !tier.warnings.is_empty() {
        let key = Key::new("warnings", (identity, scan.exact));
        tier.warnings = match cache.get(&key) {
            Some(located) => located,
            None => front_end
                .locate_warnings(unit, scan, &tier.warnings)
                .inspect(|it| cache.put(&key, it))?,
        };
    }
    Ok((tier, cubin))
}

/// Checks the addresses in new PTX, and gives it the oldest ISA version that ptxas accepts for `first`.
fn check(unit: &Unit, translation: Translation, first: Arch) -> Result<(Tier, Cubin)> {
    let Translation {
        ptx,
        module,
        newest_isa,
        interface,
        warnings,
        host_stub,
        ..
    } = translation;
    if unit.area.check_shared_addresses {
        let file = unit.path_map.spelled(unit.source());
        addresses::check(&file, &module, &ptx).map_err(|it| Error::new(ErrorKind::Compile, *it))?;
    }

    let started = Instant::now();
    let unit = &unit.context.unit(unit.area, first);
    let required = first_isa(module.target());
    let written = module.isa().max(required.min(newest_isa));
    let oldest = if unit.area.lower_isa {
        required
    } else {
        written
    };
    let (isa, (assembled, lowered)) = lowest_isa([oldest, written, newest_isa], |isa| {
        let lowered = ptx::with_isa(&ptx, isa);
        Ok((nvcc::assemble(unit, &lowered)?, lowered))
    })?;
    let ptx = Compressed::store(lowered.as_bytes(), unit.context.cache)?;
    let cubin = assemble::store(unit, &ptx, assembled, started)?;
    Ok((
        Tier {
            ptx,
            isa,
            interface,
            warnings,
            host_stub,
        },
        cubin,
    ))
}

/// Finds the lowest version from `oldest` to `newest` that `attempt` succeeds with.
///
/// ptxas names the version that each feature needs, so two attempts usually do. A refusal that
/// names none is tried again as the compiler wrote it, in case lowering was the cause. Any
/// other failure may pass, and must not decide the version.
fn lowest_isa<T>(
    [oldest, written, newest]: [PtxIsa; 3],
    attempt: impl Fn(PtxIsa) -> Result<T>,
) -> Result<(PtxIsa, T)> {
    let mut isa = oldest.min(written);
    loop {
        let mut error = match attempt(isa) {
            Ok(output) => return Ok((isa, output)),
            Err(error) => error,
        };
        let refusal = error
            .downcast_mut::<CompileError>()
            .filter(|it| it.blames_ptx && it.outside_cause().is_none());
        let next = refusal.map(|it| it.required_isa().filter(|&it| it > isa).unwrap_or(written));
        match next.map(|it| it.min(newest)).filter(|&it| it > isa) {
            Some(next) => isa = next,
            None => return Err(error),
        }
    }
}
