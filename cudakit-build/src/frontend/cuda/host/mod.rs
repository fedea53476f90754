//! The host code of C++ sources: one object for each, and one archive for them all.
//!
//! An object holds no device code. It is compiled with the stub that cicc wrote for the area's
//! lowest tier, which registers each kernel by name. Its calls of the CUDA Runtime API go to the C++
//! in `layer`, which asks the `cudakit` crate for the area's module.

mod binutils;
mod definitions;
mod functions;
mod layer;
mod link;
mod query;
mod same_type;

use std::{collections::HashSet, fs};

use binutils::{Symbol, symbols};
use cudakit_core::{bundle::HostCode, interface::Interface};
pub(crate) use link::link;
pub(crate) use same_type::SameType;

use super::{
    Cuda,
    nvcc::{self, host::HostSource},
};
use crate::{
    cache::{Bytes, Digest, record},
    error::{Error, ErrorKind, IoContext, Result},
    frontend::{CompileError, Scan, Unit},
    project::HostPart,
    support::demangle,
};

/// One area's host code, compiled.
pub(crate) struct HostObject {
    object: Bytes,
    symbols: Vec<Symbol>,
    /// The PTX names of the kernels that it registers.
    kernels: Vec<String>,
    /// What the manifest says of it. The pipeline fills in `assumes_tier` and `same_types` later.
    pub description: HostCode,
    pub warnings: String,
    /// The [`Scan::exact`] of the text whose lines the warnings name.
    pub exact: Digest,
}

record!(HostObject: object, symbols, kernels, description, warnings, exact);

impl Cuda<'_> {
    /// The host stub of a tier that is not compiled, given its device `unit` and `scan`.
    pub fn host_stub(&self, unit: &Unit, scan: &Scan) -> Result<String> {
        Ok(nvcc::lower(unit, &self.text(unit, scan)?)?.stub)
    }

    /// Compiles the host code that `scan` describes, with the `stub` that registers its kernels.
    pub fn compile_host(&self, unit: &Unit, scan: &Scan, mut stub: &str) -> Result<HostObject> {
        let text = self.text(unit, scan)?;
        let source = HostSource::new(unit, &text)?;
        let (path, warnings) = match source.compile(stub, "", &[]) {
            Ok(compiled) => compiled,
            // A file of kernels alone may have some that the host pass does not see, and needs no stub.
            Err(mut error) => {
                stub = "";
                let is_refusal = error
                    .downcast_mut::<CompileError>()
                    .is_some_and(|it| it.outside_cause().is_none());
                let bare = is_refusal
                    .then(|| source.compile(stub, "", &[]).ok())
                    .flatten();
                let defines_nothing =
                    |all: Vec<Symbol>| !all.iter().any(|it| it.is_strong() && !it.is_stand_in);
                bare.filter(|(path, _)| symbols(unit.toolkit(), path).is_ok_and(defines_nothing))
                    .ok_or(error)?
            }
        };
        let object = Bytes(fs::read(&path).cannot("read", &path)?);
        let (symbols, kernels) = (symbols(unit.toolkit(), &path)?, registered_kernels(stub));
        let exported = symbols
            .iter()
            .filter(|it| it.is_c_function() && !kernels.contains(&it.name));
        let exported = Vec::from_iter(exported.map(|it| it.name.as_str()));
        let description = HostCode {
            host_only: unit.area.host == HostPart::Whole,
            ..functions::describe(unit, &source, &text, &exported)?
        };
        Ok(HostObject {
            object,
            symbols,
            kernels,
            description,
            warnings: source.warnings + &warnings,
            exact: scan.exact,
        })
    }
}

impl HostObject {
    /// Whether its code may call into `other`. Two sources with one kernel may have one inline
    /// launcher of it too, of which the linker keeps either copy.
    pub fn may_call(&self, other: &Self) -> bool {
        let defined = other.symbols.iter().filter(|it| it.is_global());
        let defined: HashSet<&str> = defined.map(|it| &*it.name).collect();
        // Every file that includes CUB has its `EmptyKernel`, which is never launched.
        let kernels = other.kernels.iter().map(|it| demangle::readable(it));
        let kernels: HashSet<_> = kernels
            .filter(|it| !it.contains("::EmptyKernel<"))
            .collect();
        let mut wanted = self.symbols.iter().filter(|it| it.is_undefined());
        wanted.any(|it| defined.contains(&*it.name))
            || self
                .kernels
                .iter()
                .any(|it| kernels.contains(&demangle::readable(it)))
    }

    /// Fails unless each kernel that the host code can launch is in every one of the area's `tiers`.
    pub fn check_kernels(&self, source: &str, tiers: &[(String, &Interface)]) -> Result<()> {
        let has = |tier: &Interface, entry: &String| {
            tier.kernels
                .binary_search_by(|it| it.entry.cmp(entry))
                .is_ok()
        };
        let missing = |entry: &str, tier: &str| {
            let message = format!(
                "{source}: host code can launch the kernel `{}`, which the device code for {tier} does not \
                 have. Host code is compiled once for all architectures, so define the kernel for all \
                 and put any `#if __CUDA_ARCH__` inside its body, or give the area a `min-arch`",
                demangle::readable(entry)
            );
            Err(Error::new(ErrorKind::Compile, message))
        };
        let registered: HashSet<&str> = self.kernels.iter().map(String::as_str).collect();
        for (name, tier) in tiers {
            if let Some(entry) = self.kernels.iter().find(|it| !has(tier, it)) {
                return missing(entry, name);
            }
            // A host function has the name of the kernel that it launches.
            let mut named = self.symbols.iter().map(|it| &it.name);
            if let Some(entry) = named.find(|it| has(tier, it) && !registered.contains(it.as_str()))
            {
                return missing(entry, "the lowest architecture");
            }
        }
        Ok(())
    }
}

/// The names in the stub's `__cudaRegisterEntry(HANDLE, HOST_FUNCTION, NAME, THREAD_LIMIT);`.
fn registered_kernels(stub: &str) -> Vec<String> {
    // The function and the limit are in parentheses, and may have commas of their own.
    let name = |call: &str| {
        let mut depth = 0;
        let mut arguments = call.split(|it| {
            depth += i32::from(it == '(') - i32::from(it == ')');
            it == ',' && depth == 0
        });
        Some(arguments.nth(2)?.trim().to_owned())
    };
    let calls = stub.split("__cudaRegisterEntry(").skip(1);
    calls.filter_map(name).collect()
}

/// Takes a preprocessed `text`, and the `symbols` in which the host compiler answered, through all that
/// needs no compiler, for the fuzzer. The functions that it looks for are `launch` and `run`.
#[cfg(any(test, cudakit_fuzz))]
pub(crate) fn exercise(text: &str, symbols: &str) {
    let found = definitions::find(text, &["launch", "run"]);
    let params = found.iter().flatten().flat_map(|it| &it.params);
    for tokens in params.clone() {
        let name = definitions::param_name(tokens);
        assert!(name.is_empty() || tokens.contains(&name));
    }
    let parts = symbols.lines().filter_map(query::Part::parse);
    for ((_, part), tokens) in parts.zip(params) {
        functions::map(&part.ty, tokens);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_kernels_name_is_found_between_templates() {
        let stub = "__cudaRegisterEntry(__T1, ((void ( *)(int, int))k<int, char> ), _Z1k, \
                    ( ::Policy<(int)128, unsigned int, (int)8> ::THREADS));\
                    __cudaRegisterEntry(__T1, ((void ( *)(void))plain), plain, 256);";
        assert_eq!(super::registered_kernels(stub), ["_Z1k", "plain"]);
    }
}
