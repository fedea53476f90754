//! The static that embeds an area's artifacts, and lists its kernels and variables.

use std::collections::BTreeMap;

use cudakit_core::{
    bundle::Artifact,
    interface::Kernel,
    target::{Arch, ArchVariant, ArtifactKind, PtxTier},
};

use super::{
    code::{ALLOW, emit},
    scope::Scope,
};

pub(super) fn write(out: &mut String, scope: &Scope<'_>, folder: &str) {
    let (area, interface) = (scope.area, scope.interface());
    let tiers = area.tiers();
    emit!(out, "\n{ALLOW}");
    emit!(out, "static {}: __cudakit::AreaPtx = {{", scope.table);
    emit!(
        out,
        "    use self::__cudakit::__private::{{Aligned, Bounds, Image, KernelInfo, VariableInfo}};"
    );
    emit!(
        out,
        "    use self::__cudakit::{{Arch, ArchVariant, ArtifactHash, CudaVersion, EmbeddedCubin, EmbeddedPtx, PtxIsa, PtxTier}};"
    );
    let (mut cubins, mut ptx) = (Vec::new(), Vec::new());
    for artifact in &area.artifacts {
        let image = image(out, artifact, folder);
        let (tier, driver) = (tier(artifact.tier()), artifact.min_driver);
        let driver = format!("CudaVersion::new({}, {})", driver.major(), driver.minor());
        let (list, head) = match (artifact.kind, artifact.isa) {
            (ArtifactKind::Ptx, Some(isa)) => (
                &mut ptx,
                format!(
                    "EmbeddedPtx::new(\n    {tier},\n    PtxIsa::new({}, {})",
                    isa.major(),
                    isa.minor()
                ),
            ),
            _ => (
                &mut cubins,
                format!(
                    "EmbeddedCubin::new(\n    {},\n    {tier}",
                    arch(artifact.arch)
                ),
            ),
        };
        let hash = artifact.sha256.as_bytes();
        list.push(format!(
            "{head},\n    {driver},\n    ArtifactHash::from_bytes({hash:?}),\n    {image},\n)"
        ));
    }
    let kernels = interface.kernels.iter().map(|kernel| {
        format!(
            "KernelInfo::new({:?}, {:?}, {:#b}, {:?}){}",
            kernel.entry,
            kernel.name,
            mask(&tiers, &kernel.tiers),
            interface.signature(kernel),
            bounds(kernel, &tiers),
        )
    });
    let variables = interface
        .variables
        .chunk_by(|a, b| a.symbol == b.symbol)
        .map(|forms| {
            let mask = mask(&tiers, forms.iter().flat_map(|it| &it.tiers));
            format!(
                "VariableInfo::new({:?}, {:?}, {mask:#b}, {:?})",
                forms[0].symbol,
                forms[0].name,
                interface.variable_signature(forms)
            )
        });
    emit!(
        out,
        "    // SAFETY: the images and the tables are of one checked bundle.\n    unsafe {{ __cudakit::AreaPtx::new("
    );
    emit!(out, "        {:?},", area.name);
    slice(out, tiers.iter().copied().map(tier).collect());
    slice(out, cubins);
    slice(out, ptx);
    slice(out, kernels.collect());
    slice(out, variables.collect());
    emit!(out, "    ) }}\n}};");
}

fn slice(out: &mut String, items: Vec<String>) {
    if items.is_empty() {
        return emit!(out, "        &[],");
    }
    emit!(out, "        &[");
    for item in items {
        emit!(out, "            {},", item.replace('\n', "\n            "));
    }
    emit!(out, "        ],");
}

/// The expression for an artifact's bytes. A plain cubin also needs a static, to be aligned.
fn image(out: &mut String, artifact: &Artifact, folder: &str) -> String {
    let (path, size) = (format!("{folder}/{}", artifact.file), artifact.size);
    if artifact.is_compressed() {
        return format!("Image::zstd(__core::include_bytes!({path:?}), {size})");
    }
    if artifact.kind == ArtifactKind::Ptx {
        return format!("Image::ptx(__core::concat!(__core::include_str!({path:?}), \"\\0\"))");
    }
    let name = artifact.arch.to_string().to_uppercase();
    emit!(
        out,
        "    static {name}: Aligned<[u8; {size}]> = Aligned(*__core::include_bytes!({path:?}));"
    );
    format!("Image::cubin(&{name})")
}

/// The bounds that the driver does not report, for each set of tiers that agree on them.
fn bounds(kernel: &Kernel, tiers: &[PtxTier]) -> String {
    let mut masks = BTreeMap::new();
    for (tier, it) in &kernel.bounds {
        let block = it.required_threads.unwrap_or_default();
        let bounds = (
            block,
            it.max_cluster_blocks.unwrap_or(0),
            it.blocks_are_clusters,
        );
        if bounds != Default::default() {
            *masks.entry(bounds).or_insert(0) |= mask(tiers, [tier]);
        }
    }
    let each = masks.iter().map(|((block, cluster, are_clusters), mask)| {
        format!("Bounds::new({mask:#b}, {block:?}, {cluster}, {are_clusters})")
    });
    match Vec::from_iter(each).join(", ") {
        none if none.is_empty() => none,
        all => format!(".with_bounds(&[{all}])"),
    }
}

fn mask<'a>(all: &[PtxTier], some: impl IntoIterator<Item = &'a PtxTier>) -> u64 {
    let positions = some
        .into_iter()
        .filter_map(|tier| all.binary_search(tier).ok());
    positions.fold(0, |mask, position| mask | 1 << position)
}

fn tier(tier: PtxTier) -> String {
    format!("PtxTier::new({})", arch(tier.arch()))
}

fn arch(arch: Arch) -> String {
    let (major, minor) = (arch.capability().major(), arch.capability().minor());
    match arch.variant() {
        ArchVariant::Base => format!("Arch::new({major}, {minor})"),
        variant => format!("Arch::new({major}, {minor}).with_variant(ArchVariant::{variant:?})"),
    }
}
