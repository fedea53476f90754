//! The stages of host code: an object for each area, and one archive for the build.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use cudakit_core::{
    bundle::{self, Archive, HostCode},
    hash::ArtifactHash,
    interface::Type,
    target::Arch,
};

use super::{
    artifact::Compressed,
    failure::{Failure, first_failure},
    plan::Plan,
    schedule::Compiled,
    supervisor::Supervisor,
};
use crate::{
    cache::{Digest, Key},
    config::Options,
    error::{Error, ErrorKind, Result},
    frontend::{
        Context, NamedInputs, Pass, Scan, Unit,
        cuda::host::{self, HostObject, SameType},
    },
    project::{HostPart, OUTSIDE, is_of_project, origin},
    support::{jobs, limits::MAX_INPUT, report::Stage, sync::Shared},
};

const ARCH_LIST: &str = "__CUDA_ARCH_LIST__";

impl Plan<'_> {
    /// The architectures for which the host code is preprocessed: the lowest one of each group that has
    /// the same defines and flags.
    pub(super) fn host_archs(&self, planned: impl Iterator<Item = Arch>) -> Vec<Arch> {
        let mut distinct = Vec::<(Arch, Options)>::new();
        for (arch, options) in planned.map(|it| (it, self.area.options(it))) {
            if distinct.iter().all(|it| it.1 != options) {
                distinct.push((arch, options));
            }
        }
        match self.area.host {
            HostPart::None => Vec::new(),
            HostPart::Half => distinct.into_iter().map(|it| it.0).collect(),
            // Nothing of plain C++ depends on the architecture, but nvcc wants one.
            HostPart::Whole => Vec::from_iter(self.context.toolkit.archs().last().copied()),
        }
    }

    /// The scan that the host code is compiled from, with its architecture, if the area has host code.
    pub(super) fn host_scan(&self) -> Option<(Arch, &Scan)> {
        self.host_scans
            .first_key_value()
            .map(|(&arch, scan)| (arch, scan))
    }

    /// Fails if the settings of two architectures give different host code.
    pub(super) fn check_host_scans(&self) -> Result<()> {
        let Some((lowest, first)) = self.host_scan() else {
            return Ok(());
        };
        let Some((other, _)) = self.host_scans.iter().find(|it| it.1.code != first.code) else {
            return Ok(());
        };
        let message = format!(
            "{}: the defines and flags for {lowest} and for {other} give different host code, and host code \
             is compiled once for all architectures. Give the area a `min-arch`, or have the code ask the \
             device at run time",
            self.area.source
        );
        Err(Error::new(ErrorKind::Config, message))
    }
}

/// The area's host object, from the cache or the compiler. `stub` is that of the lowest tier, if
/// that tier is compiled.
pub(super) fn object(plan: &Plan, stub: Option<&str>) -> Result<HostObject> {
    let (arch, scan) = plan.host_scan().expect("the area has host code");
    let (unit, cache) = (plan.unit(Pass::Host, arch), plan.context.cache);
    let stub = match (stub, plan.scans.get(&arch)) {
        (Some(stub), _) => stub.into(),
        (None, Some(device)) => stub_alone(plan, arch, device)?,
        (None, None) => String::new(),
    };
    let inputs = inputs(plan, &unit, scan, ("the kernels", Digest::of(&stub)));
    let key = Key::<HostObject>::new("host object", (&inputs, &plan.area.name));
    // An object that names lines in its warnings serves only the very same text.
    let serves = |it: &HostObject| it.warnings.is_empty() || it.exact == scan.exact;
    if let Some(object) = cache.get(&key).filter(serves) {
        return Ok(object);
    }
    let started = Instant::now();
    let object = plan.cuda.compile_host(&unit, scan, &stub)?;
    cache.put(&key, &object);
    inputs.report(Stage::Host, &unit, started.elapsed());
    Ok(object)
}

/// All that decides the result of the host compiler on the area's source. `added` covers the code that
/// is appended to the source: the kernels' stub, or questions about types.
fn inputs(plan: &Plan, unit: &Unit, scan: &Scan, added: (&'static str, Digest)) -> NamedInputs {
    NamedInputs::from([
        ("the toolkit", unit.toolkit().identity),
        (
            "the flags",
            Digest::of_value((&unit.options.flags, plan.area.host)),
        ),
        ("the code", scan.code),
        added,
    ])
}

/// Runs the front end for the stub of the lowest tier, in a build that does not compile that tier. So
/// shards and builds for fewer architectures all take the same stub, and get the same object.
fn stub_alone(plan: &Plan, arch: Arch, scan: &Scan) -> Result<String> {
    let (unit, cache) = (plan.unit(Pass::Device, arch), plan.context.cache);
    let key = Key::new(
        "stub",
        (
            unit.toolkit().identity,
            &unit.options.flags,
            scan.code,
            &plan.area.name,
            arch,
        ),
    );
    if let Some(stub) = cache.get(&key) {
        return Ok(stub);
    }
    let started = Instant::now();
    let stub = plan.cuda.host_stub(&unit, scan)?;
    cache.put(&key, &stub);
    NamedInputs::from([("the code", scan.code)]).report(Stage::Host, &unit, started.elapsed());
    Ok(stub)
}

/// What the manifest says of the area's host code, once that is checked against its tiers.
pub(super) fn describe(plan: &Plan, compiled: &Compiled) -> Result<Option<HostCode>> {
    let Some(object) = &compiled.host else {
        return Ok(None);
    };
    let tiers = compiled
        .tiers
        .iter()
        .map(|(name, tier)| (name.to_string(), &tier.interface));
    object.check_kernels(&plan.area.source, &Vec::from_iter(tiers))?;
    let assumes_tier = plan.area.host == HostPart::Half && mentions_arch_list(plan);
    Ok(Some(HostCode {
        assumes_tier,
        ..object.description.clone()
    }))
}

/// Whether the user's own host code may read the list of architectures. CUB and Thrust read it too,
/// but they ask the driver which tier was loaded.
fn mentions_arch_list(plan: &Plan) -> bool {
    let (path_map, env) = (plan.context.path_map(plan.area), plan.context.env);
    let mentions = |path: &String| {
        let bytes = MAX_INPUT.read_file(&origin::locate(path, &path_map, env));
        path.starts_with(OUTSIDE)
            || bytes.is_ok_and(|it| String::from_utf8_lossy(&it).contains(ARCH_LIST))
    };
    let mut paths = plan
        .host_scans
        .values()
        .flat_map(|it| &it.inputs.footprint.paths);
    plan.area
        .settings()
        .values()
        .flatten()
        .any(|it| it.contains(ARCH_LIST))
        || paths.any(|it| is_of_project(it) && mentions(it))
}

/// Sets `assumes_tier` for each area that calls, or is called by, one that has it, also through other
/// areas. Code in one file may choose the shape of a launch that another file makes.
pub(super) fn spread_assumptions(
    areas: &mut [bundle::Area],
    objects: &BTreeMap<usize, HostObject>,
) {
    let assumes = |area: &bundle::Area| area.host.as_ref().is_some_and(|it| it.assumes_tier);
    let mut pending = Vec::from_iter(objects.keys().filter(|&&at| assumes(&areas[at])));
    while let Some(marked) = pending.pop().map(|at| &objects[at]) {
        for (at, object) in objects {
            if let Some(host) = areas[*at].host.as_mut().filter(|it| !it.assumes_tier)
                && (marked.may_call(object) || object.may_call(marked))
            {
                host.assumes_tier = true;
                pending.push(at);
            }
        }
    }
}

/// Fills in each area's `same_types`. The areas are asked in parallel.
pub(super) fn find_same_types(
    supervisor: &Supervisor,
    plans: &[Plan],
    areas: &mut [bundle::Area],
) -> Result<()> {
    let found = Shared::<Vec<_>>::default();
    let job = |at: usize| Some(Reverse((at, plans[at].host_scan()?.0)));
    let with_host_code = Vec::from_iter((0..plans.len()).filter_map(job));
    let failures = jobs::run(with_host_code, &|Reverse((area, arch))| {
        let plan = &plans[area];
        let work = || same_types(plan, &areas[area], areas);
        let same = supervisor.run(&plan.task(Stage::Types, arch), plan.weight(), work);
        let same = same.map_err(|error| Failure { area, arch, error })?;
        found.lock().push((area, same));
        Ok(Vec::new())
    });
    first_failure(plans, failures)?;
    for (at, same) in found.lock().drain(..) {
        if let Some(host) = &mut areas[at].host {
            host.same_types = same;
        }
    }
    Ok(())
}

/// For each type that the host functions of `area` use and its kernels do not, the `areas` whose kernels
/// use the same type. The host compiler is asked only if some area has a type of that name.
fn same_types(
    plan: &Plan,
    area: &bundle::Area,
    areas: &[bundle::Area],
) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let functions = area.host.iter().flat_map(|it| &it.functions);
    let used = functions.flat_map(|it| it.params.iter().map(|it| &it.ty).chain([&it.result]));
    let (mut types, mut candidates) = (Vec::new(), Vec::new());
    for ty in BTreeSet::from_iter(used.map(Type::leaf)) {
        let has_it = |area: &bundle::Area| area.interface.is_typed_pointee(ty);
        if let Type::Named(name) = ty
            && !has_it(area)
        {
            for other in areas.iter().filter(|it| has_it(it)) {
                // Most often the areas share a header, and one question serves for them all.
                let wanted = SameType::new(name, &other.interface);
                let asked = types.iter().position(|it| *it == wanted);
                let at = asked.unwrap_or_else(|| {
                    types.push(wanted);
                    types.len() - 1
                });
                candidates.push((name, &other.name, at));
            }
        }
    }
    let mut same = BTreeMap::<_, BTreeSet<_>>::new();
    let Some((arch, scan)) = plan.host_scan().filter(|_| !types.is_empty()) else {
        return Ok(same);
    };
    let (unit, cache) = (plan.unit(Pass::Host, arch), plan.context.cache);
    let inputs = inputs(plan, &unit, scan, ("the types", Digest::of_value(&types)));
    let key = Key::new("same types", &inputs);
    let confirmed = match cache.get(&key) {
        Some(confirmed) => confirmed,
        None => {
            let started = Instant::now();
            let confirmed = plan.cuda.confirm(&unit, scan, &types)?;
            cache.put(&key, &confirmed);
            inputs.report(Stage::Host, &unit, started.elapsed());
            confirmed
        }
    };
    for (name, other, _) in candidates.into_iter().filter(|it| confirmed[it.2]) {
        same.entry(name.clone()).or_default().insert(other.clone());
    }
    Ok(same)
}

/// The archive with the `objects` of those `areas` that have one, and its entry in the manifest.
pub(super) fn archive(
    context: &Context,
    folder: &str,
    areas: &[bundle::Area],
    objects: &BTreeMap<usize, HostObject>,
) -> Result<(Archive, Compressed)> {
    let project = context.project;
    // Two archives in one program have one prefix only if they are of the very same package and code.
    let origins = objects.keys().map(|&at| {
        // The archive is the same however the kernels were compiled, and goes into the shared cache.
        let mut origin = areas[at].origin.clone();
        origin.settings.remove(origin::INCREMENTAL);
        toml::to_string(&origin).expect("an origin is a TOML table")
    });
    let identity = format!(
        "{} {} {folder}\n{}",
        project.package,
        project.version,
        String::from_iter(origins)
    );
    let prefix = format!("cudakit_{:.24x}", ArtifactHash::of(identity.as_bytes()));

    // The copy of an inline launcher that is kept should be of the area that runs on the most devices.
    let mut objects = Vec::from_iter(objects);
    objects.sort_by_key(|it| {
        let archs = &areas[*it.0].origin.tiers;
        (archs.keys().next(), Reverse(archs.len()))
    });
    let objects = Vec::from_iter(
        objects
            .into_iter()
            .map(|(&at, it)| (areas[at].origin.source.as_str(), it)),
    );
    let inputs = NamedInputs::from([
        ("the toolkit", context.host_toolkit.identity),
        (
            "the objects",
            Digest::of_value(Vec::from_iter(objects.iter().map(|it| it.1.digest()))),
        ),
        ("the sources", Digest::of(&prefix)),
    ]);
    let key = Key::new("archive", &inputs);
    let image = match context.cache.get(&key) {
        Some(image) => image,
        None => {
            let started = Instant::now();
            let image = Compressed::store(&host::link(context, &objects, &prefix)?, context.cache)?;
            context.cache.put(&key, &image);
            inputs.report_for(
                Stage::Link,
                context,
                "all".into(),
                project.triple.clone(),
                started.elapsed(),
            );
            image
        }
    };
    let archive = Archive {
        target: project.triple.clone(),
        prefix,
        sha256: image.hash,
        file: image.file_name("host.a", project.compress),
        size: image.size,
    };
    Ok((archive, image))
}
