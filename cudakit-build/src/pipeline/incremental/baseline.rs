//! The last whole build of a tier, from which an incremental one starts.
//!
//! A whole build only keeps what the front end left. It is analysed at the first edit, which may never come.

use std::collections::BTreeMap;

use cudakit_core::target::PtxIsa;

use super::{Kept, Whole, lines::Files, pieces::Parsed};
use crate::{
    cache::{Bytes, Cache, Digest, Key, record},
    frontend::{
        Unit,
        cuda::{Lowering, keeps_positions, warns_of_code},
        flag_files,
    },
    pipeline::{artifact, assemble::Cubin, translate::Tier},
};

/// What the front end left of a whole tier, as zstd frames.
struct Stored {
    lowered: Bytes,
    stub: Bytes,
    source: Bytes,
}

record!(Stored: lowered, stub, source);

/// The kernels as the last build of the tier left them.
pub(super) struct State {
    /// That of the whole build. A kernel that needs a newer one is refused by ptxas, and leads to another.
    pub isa: PtxIsa,
    pub kernels: BTreeMap<String, Kept>,
    pub files: Files,
    /// The variables that the whole build's lowered source has and its PTX lacks.
    pub elided: Vec<String>,
}

record!(State: isa, kernels, files, elided);

/// Leads to the identity of the unit's last whole tier. Other flags or another toolkit have none yet.
fn last_whole(unit: &Unit) -> Key<Digest> {
    let (area, files) = (unit.area, flag_files(unit).map(|it| it.state));
    let checks = (area.host, area.lower_isa, area.check_shared_addresses);
    let settings = (unit.toolkit().identity, &unit.options.flags, files, checks);
    Key::new("last whole tier", (&area.name, unit.arch, settings))
}

fn stored(identity: Digest) -> Key<Stored> {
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
        &Stored {
            lowered,
            stub,
            source,
        },
    );
}

/// Makes the whole tier with that `identity` the one that the next edit starts from. One whose lowering
/// was not kept, as `cargo cudakit` builds them, does not take the place of an earlier one.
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

impl State {
    /// The state after the unit's last build, and the key to store the next one under.
    pub fn recall(unit: &Unit, local: &Cache) -> Result<(Self, Key<Self>), Whole> {
        let identity = local.get(&last_whole(unit)).ok_or(Whole::FirstBuild)?;
        if !unit.area.budget.is_empty() {
            return Err(Whole::Because(
                "it has a budget, and a linked kernel's resources can differ",
            ));
        }
        let key = Key::new("kernels", identity);
        match local.get(&key) {
            Some(state) => Ok((state, key)),
            None => Ok((Self::of_whole(identity, unit)?, key)),
        }
    }

    fn of_whole(identity: Digest, unit: &Unit) -> Result<Self, Whole> {
        let (cache, files) = (unit.context.cache, Files::default());
        let (stored, tier) = (cache
            .get(&stored(identity))
            .zip(cache.get(&Tier::key(identity))))
        .ok_or(Whole::Because(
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
        let ptx = Parsed::new(&text(tier.ptx.unpack()), "", &files).map_err(Whole::Because)?;
        let keep =
            |(entry, kernel): (String, _)| Some((Kept::new(&ptx, &entry, &kernel, false)?, entry));
        let kept = kernels.and_then(|it| it.into_iter().map(keep).collect::<Option<Vec<_>>>());
        let kept = kept.ok_or(Whole::NOT_UNDERSTOOD)?;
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
