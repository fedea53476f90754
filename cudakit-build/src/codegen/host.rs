//! What host code adds: the module `ffi`, the link to the archive, and the static `HOST_CODE`.

use std::collections::BTreeSet;

use cudakit_core::{
    bundle::{Area, HostCode, Manifest, function_symbol, runtime_symbol},
    hash::ArtifactHash,
    interface::{Function, Interface, Layout, Shape, Type},
};

use super::{
    code::{ALLOW, emit, prose, span},
    names::{self, Taken},
    scope::{Place, Scope},
    table,
};

pub(super) const MODULE: &str = "ffi";
pub(super) const STATIC: &str = "HOST_CODE";

/// No ABI of a supported target passes a larger struct in registers.
const MAX_IN_REGISTERS: u64 = 64;

/// The name of the static library that the archive with this hash is linked as.
pub(crate) fn library_name(archive: ArtifactHash) -> String {
    format!("cudakit_{archive:.24x}")
}

/// A build script's manifest has one archive, except for documentation that is made without a toolkit.
pub(super) fn write(out: &mut String, manifest: &Manifest, scopes: &[Scope<'_>]) {
    let archive = manifest.archives.first();
    let prefix = archive.map_or("cudakit_unlinked", |it| &it.prefix);
    write_static(out, prefix, scopes);

    let (mut declarations, mut missing, mut taken) =
        (String::new(), String::new(), Taken::default());
    let mut seen = BTreeSet::new();
    for area in &manifest.areas {
        let Some(host) = &area.host else { continue };
        // Several sources can have one inline function.
        for function in host.functions.iter().filter(|it| seen.insert(&it.name)) {
            let source = span(&area.origin.source);
            match (Types { area, host, scopes }).signature(function) {
                Ok(signature) => {
                    let name = taken.add(names::identifier(&function.name, &[]));
                    emit!(declarations, "        /// Defined in {source}.");
                    emit!(
                        declarations,
                        "        #[link_name = {:?}]",
                        function_symbol(prefix, &function.name)
                    );
                    emit!(declarations, "        pub fn {name}{signature};");
                }
                Err(reason) => emit!(
                    missing,
                    "/// - {} in {source}: {}.",
                    span(&function.name),
                    prose(&reason)
                ),
            }
        }
    }
    emit!(out, "\n/// The `extern \"C\"` functions of the host code.");
    if !missing.is_empty() {
        emit!(
            out,
            "///\n/// These are linked too, but have no declaration here:\n///\n{}",
            missing.trim_end()
        );
    }
    emit!(
        out,
        "{ALLOW}\n#[allow(improper_ctypes)]\npub mod {MODULE} {{\n    use super::{{__core, __cudakit}};\n"
    );
    if let Some(archive) = archive {
        emit!(
            out,
            "    #[link(name = {:?}, kind = \"static\")]",
            library_name(archive.sha256)
        );
        // The name without a version comes only with a C++ compiler.
        let is_static = "target_feature = \"crt-static\"";
        emit!(
            out,
            "    #[cfg_attr({is_static}, link(name = \"stdc++\", kind = \"static\", modifiers = \"-bundle\"))]"
        );
        emit!(
            out,
            "    #[cfg_attr(not({is_static}), link(name = \"libstdc++.so.6\", kind = \"dylib\", modifiers = \"+verbatim\"))]"
        );
    }
    emit!(out, "    unsafe extern \"C\" {{\n{declarations}    }}\n}}");
}

fn write_static(out: &mut String, prefix: &str, scopes: &[Scope<'_>]) {
    emit!(out, "\n__cudakit::__private::host_code! {{");
    emit!(
        out,
        "    /// Loads the modules that the host code launches kernels from."
    );
    emit!(out, "    {STATIC} = {:?};", runtime_symbol(prefix));
    for scope in scopes {
        let Some(host) = &scope.area.host else {
            continue;
        };
        let listed = scope.area.origin.tiers.iter().filter(|_| host.assumes_tier);
        let pairs =
            listed.map(|(&arch, &tier)| format!("({}, {})", table::arch(arch), table::tier(tier)));
        let pairs = Vec::from_iter(pairs).join(", ");
        let qualify = |text: String, name: &str| {
            text.replace(&format!("{name}::"), &format!("__cudakit::{name}::"))
        };
        let pairs = ["Arch", "ArchVariant", "PtxTier"]
            .into_iter()
            .fold(pairs, qualify);
        emit!(out, "    {} => &[{pairs}];", scope.table);
    }
    emit!(out, "}}");
}

/// Spells the types of one area's host functions.
struct Types<'a> {
    area: &'a Area,
    host: &'a HostCode,
    scopes: &'a [Scope<'a>],
}

impl Types<'_> {
    /// `(x: *mut f32, n: i32) -> i32`, or why Rust cannot declare the function.
    fn signature(&self, function: &Function) -> Result<String, String> {
        if let Some(reason) = &function.unmapped {
            return Err(reason.clone());
        }
        let (mut params, mut taken) = (Vec::new(), Taken::default());
        for (index, param) in function.params.iter().enumerate() {
            let name = match param.name.as_str() {
                "" => format!("arg{index}"),
                name => names::identifier(name, &[]),
            };
            params.push(format!("{}: {}", taken.add(name), self.value(&param.ty)?));
        }
        let result = match &function.result {
            Type::Void => String::new(),
            ty => format!(" -> {}", self.value(ty)?),
        };
        Ok(format!("({}){result}", params.join(", ")))
    }

    fn value(&self, ty: &Type) -> Result<String, String> {
        let name = match ty {
            Type::Scalar(_) | Type::Vector(..) | Type::Pointer { .. } => {
                return Ok(self.pointee(ty));
            }
            Type::Named(name) if name == HostCode::CHAR => return Ok(self.pointee(ty)),
            Type::Named(name) => name,
            _ => return Err(format!("it passes `{ty}`, which C does not")),
        };
        let generated = self.generated(name);
        let layout = generated
            .as_ref()
            .and_then(|(scope, _)| scope.interface().layout(ty));
        match (self.host.types.get(name), generated) {
            (Some(Type::Scalar(integer)), Some((_, path))) if layout == Some(integer.layout()) => {
                Ok(path)
            }
            (Some(integer @ Type::Scalar(_)), _) => Ok(self.pointee(integer)),
            (Some(Type::Opaque { layout: own, .. }), Some((scope, path))) if *own == layout => {
                let is_large = layout.is_some_and(|it| it.size() > MAX_IN_REGISTERS);
                match is_large || is_plain(ty, scope.interface(), 0) {
                    true => Ok(path),
                    false => Err(format!(
                        "it passes `{name}` by value, whose empty, packed or untyped members Rust would pass in other registers"
                    )),
                }
            }
            (_, Some(_)) => Err(format!(
                "it passes `{name}` by value, which has another layout on the host than on the device"
            )),
            (_, None) => Err(format!(
                "it passes `{name}` by value, and no kernel takes a typed struct that the compiler confirms to be the same"
            )),
        }
    }

    /// The Rust type behind a pointer, which is `c_void` where there is none.
    fn pointee(&self, ty: &Type) -> String {
        let path = match ty {
            Type::Pointer { mutable, to } => Some(format!(
                "*{} {}",
                if *mutable { "mut" } else { "const" },
                self.pointee(to)
            )),
            Type::Named(name) if name == HostCode::CHAR => Some("__core::ffi::c_char".into()),
            Type::Named(name) => self.generated(name).map(|it| it.1),
            _ => Scope::spell_builtin(ty),
        };
        path.unwrap_or("__core::ffi::c_void".into())
    }

    /// The area that has a Rust type for the struct or enum `name`, and its path: the function's own,
    /// or one whose type the host compiler found to be the same.
    fn generated(&self, name: &str) -> Option<(&Scope<'_>, String)> {
        let (ty, same) = (Type::Named(name.into()), self.host.same_types.get(name));
        let has_it = |area: &Area| {
            area.name == self.area.name || same.is_some_and(|it| it.contains(&area.name))
        };
        let linked = self
            .scopes
            .iter()
            .filter(|it| has_it(it.area) && it.interface().is_typed_pointee(&ty));
        let scope = linked.min_by_key(|it| it.area.name != self.area.name)?;
        Some((
            scope,
            scope
                .spell(&ty, Place::Outside)
                .replacen("self::", "super::", 1),
        ))
    }
}

/// Whether the generated form of `ty` has just the members of the C++ one, each where C would put it.
/// The ABI chooses registers by the members' types, so explicit padding would change the choice.
fn is_plain(ty: &Type, interface: &Interface, depth: usize) -> bool {
    let (whole, fields) = match ty {
        Type::Array(_, element) => return is_plain(element, interface, depth),
        Type::Named(name) => match interface.shape(name) {
            Some(Shape::Struct { layout, fields }) => (layout, fields),
            other => return matches!(other, Some(Shape::Enum { .. })),
        },
        other => return !matches!(other, Type::Opaque { .. }),
    };
    let mut end = 0_u64;
    let mut follows = |offset: u64, layout: Layout| {
        let expected =
            std::mem::replace(&mut end, offset + layout.size()).next_multiple_of(layout.align());
        offset == expected && layout.align() <= whole.align()
    };
    let are_in_place = depth < Type::MAX_DEPTH
        && fields.iter().all(|it| {
            interface
                .layout(&it.ty)
                .is_some_and(|layout| follows(it.offset, layout))
                && is_plain(&it.ty, interface, depth + 1)
        });
    are_in_place && end.next_multiple_of(whole.align()) == whole.size()
}
