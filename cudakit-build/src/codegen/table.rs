//! The static that embeds an area's artifacts, and lists its kernels and variables.

use std::collections::BTreeSet;

use cudakit_core::{
    bundle::{Artifact, NO_ARCHS},
    table::{Bounds, Row},
    target::{Arch, ArchVariant, ArtifactKind, PtxTier},
};

use super::{
    code::{ALLOW, emit},
    kernel::subject,
    scope::{Place, Scope},
};

pub(super) fn write(out: &mut String, scope: &Scope<'_>, folder: &str) {
    let (area, tables) = (scope.area, scope.area.tables());
    emit!(out, "\n{ALLOW}");
    emit!(out, "static {}: __cudakit::AreaPtx = {{", scope.table);
    emit!(
        out,
        "    use self::__cudakit::__private::{{Bounds, Image, KernelInfo, VariableInfo}};"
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
    emit!(
        out,
        "    // SAFETY: the images and the tables are of one checked bundle.\n    unsafe {{ __cudakit::AreaPtx::new("
    );
    emit!(out, "        {:?},", area.name);
    slice(out, tables.tiers.iter().copied().map(tier).collect());
    slice(out, cubins);
    slice(out, ptx);
    slice(
        out,
        tables
            .kernels
            .iter()
            .map(|it| row("KernelInfo", it))
            .collect(),
    );
    slice(
        out,
        tables
            .variables
            .iter()
            .map(|it| row("VariableInfo", it))
            .collect(),
    );
    let mut more = String::new();
    if !tables.constants.is_empty() {
        more += &format!(".with_constants({:?})", tables.constants);
    }
    let types = generated_types(scope);
    if !types.is_empty() {
        more += &format!(".with_types(&[\n{types}    ])");
    }
    if area.origin.settings.contains_key(NO_ARCHS) {
        more += ".without_device_code()";
    }
    emit!(out, "    ){more} }}\n}};");
}

/// The `TypeId` of each generated struct and enum that a kernel with a contract takes. With these, a safe
/// launch by name checks an argument's type, where the signature has only its size.
fn generated_types(scope: &Scope<'_>) -> String {
    let (interface, mut rows) = (scope.interface(), BTreeSet::new());
    let checked = interface
        .kernels
        .iter()
        .filter(|it| !it.contracts.is_empty());
    for ty in checked.flat_map(|it| &it.params).map(|it| subject(&it.ty)) {
        let (text, ty) = (
            interface.value_signature(ty),
            scope.spell(ty, Place::Outside),
        );
        rows.extend(
            text.starts_with('{')
                .then(|| format!("        ({text:?}, __core::any::TypeId::of::<{ty}>),\n")),
        );
    }
    rows.into_iter().collect()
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
    // The macro's bytes are copied to each use unless a static holds them. It also fails to compile
    // where cudarc's `HostSlice` is in scope, so it gets a module without the consumer's imports.
    let module = artifact.arch;
    emit!(out, "    mod {module} {{");
    emit!(
        out,
        "        use super::{{__core::include_bytes, __cudakit::__private::include_bytes_aligned}};"
    );
    emit!(
        out,
        "        pub static CUBIN: &[u8] = include_bytes_aligned!(16, {path:?});\n    }}"
    );
    format!("Image::cubin({module}::CUBIN)")
}

/// The expression for `row`, as a `KernelInfo` or a `VariableInfo`.
fn row(ty: &str, row: &Row) -> String {
    let Row {
        link_name,
        name,
        tiers,
        signature,
        bounds,
        contracts,
    } = row;
    let mut new = format!("{ty}::new({link_name:?}, {name:?}, {tiers:#b}, {signature:?})");
    if !contracts.is_empty() {
        new += &format!(".with_contracts({contracts:?})");
    }
    let bounds = bounds.iter().map(
        |&Bounds {
             block,
             max_cluster,
             blocks_are_clusters,
             tiers,
         }| {
            format!("Bounds::new({tiers:#b}, {block:?}, {max_cluster}, {blocks_are_clusters})")
        },
    );
    match Vec::from_iter(bounds).join(", ") {
        none if none.is_empty() => new,
        all => format!("{new}.with_bounds(&[{all}])"),
    }
}

pub(super) fn tier(tier: PtxTier) -> String {
    format!("PtxTier::new({})", arch(tier.arch()))
}

pub(super) fn arch(arch: Arch) -> String {
    let (major, minor) = (arch.capability().major(), arch.capability().minor());
    match arch.variant() {
        ArchVariant::Base => format!("Arch::new({major}, {minor})"),
        variant => format!("Arch::new({major}, {minor}).with_variant(ArchVariant::{variant:?})"),
    }
}
