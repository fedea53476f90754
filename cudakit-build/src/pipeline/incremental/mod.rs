//! After an edit, compiles only the kernels that it reaches.
//!
//! 1. The front end alone runs on the whole source. That gives its errors and warnings, and each kernel's
//!    fingerprint: see [`Lowering::kernels`].
//! 2. The kernels whose fingerprints differ from the last build's are compiled, from a source in which
//!    the others have empty bodies. That may call for a few more: see [`callers`].
//! 3. Their PTX takes the place of their old PTX in the tier: see [`pieces`].
//! 4. The tier is assembled in groups of kernels, which are linked: see [`link`].
//!
//! Whatever fails or is not understood leads to a whole build, which then also gives the errors. All
//! that is made here is cached in `OUT_DIR`, and never in the cache that builds share.

pub(super) mod baseline;
mod callers;
mod lines;
mod link;
mod pieces;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Instant,
};

use baseline::TierState;
use cudakit_core::{
    ptx::{self, Module},
    target::{Arch, PtxTier},
};
#[cfg(any(test, cudakit_fuzz))]
pub(crate) use pieces::split_and_join;
use pieces::{Linkage, ParsedPtx, Piece};

use super::{
    addresses,
    artifact::Compressed,
    assemble::Cubin,
    plan::Plan,
    supervisor::Supervisor,
    translate::{self, Tier},
};
use crate::{
    cache::{Cache, Digest, Key, record},
    error::{Error, Result},
    frontend::{
        Pass, Scan, Unit,
        cuda::{Kernel, Kernels, Lowering, keeps_positions},
    },
    project::{HostPart, SourceKind},
    support::{
        demangle, jobs,
        report::{Job, Stage},
        sync::Shared,
        words,
    },
};

/// The changed kernels are split over parallel compiles of about this many bytes of PTX. A smaller part
/// would not make up for its own run of the front end.
const PART_SIZE: usize = 200_000;

/// One tier with its cubins, built incrementally.
pub(super) struct Rebuilt {
    pub tier: Tier,
    /// One for each architecture that was asked for.
    pub cubins: Vec<Cubin>,
    /// The kernels that were compiled for it, by their names in C++.
    pub compiled: Vec<String>,
}

record!(Rebuilt: tier, cubins, compiled);

/// Why a tier is compiled whole, and not incrementally.
enum Fallback {
    FirstBuild,
    Because(&'static str),
}

impl Fallback {
    const NOT_UNDERSTOOD: Self = Self::Because("the front end's output was not understood");
    const FAILED: Self = Self::Because("a compiler or nvlink failed");
}

impl From<Error> for Fallback {
    fn from(_: Error) -> Self {
        Self::FAILED
    }
}

/// A kernel's PTX, with the fingerprint of the code that it was compiled from.
struct CompiledKernel {
    fingerprint: Digest,
    piece: Piece,
    /// Whether it was compiled since the last whole build.
    was_edited: bool,
}

record!(CompiledKernel: fingerprint, piece, was_edited);

impl CompiledKernel {
    fn new(ptx: &ParsedPtx, entry: &str, kernel: &Kernel, was_edited: bool) -> Option<Self> {
        Some(Self {
            fingerprint: kernel.fingerprint,
            piece: ptx.piece(entry, &kernel.variables)?,
            was_edited,
        })
    }

    fn size(&self) -> usize {
        self.piece.iter().map(pieces::Symbol::size).sum()
    }
}

/// One attempt to rebuild a tier.
struct Rebuild<'a> {
    supervisor: &'a Supervisor<'a>,
    plan: &'a Plan<'a>,
    unit: &'a Unit<'a>,
    local: &'a Cache,
    /// How many compilers have run.
    runs: AtomicUsize,
}

/// The `tier` of `plan` with the cubins of `archs`, if it can be built incrementally and the cache
/// does not have it whole.
pub(super) fn rebuild(
    supervisor: &Supervisor,
    plan: &Plan,
    tier: PtxTier,
    archs: &[Arch],
) -> Option<Rebuilt> {
    let (context, (lead, scan)) = (plan.context, plan.lead(tier));
    let local = context
        .local
        .filter(|_| matches!(plan.area.kind, SourceKind::Cuda))?;
    let unit = &plan.unit(Pass::Device, lead).partial();
    let identity = translate::identity(unit, scan);
    if context.cache.has(&Tier::key(identity)) {
        return None;
    }
    let flags = archs.iter().map(|&it| (it, plan.area.options(it).flags));
    let key = Key::new(
        "rebuilt",
        (identity, Vec::from_iter(flags), &plan.area.budget),
    );
    let edit = Rebuild {
        supervisor,
        plan,
        unit,
        local,
        runs: AtomicUsize::new(0),
    };
    let built = || edit.run(scan, archs).inspect(|it| local.put(&key, it));
    let (name, report) = (&plan.area.name, context.report);
    match local.get(&key).map_or_else(built, Ok) {
        Ok(mut rebuilt) => {
            let warnings = &mut rebuilt.tier.warnings;
            *warnings = translate::locate_warnings(&*plan.front_end, unit, scan, warnings).ok()?;
            plan.front_end
                .annotate(unit, scan, &mut rebuilt.tier.interface)
                .ok()?;
            let (count, all) = (rebuilt.compiled.len(), rebuilt.tier.interface.kernels.len());
            let compiled = if count == 0 {
                "none".into()
            } else {
                words::list(&rebuilt.compiled)
            };
            report.note(format!(
                "Incremental: {name} {lead}, with {count} of {all} kernels compiled: {compiled}"
            ));
            Some(rebuilt)
        }
        Err(Fallback::Because(reason)) => {
            report.note(format!("Not incremental: {name} {lead}, since {reason}"));
            None
        }
        Err(Fallback::FirstBuild) => None,
    }
}

impl Rebuild<'_> {
    fn run(&self, scan: &Scan, archs: &[Arch]) -> Result<Rebuilt, Fallback> {
        let (unit, started) = (self.unit, Instant::now());
        let (mut state, key) = TierState::recall(unit, self.local)?;
        let lowered = self.in_parallel(unit.arch, "front end", &[()], &|()| {
            self.plan.cuda.lower(unit, scan)
        })?;
        let (lowering, warnings) = lowered
            .into_iter()
            .flatten()
            .next()
            .ok_or(Fallback::Because("it is not UTF-8"))?;
        let kernels = lowering
            .kernels(keeps_positions(unit))
            .ok_or(Fallback::NOT_UNDERSTOOD)?;

        // Drop the kernels that have changed or gone, and compile those that are then missing.
        let sizes = BTreeMap::from_iter(state.kernels.iter().map(|it| (it.0.clone(), it.1.size())));
        let calls = callers::calls(&state.kernels);
        let is_current = |entry: &String, kept: &mut CompiledKernel| {
            kernels
                .get(entry)
                .is_some_and(|it| it.fingerprint == kept.fingerprint)
        };
        state.kernels.retain(is_current);
        let changed = Vec::from_iter(
            kernels
                .iter()
                .filter(|it| !state.kernels.contains_key(it.0)),
        );
        let parts = parts(&changed, &sizes);
        if parts.len() == 1 && state.kernels.is_empty() {
            return Err(Fallback::Because("every kernel has changed"));
        }
        let (header, variables) = self.compile(&lowering, &kernels, &parts, &mut state)?;

        // Kernels that share a function may have to be compiled once more, in one run.
        let together = callers::to_compile_together(&state.kernels, &calls);
        let together = Vec::from_iter(kernels.keys().filter(|it| together.contains(it)));
        if !together.is_empty()
            && !parts
                .iter()
                .any(|part| together.iter().all(|it| part.contains(it)))
        {
            self.compile(
                &lowering,
                &kernels,
                std::slice::from_ref(&together),
                &mut state,
            )?;
        }

        // Join the new kernels and the old ones into the tier's PTX.
        let pieces = [&variables]
            .into_iter()
            .chain(state.kernels.values().map(|it| &it.piece));
        let symbols =
            pieces::merge(pieces).ok_or(Fallback::Because("two compiles differ in a variable"))?;
        let names = BTreeSet::from_iter(
            symbols
                .iter()
                .map(|it| &it.name)
                .chain(&state.elided)
                .map(String::as_str),
        );
        if !lowering.variables().is_subset(&names) {
            return Err(Fallback::Because("a variable is in none of the parts"));
        }
        let text = pieces::write(&header, &symbols, Linkage::Own);
        let module = Module::parse(&text).map_err(|_| Fallback::NOT_UNDERSTOOD)?;
        let tier = Tier {
            ptx: Compressed::store_quickly(text.as_bytes(), self.local)?,
            isa: state.isa,
            interface: self.plan.cuda.interface(unit, &module, &lowering)?,
            warnings,
            host_stub: if unit.area.host == HostPart::None {
                String::new()
            } else {
                lowering.stub
            },
        };
        self.report(Stage::Ptx, unit.arch, started);

        // PTX that no cubin is wanted of is still checked by ptxas.
        let groups = link::groups(&header, &state.kernels, &symbols);
        let cubin = |&arch| {
            let started = Instant::now();
            self.cubin(arch, &groups)
                .inspect(|_| self.report(Stage::Cubin, arch, started))
        };
        let checked = archs.iter().chain(archs.is_empty().then_some(&unit.arch));
        let cubins = checked.map(cubin).collect::<Result<_, _>>()?;
        self.local.put(&key, &state);
        let compiled = BTreeSet::from_iter(changed.iter().map(|it| it.0).chain(together));
        let compiled = compiled.into_iter().map(|it| demangle::readable(it));
        Ok(Rebuilt {
            tier,
            cubins,
            compiled: compiled.collect(),
        })
    }

    /// Compiles `parts`, and adds their kernels to `state`. Returns the module's header and its variables.
    fn compile(
        &self,
        lowering: &Lowering,
        kernels: &Kernels,
        parts: &[Vec<&String>],
        state: &mut TierState,
    ) -> Result<(String, Piece), Fallback> {
        if parts.iter().flatten().any(|&it| kernels[it].shares_static) {
            return Err(Fallback::Because(
                "a changed kernel uses a function's static variable",
            ));
        }
        let kept = |part: &Vec<&String>| Vec::from_iter(part.iter().map(|&it| &kernels[it]));
        let sources = lowering.without_other_bodies(&Vec::from_iter(parts.iter().map(kept)));
        let compiled = self.in_parallel(self.unit.arch, "cicc", &sources, &|source| {
            let output = self.plan.cuda.compile_part(self.unit, source)?;
            Ok(output.map(|(ptx, own)| self.read_part(&ptx, own, lowering, state)))
        })?;

        let mut common = None;
        for (part, output) in parts.iter().zip(compiled) {
            let (ptx, own) = output.ok_or(Fallback::Because("cicc warns of a kernel's code"))??;
            for &entry in part {
                // This shows that the kernel kept its body, and that emptying the others changed nothing.
                let is_same = own
                    .get(entry)
                    .is_some_and(|it| it.functions == kernels[entry].functions);
                let kept =
                    CompiledKernel::new(&ptx, entry, &kernels[entry], true).filter(|_| is_same);
                state
                    .kernels
                    .insert(entry.clone(), kept.ok_or(Fallback::NOT_UNDERSTOOD)?);
            }
            common.get_or_insert(ptx);
        }

        // Every part has the variables, and the parameters and attributes of every kernel.
        let ptx = common.expect("there is always a part");
        let heads = state
            .kernels
            .iter()
            .flat_map(|(entry, kept)| kept.piece.iter().filter(move |it| it.name == *entry));
        let mut now = Vec::from_iter(ptx.kernels());
        now.sort_by_key(|it| &it.name);
        if !heads.map(|it| &it.head).eq(now.iter().map(|it| &it.head)) {
            return Err(Fallback::Because("an attribute of a kernel has changed"));
        }
        let variables = ptx.variables();
        Ok((ptx.header, variables))
    }

    /// Checks the `ptx` of a part as that of a whole build is checked. Returns it split into symbols,
    /// with the kernels of the part's `own` lowering.
    fn read_part(
        &self,
        ptx: &str,
        own: Lowering,
        whole: &Lowering,
        state: &TierState,
    ) -> Result<(ParsedPtx, Kernels), Fallback> {
        let ptx = &ptx::with_isa(ptx, state.isa);
        let module = Module::parse(ptx).map_err(|_| Fallback::NOT_UNDERSTOOD)?;
        if self.unit.area.check_shared_addresses && addresses::check("", &module, ptx).is_err() {
            return Err(Fallback::Because(
                "it fails the check of addresses in shared memory",
            ));
        }
        let suffix = format!("${}", &Digest::of(ptx).to_string()[..8]);
        let source = whole.source.clone();
        let kernels = Lowering { source, ..own }
            .kernels(keeps_positions(self.unit))
            .ok_or(Fallback::NOT_UNDERSTOOD)?;
        Ok((
            ParsedPtx::new(ptx, &suffix, &state.files).map_err(Fallback::Because)?,
            kernels,
        ))
    }

    /// Runs `work` on each of `inputs`, in parallel as far as Cargo has job tokens to spare.
    fn in_parallel<I: Sync, T: Send>(
        &self,
        arch: Arch,
        program: &str,
        inputs: &[I],
        work: &(dyn Fn(&I) -> Result<T> + Sync),
    ) -> Result<Vec<T>, Fallback> {
        let results = Shared::<BTreeMap<_, _>>::default();
        let failures = jobs::run(
            Vec::from_iter((0..inputs.len()).map(std::cmp::Reverse)),
            &|at| {
                let mut task = self.plan.task(Stage::Part, arch);
                task.target += &format!(" ({program}, {} of {})", at.0 + 1, inputs.len());
                let result = self
                    .supervisor
                    .attempt(&task, self.plan.weight(), || work(&inputs[at.0]));
                results
                    .lock()
                    .insert(at.0, result.ok_or(())?.map_err(drop)?);
                Ok::<_, ()>(Vec::new())
            },
        );
        self.runs.fetch_add(inputs.len(), Relaxed);
        match failures.is_empty() {
            true => Ok(std::mem::take(&mut *results.lock()).into_values().collect()),
            false => Err(Fallback::FAILED),
        }
    }

    fn report(&self, stage: Stage, arch: Arch, started: Instant) {
        self.plan.context.report.job(Job {
            stage,
            area: self.plan.area.name.clone(),
            target: arch.to_string(),
            took: started.elapsed(),
            reason: format!("incremental; compiler runs: {}", self.runs.swap(0, Relaxed)),
        });
    }
}

/// Splits the `changed` kernels into parts of even size, going by the `sizes` that their PTX had before.
/// There is at least one part, and the instances of a template stay together, since they have one body.
fn parts<'a>(
    changed: &[(&'a String, &Kernel)],
    sizes: &BTreeMap<String, usize>,
) -> Vec<Vec<&'a String>> {
    let mut bodies = BTreeMap::<_, (u64, Vec<_>)>::new();
    for &(entry, kernel) in changed {
        let (size, entries) = bodies.entry((&kernel.file, kernel.line)).or_default();
        *size += sizes.get(entry).copied().unwrap_or_default() as u64;
        entries.push(entry);
    }
    let (sizes, bodies): (Vec<_>, Vec<_>) = bodies.into_values().unzip();
    let count = (sizes.iter().sum::<u64>() as usize / PART_SIZE).clamp(1, jobs::limit());
    let entries = |part: Vec<usize>| part.into_iter().flat_map(|at| bodies[at].clone()).collect();
    let mut parts = Vec::from_iter(jobs::split(&sizes, count).into_iter().map(entries));
    parts.resize_with(parts.len().max(1), Vec::new);
    parts
}
