//! The contracts and exports that settings give an area, for a source that its user cannot edit.

use cudakit_core::{
    contract::Contract,
    interface::{Kernel, is_cpp_name},
};

use super::Problem;

/// What `#pragma cudakit` lines would say.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Annotations {
    /// Sorted by their patterns, each once.
    pub contracts: Vec<GivenContract>,
    /// Each name, with where it was given.
    pub exports: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct GivenContract {
    /// The name of a kernel or a template, without spaces. A `*` stands for any text.
    pub pattern: String,
    pub contract: Contract,
    /// Where it was given, such as `cudakit.toml, line 7`.
    pub place: String,
}

impl Annotations {
    pub fn is_empty(&self) -> bool {
        self.contracts.is_empty() && self.exports.is_empty()
    }

    /// Gives the kernels that match `pattern` a contract, in place of any that the same pattern gave.
    pub fn contract(&mut self, pattern: &str, clauses: &str, place: String) -> Result<(), Problem> {
        let contract =
            Contract::parse(clauses).map_err(|it| Problem::Contract(pattern.into(), it))?;
        let pattern = pattern.replace(char::is_whitespace, "");
        self.insert(GivenContract {
            pattern,
            contract,
            place,
        });
        Ok(())
    }

    fn insert(&mut self, given: GivenContract) {
        match self
            .contracts
            .binary_search_by(|it| it.pattern.cmp(&given.pattern))
        {
            Ok(at) => self.contracts[at] = given,
            Err(at) => self.contracts.insert(at, given),
        }
    }

    pub fn export(&mut self, name: &str, place: String) -> Result<(), Problem> {
        match is_cpp_name(name.trim()) {
            true => self.exports.push((name.trim().into(), place)),
            false => return Err(Problem::Export(name.into())),
        }
        Ok(())
    }

    pub fn overlay(&mut self, over: Self) {
        over.contracts.into_iter().for_each(|it| self.insert(it));
        self.exports.extend(over.exports);
    }

    /// Their keys and values, as a manifest records them.
    pub fn settings(&self) -> Vec<(String, Vec<String>)> {
        let contract = |it: &GivenContract| {
            (
                format!("contracts.{}", it.pattern),
                vec![it.contract.to_string()],
            )
        };
        let exports = (
            "export".into(),
            self.exports.iter().map(|it| it.0.clone()).collect(),
        );
        self.contracts
            .iter()
            .map(contract)
            .chain([exports])
            .collect()
    }
}

impl GivenContract {
    /// Whether its pattern matches the name of `kernel`, that of its template, or its symbol.
    pub fn is_for(&self, kernel: &Kernel) -> bool {
        let name = kernel.name.replace(' ', "");
        let template = name.split('<').next().unwrap_or_default();
        self.pattern == kernel.entry
            || matches(&self.pattern, &name)
            || matches(&self.pattern, template)
    }
}

/// Whether `name` matches `pattern`, in which each `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let rest = name.strip_prefix(start).and_then(|it| it.strip_suffix(end));
    rest.and_then(|rest| {
        middle
            .split('*')
            .try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
    })
    .is_some()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_star_stands_for_any_text() {
        for pattern in [
            "affine_f32",
            "affine_*",
            "*_f32",
            "a*i*_*2",
            "*",
            "affine_f32*",
        ] {
            assert!(super::matches(pattern, "affine_f32"), "{pattern}");
        }
        for pattern in ["affine", "affine_f3*32", "*f16", "a*x*2", ""] {
            assert!(!super::matches(pattern, "affine_f32"), "{pattern}");
        }
    }
}
