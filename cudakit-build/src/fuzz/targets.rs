//! The properties.

use std::{
    fmt::{Debug, Display},
    str::FromStr,
};

use cudakit_core::{
    bundle::{Area, Manifest, Usage},
    contract::{Arguments, Buffer, Contract, Place},
    hash::ArtifactHash,
    interface::{Bounds, Interface, Param, Shape, Type},
    ptx,
    ptx::Module,
    target::{Arch, ComputeCapability, CudaVersion, PtxIsa, PtxTier},
};

use crate::{
    cache::{Cache, Record, RunningBuild},
    codegen,
    config::{self, ArchList, Pin, Url},
    frontend::{
        self,
        cuda::{
            Directives, Lowering, Positions, Text, annotations, host, nvcc,
            signature::{self, KeptFiles},
        },
        rust::{
            notes,
            signature::{Signature, apply},
        },
    },
    pipeline::{self, addresses},
    project::{PathMap, ptx_text},
    support::demangle,
    toolkit::{self, DryRun},
};

/// The encoding and the line ends of a file do not change its settings.
pub(super) fn config(bytes: &[u8]) {
    let read = |bytes| config::file::from_bytes(bytes).map_err(|it| it.to_string());
    let (settings, Ok(text)) = (read(bytes.into()), str::from_utf8(bytes)) else {
        return;
    };
    // A string of several lines keeps its line ends.
    if settings.is_ok()
        && !["\r", "\u{feff}", "'''", "\"\"\""]
            .iter()
            .any(|it| text.contains(it))
    {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf_16 = windows.encode_utf16().flat_map(u16::to_le_bytes);
        assert_eq!(read(utf_16.collect()), settings);
    }
}

/// A contract that is read prints as a text that reads the same, and accepts or refuses any launch.
pub(super) fn contract(bytes: &[u8]) {
    /// Arguments that all have one value or length.
    struct Uniform(i128);

    impl Arguments for Uniform {
        fn integer(&self, _: Place, _: u8, _: bool) -> Option<i128> {
            Some(self.0)
        }

        fn buffer(&self, _: Place, _: bool) -> Buffer {
            let (len, address) = (self.0 as usize, self.0 as u64);
            Buffer::Measured { len, address }
        }
    }

    for line in String::from_utf8_lossy(bytes).lines() {
        assert_round_trip::<Contract>(line);
        let Ok(contract) = line.parse::<Contract>() else {
            continue;
        };
        for value in [i128::MIN, -1, 0, 6, i128::MAX] {
            let refusal = contract.check(&Uniform(value)).err();
            assert!(refusal.is_none_or(|it| !it.reason.is_empty()));
            _ = contract
                .shortcut()
                .map(|it| it.geometry(&[value as i64; 4]));
        }
    }
}

/// Takes a preprocessed source, and the symbols in which the host compiler gave its functions' types.
pub(super) fn host_code(bytes: &[u8]) {
    let [text, symbols] = parts(bytes);
    host::exercise(&text, &symbols);
}

/// Takes the lowered C, the stub and the preprocessed source, from which an incremental build finds each
/// kernel's fingerprint. Emptying the other kernels moves no line of the source.
pub(super) fn lowered(bytes: &[u8]) {
    let [lowered, stub, source] = parts(bytes);
    let mut lowering = Lowering {
        lowered,
        stub,
        source,
    };
    lowering.variables();
    for keeps_positions in [false, true] {
        let kernels = lowering.kernels(keeps_positions).unwrap_or_default();
        let parts = Vec::from_iter(kernels.values().take(4).map(|it| vec![it]));
        for part in lowering.without_other_bodies(&parts) {
            let count_lines = |text: &str| text.matches('\n').count();
            assert_eq!(count_lines(&part), count_lines(&lowering.source));
        }
    }
    lowering.shrink();
    lowering.kernels(false);
}

/// PTX that an incremental build can split has a piece for each kernel, and the pieces can be joined.
pub(super) fn ptx_pieces(bytes: &[u8]) {
    pipeline::split_and_join(&String::from_utf8_lossy(bytes));
}

/// The status of a running build, which has no checksum, is refused or stored again as it was read. A
/// shard's file and the cache's entries are made of the same kinds of record.
pub(super) fn record(bytes: &[u8]) {
    let cache = Cache::at(Default::default(), 0);
    if let Some(build) = cache.decode::<RunningBuild>(bytes) {
        let again = cache.decode::<RunningBuild>(&build.encode()).unwrap();
        assert_eq!(again.status, build.status);
        assert!(build.status.to_string().starts_with(&build.status.phase));
    }
}

/// What a wrapper script seems to read can be named to Cargo: variables by one word, and files in full.
pub(super) fn script(bytes: &[u8]) {
    let script = String::from_utf8_lossy(bytes);
    let is_plain = |it: char| it.is_ascii_alphanumeric() || it == '_';
    assert!(toolkit::variables_in(&script).all(|it| !it.is_empty() && it.chars().all(is_plain)));
    let paths = toolkit::paths_in(&script, "/shims/nvcc".as_ref());
    assert!(paths.iter().all(|it| it.is_absolute()));
}

/// Whatever the pragmas of a preprocessed source say, they are refused or give edits that fit it.
pub(super) fn pragmas(bytes: &[u8]) {
    annotations::exercise(bytes);
}

/// A name is kept or made readable, and never grows without bound.
pub(super) fn demangle(bytes: &[u8]) {
    for symbol in String::from_utf8_lossy(bytes).split_whitespace() {
        let name = demangle::readable(symbol);
        assert!(demangle::instance(symbol).is_none() || name.ends_with('>'));
        assert!(demangle::readable_in(symbol) == symbol || symbol.contains("_Z"));
        assert!(demangle::after_name(symbol).is_none_or(|it| symbol.ends_with(it)));
        _ = (demangle::exact(symbol), demangle::source(symbol));
        assert!(name == symbol || (symbol.starts_with("_Z") && name.len() < 8192 + symbol.len()));
    }
}

/// A manifest that is read can be written again unchanged, and made into Rust.
pub(super) fn manifest(bytes: &[u8]) {
    if let Ok(manifest) = Manifest::parse(&String::from_utf8_lossy(bytes)) {
        assert_stored(&manifest);
        for area in &manifest.areas {
            assert_eq!(area.tables().kernels.len(), area.interface.kernels.len());
            _ = area.interface.clone().merge(area.interface.clone());
        }
    }
}

/// A kernel's figures come back as the cache stores them, and no message is empty.
pub(super) fn messages(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (kernels, warnings) = nvcc::usage::split(&text);
    for (kernel, usage) in kernels {
        assert!(text.contains(&format!("Compiling entry function '{kernel}")));
        assert_eq!(usage.to_string().parse(), Ok(usage));
    }
    let (_, rest) = nvcc::search_list::split(&warnings);
    let messages = nvcc::split_diagnostics(&rest, "a.cu");
    assert!(messages.iter().all(|it| !it.trim().is_empty()));
    DryRun::parse(&text).arguments("cicc");
}

/// Portable text has the same code and files, and warnings find their way back to it.
pub(super) fn preprocessed(bytes: &[u8]) {
    let [source, warnings] = parts(bytes);
    Directives::all_in(&source);
    let path_map = PathMap::new("/pkg".as_ref()).with_toolkit("/cuda");
    Text::new(bytes.into(), &path_map, false);
    let text = Text::new(source.clone().into(), &path_map, false);
    let moved = Text::new(format!("\n\n{source}").into(), &path_map, false);
    assert!(moved.code == text.code || moved.code == moved.exact);
    assert_eq!(moved.files, text.files);

    let positions = Positions::of(&text.bytes);
    // A number is written anew, without any zeros before it.
    let plain = |text: &str| text.replace(['0', '\u{1}'], "");
    let attached = positions.attach(&positions.detach(&warnings));
    assert_eq!(plain(&attached), plain(&warnings));
}

/// Rewriting the header changes nothing else, and the interface of any module can be stored.
pub(super) fn ptx(bytes: &[u8]) {
    // At run time, PTX comes to the parser as it is.
    _ = Module::parse(&String::from_utf8_lossy(bytes));
    let Ok((target, text)) = ptx_text(bytes, "a.ptx") else {
        return;
    };
    let Ok(module) = Module::parse(&text) else {
        return;
    };
    assert_eq!(module.target(), target);
    _ = addresses::check("a.ptx", &module, &text);
    #[cfg(feature = "cli")]
    for entry in module.entries().iter().take(4) {
        let shown = crate::cli::ptx_of_kernel(&text, &entry.name);
        assert!(shown.unwrap().contains('}'));
    }

    let (isa, target) = (PtxIsa::new(7, 10), Arch::new(12, 0));
    let other = Module::parse(&ptx::with_target(&ptx::with_isa(&text, isa), target)).unwrap();
    assert_eq!((other.isa(), other.target()), (isa, target));
    assert_eq!(other.entries(), module.entries());
    assert_eq!(other.variables(), module.variables());
    if let Ok(interface) = frontend::ptx::interface("a.ptx", &module) {
        assert_borne_out(interface, &module);
    }
}

/// Takes PTX, and the signature and the notes that `#[kernel]` left for its first kernel.
pub(super) fn rust_signature(bytes: &[u8]) {
    let [ptx, text, note] = parts(bytes);
    let Ok(module) = Module::parse(&ptx) else {
        return;
    };
    if let (Ok(mut interface), [first, ..]) =
        (frontend::ptx::interface("a.ptx", &module), module.entries())
    {
        let numbers = Vec::from_iter(text.bytes().map(|it| it.to_string())).join(", ");
        let line = format!(
            ".visible .global .align 1 .b8 __cudakit_signature_{}[] = {{{numbers}}};",
            first.name
        );
        let signatures = Vec::from_iter(Signature::in_line(&line));
        apply(&signatures, &module, &mut interface);
        _ = notes::apply(&first.name, &note, "Cargo.toml", &mut interface);
        assert_borne_out(interface, &module);
    }
}

/// Takes PTX, the two files that nvcc kept, the source, and nvcc's answers about layouts.
pub(super) fn signature(bytes: &[u8]) {
    let [ptx, stub, lowered, source, answers] = parts(bytes);
    let kept = KeptFiles {
        stub: &stub,
        lowered: &lowered,
        source: source.as_bytes(),
        compile: &|_, _| {
            let (lowered, ptx) = (answers.clone(), answers.clone());
            Ok(nvcc::Reply::Compiled { lowered, ptx })
        },
    };
    if let Ok(module) = Module::parse(&ptx)
        && frontend::ptx::interface("a.cu", &module).is_ok()
        && let Ok(interface) = signature::extract(&module, kept)
    {
        assert_borne_out(interface, &module);
    }
}

/// Whatever a line is read as prints as a text that reads the same.
pub(super) fn values(bytes: &[u8]) {
    for line in String::from_utf8_lossy(bytes).lines() {
        assert_round_trip::<Arch>(line);
        assert_round_trip::<ArtifactHash>(line);
        assert_round_trip::<Bounds>(line);
        assert_round_trip::<ComputeCapability>(line);
        assert_round_trip::<CudaVersion>(line);
        assert_round_trip::<Param>(line);
        assert_round_trip::<PtxIsa>(line);
        assert_round_trip::<PtxTier>(line);
        assert_round_trip::<Shape>(line);
        assert_round_trip::<Type>(line);
        assert_round_trip::<Usage>(line);
        if let Ok(list) = ArchList::parse(line) {
            assert_eq!(ArchList::parse(&list.names().join(",")).ok(), Some(list));
        }
        if let Ok(pin) = Pin::parse(line) {
            assert!(pin.admits(&pin.to_string()));
        }
        if let Ok(url) = Url::parse(line) {
            let file = url.join("a.zst");
            assert!(file.as_str().contains("/a.zst") && !file.to_string().contains('?'));
            assert_eq!(file.is_local(), url.is_local());
        }
        let values = config::flag_values(&[line.into()]);
        assert!(values.iter().all(|(_, value)| !value.is_empty()));
        _ = config::parse_size(line);
    }
}

fn parts<const N: usize>(bytes: &[u8]) -> [String; N] {
    let mut parts = bytes.splitn(N, |&byte| byte == 0);
    std::array::from_fn(|_| String::from_utf8_lossy(parts.next().unwrap_or_default()).into())
}

fn assert_round_trip<T: FromStr + Display + Debug + PartialEq>(text: &str) {
    if let Ok(value) = text.parse::<T>() {
        assert_eq!(value.to_string().parse().ok(), Some(value));
    }
}

/// Each kernel takes the bytes that its PTX does, and a reader would take the interface.
fn assert_borne_out(interface: Interface, module: &Module) {
    assert_eq!(interface.kernels.len(), module.entries().len());
    for kernel in &interface.kernels {
        let entry = module.entries().iter().find(|it| it.name == kernel.entry);
        let expected = entry.unwrap().params.iter().map(|it| it.layout.size());
        let sizes = kernel.params.iter().map(|it| interface.layout(&it.ty));
        let sizes = sizes.map(|it| it.unwrap().size());
        assert_eq!(sizes.sum::<u64>(), expected.sum::<u64>());
    }
    assert_stored(&Manifest::new(vec![Area {
        name: "a".into(),
        origin: Default::default(),
        artifacts: Vec::new(),
        host: None,
        interface,
    }]));
}

fn assert_stored(manifest: &Manifest) {
    let text = manifest.to_checked_toml().unwrap();
    assert_eq!(&Manifest::parse(&text).unwrap(), manifest);
    _ = codegen::rust(manifest, "cudakit");
}
