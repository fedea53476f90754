//! The last whole build of a tier, from which an incremental one starts.
//!
//! A whole build only keeps what the front end left. It is analysed at the first edit, which may never come.

use std::collections::BTreeMap;

use cudakit_core::target::PtxIsa;

use super::{CompiledKernel, Fallback, lines::Files, pieces::ParsedPtx};
use crate::{
    cache::{Bytes, Cache, Digest, Key, record},
    frontend::{
        Unit,
        cuda::{Lowering, keeps_positions, warns_of_code},
        flag_files,
    },
    pipeline::{artifact, assemble::Cubin, translate::Tier},
};

/// The [`Lowering`] of a whole build of a tier, as zstd frames.
struct StoredLowering {
    lowered: Bytes,
    stub: Bytes,
    source: Bytes,
}

record!(StoredLowering: lowered, stub, source);

/// A tier's kernels, as its last build left them.
pub(super) struct TierState {
    /// The PTX ISA version of the whole build. If an edited kernel needs a newer one, ptxas refuses it,
    /// and the tier is built whole again.
    pub isa: PtxIsa,
    pub kernels: BTreeMap<String, CompiledKernel>,
    pub files: Files,
    /// The variables that the whole build's lowered source has and its PTX lacks.
    pub elided: Vec<String>,
}

record!(TierState: isa, kernels, files, elided);

/// The key under which `OUT_DIR` records the identity of the tier's last whole build. It covers the
/// toolkit and the flags, so a change to those leads to a whole build.
fn last_whole(unit: &Unit) -> Key<Digest> {
    let (area, files) = (unit.area, flag_files(unit).map(|it| it.state));
    let checks = (area.host, area.lower_isa, area.check_shared_addresses);
    let settings = (unit.toolkit().identity, &unit.options.flags, files, checks);
    Key::new("last whole tier", (&area.name, unit.arch, settings))
}

fn stored(identity: Digest) -> Key<StoredLowering> {
    Key::new("lowering", identity)
}

/// Keeps the `lowering` of a `tier` that was just compiled, unless no edit could start from it.
pub(in crate::pipeline) fn keep(
    unit: &Unit,
    identity: Digest,
    tier: &Tier,
    cubin: &Cubin,
    mut lowering: Lowering,
) {
    if warns_of_code(&tier.warnings) || !cubin.warnings.is_empty() {
        return;
    }
    lowering.shrink();
    let Lowering {
        lowered,
        stub,
        source,
    } = lowering;
    let [lowered, stub, source] =
        [lowered, stub, source].map(|it| artifact::frame(it.as_bytes(), artifact::QUICK_LEVEL));
    unit.context.cache.put(
        &stored(identity),
        &StoredLowering {
            lowered,
            stub,
            source,
        },
    );
}

/// Makes the whole build with this `identity` the one that the next edit starts from. If its lowering
/// was not kept, as with a tier that `cargo cudakit` compiled, an earlier one stays in its place.
pub(in crate::pipeline) fn start_from(unit: &Unit, identity: Digest) {
    let Some(local) = unit.context.local else {
        return;
    };
    let key = last_whole(unit);
    let is_better = |last| last != identity && unit.context.cache.has(&stored(identity));
    if local.get(&key).is_none_or(is_better) {
        local.put(&key, &identity);
    }
}

impl TierState {
    /// The state after the unit's last build, and the key to store the next one under.
    pub fn recall(unit: &Unit, local: &Cache) -> Result<(Self, Key<Self>), Fallback> {
        let identity = local.get(&last_whole(unit)).ok_or(Fallback::FirstBuild)?;
        if !unit.area.budget.is_empty() {
            return Err(Fallback::Because(
                "it has a budget, and a linked kernel's resources can differ",
            ));
        }
        let key = Key::new("kernels", identity);
        match local.get(&key) {
            Some(state) => Ok((state, key)),
            None => Ok((Self::of_whole(identity, unit)?, key)),
        }
    }

    /// Splits the whole build with this `identity` into its kernels.
    fn of_whole(identity: Digest, unit: &Unit) -> Result<Self, Fallback> {
        let (cache, files) = (unit.context.cache, Files::default());
        let (stored, tier) = (cache
            .get(&stored(identity))
            .zip(cache.get(&Tier::key(identity))))
        .ok_or(Fallback::Because(
            "the last build had warnings about its code, or kept nothing to start from",
        ))?;
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let [lowered, stub, source] =
            [stored.lowered, stored.stub, stored.source].map(|it| text(artifact::unframe(&it)));
        let lowering = Lowering {
            lowered,
            stub,
            source,
        };
        let kernels = lowering.kernels(keeps_positions(unit));
        let ptx =
            ParsedPtx::new(&text(tier.ptx.unpack()), "", &files).map_err(Fallback::Because)?;
        let keep = |(entry, kernel): (String, _)| {
            Some((CompiledKernel::new(&ptx, &entry, &kernel, false)?, entry))
        };
        let kept = kernels.and_then(|it| it.into_iter().map(keep).collect::<Option<Vec<_>>>());
        let kept = kept.ok_or(Fallback::NOT_UNDERSTOOD)?;
        Ok(Self {
            isa: tier.isa,
            files,
            elided: lowering
                .variables()
                .into_iter()
                .filter(|it| !ptx.has(it))
                .map(Into::into)
                .collect(),
            kernels: kept
                .into_iter()
                .map(|(kept, entry)| (entry, kept))
                .collect(),
        })
    }
}
