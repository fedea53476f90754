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
    incremental::baseline,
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

impl Tier {
    pub fn key(identity: Digest) -> Key<Self> {
        Key::new("tier", identity)
    }
}

fn inputs(unit: &Unit, scan: &Scan) -> NamedInputs {
    let area = unit.area;
    let flags = (
        &unit.options.flags,
        area.host,
        area.lower_isa,
        area.check_shared_addresses,
        unit.context.project.archs.is_none,
    );
    NamedInputs::from([
        ("the toolkit", unit.context.toolkit.identity),
        ("the flags", Digest::of_value(flags)),
        ("the code", scan.code),
    ])
}

/// Covers all that decides the tier of the unit's `scan`.
pub(super) fn identity(unit: &Unit, scan: &Scan) -> Digest {
    let target = match scan.tier {
        TierRule::Fixed(target) => target,
        TierRule::SharedBy(_) => unit.arch,
    };
    Digest::of_value((inputs(unit, scan), &unit.area.name, target))
}

/// The tier of the unit's `scan`, from the cache or from the front end.
///
/// New PTX is checked by assembling it for `first`, and that cubin is returned too.
pub(super) fn tier(
    front_end: &dyn FrontEnd,
    unit: &Unit,
    scan: &Scan,
    first: Arch,
) -> Result<(Tier, Option<Cubin>)> {
    let (identity, context) = (identity(unit, scan), unit.context);
    let (mut tier, cubin) = match context.cache.get(&Tier::key(identity)) {
        Some(tier) => (tier, None),
        None => {
            let mut translation = front_end.translate(unit, scan)?;
            if let Some(took) = translation.took {
                inputs(unit, scan).report(Stage::Ptx, unit, took);
            }
            let lowering = translation
                .lowering
                .take()
                .filter(|_| context.local.is_some());
            let (tier, cubin) = match context.project.archs.is_none {
                true => (unchecked(unit, translation)?, None),
                false => check(unit, translation, first).map(|it| (it.0, Some(it.1)))?,
            };
            if let Some((lowering, cubin)) = lowering.zip(cubin.as_ref()) {
                baseline::keep(unit, identity, &tier, cubin, lowering);
            }
            context.cache.put(&Tier::key(identity), &tier);
            (tier, cubin)
        }
    };
    tier.warnings = locate_warnings(front_end, unit, scan, &tier.warnings)?;
    front_end.annotate(unit, scan, &mut tier.interface)?;
    Ok((tier, cubin))
}

/// Gives a tier's `warnings` their files and lines. That takes the preprocessed text, so it is cached too.
pub(super) fn locate_warnings(
    front_end: &dyn FrontEnd,
    unit: &Unit,
    scan: &Scan,
    warnings: &str,
) -> Result<String> {
    if warnings.is_empty() {
        return Ok(String::new());
    }
    let (key, cache) = (
        Key::new("warnings", (warnings, scan.exact)),
        unit.context.cache,
    );
    let locate = || {
        front_end
            .locate_warnings(unit, scan, warnings)
            .inspect(|it| cache.put(&key, it))
    };
    cache.get(&key).map_or_else(locate, Ok)
}

/// The tier of a build that embeds nothing, and so needs only its interface.
fn unchecked(unit: &Unit, translation: Translation) -> Result<Tier> {
    Ok(Tier {
        ptx: Compressed::store(b"", unit.context.cache)?,
        isa: translation.newest_isa,
        interface: translation.interface,
        warnings: translation.warnings,
        host_stub: translation.host_stub,
    })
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
/// ptxas names the version that each feature needs, so two attempts usually do. If its refusal names
/// none, the version `written` by the compiler is tried, in case lowering was the cause. Any other
/// failure may be temporary, and must not decide the version.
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
