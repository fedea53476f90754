//! Lists of architectures, as people type them.

use std::collections::{BTreeMap, BTreeSet};

use cudakit_core::target::{Arch, ArchVariant};

use super::Problem;

/// What is wanted for one architecture.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Outputs {
    pub cubin: bool,
    pub ptx: bool,
}

impl Outputs {
    pub const BOTH: Self = Self {
        cubin: true,
        ptx: true,
    };

    /// CMake's suffix for these outputs.
    pub fn suffix(self) -> &'static str {
        match (self.cubin, self.ptx) {
            (true, false) => "-real",
            (false, true) => "-virtual",
            _ => "",
        }
    }
}

/// CMake's and nvcc's words for a list that depends on the toolkit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ArchGroup {
    /// `all`: every architecture without a suffix.
    All,
    /// `all-major`: the first of each major version, and the toolkit's oldest.
    AllMajor,
}

impl ArchGroup {
    /// The group that `text` names, with nothing else beside it.
    pub fn parse(text: &str) -> Option<Self> {
        match text
            .trim_matches(is_separator)
            .to_ascii_lowercase()
            .as_str()
        {
            "all" => Some(Self::All),
            "all-major" => Some(Self::AllMajor),
            _ => None,
        }
    }

    /// Its members among the architectures that a toolkit has.
    pub fn among(self, supported: &BTreeSet<Arch>) -> ArchList {
        let is_major =
            |arch: &Arch| arch.capability().minor() == 0 || supported.first() == Some(arch);
        supported
            .iter()
            .filter(|arch| arch.variant() == ArchVariant::Base)
            .filter(|arch| self == Self::All || is_major(arch))
            .map(|&arch| (arch, Outputs::BOTH))
            .collect()
    }
}

/// Whether the value of a variable is `none`, which asks for launchers and no device code.
pub(crate) fn is_no_archs(text: &str) -> bool {
    text.trim_matches(is_separator).eq_ignore_ascii_case("none")
}

fn is_separator(it: char) -> bool {
    it.is_whitespace() || ",;[]\"'".contains(it)
}

/// Architectures in ascending order, each once.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct ArchList(BTreeMap<Arch, Outputs>);

impl ArchList {
    /// What is built when nothing is asked for, less what the toolkit lacks.
    pub fn common() -> Self {
        [(7, 5), (8, 0), (8, 6), (8, 9), (9, 0), (10, 0), (12, 0)]
            .map(|(major, minor)| (Arch::new(major, minor), Outputs::BOTH))
            .into_iter()
            .collect()
    }

    /// Reads a list that a project wrote.
    pub fn parse(text: &str) -> Result<Self, Problem> {
        Self::parse_with(text, || Err(Problem::NativeInProject), |problem| problem)
    }

    /// Reads a list in which `native` stands for whatever that function returns.
    pub fn parse_with<E>(
        text: &str,
        native: impl Fn() -> Result<Vec<Arch>, E>,
        fail: impl Fn(Problem) -> E,
    ) -> Result<Self, E> {
        let mut list = Self::default();
        for word in text.split(is_separator).filter(|word| !word.is_empty()) {
            let lower = word.to_ascii_lowercase();
            let plain = lower.strip_suffix("+ptx").unwrap_or(&lower);
            let (name, cubin, ptx) =
                match (plain.strip_suffix("-real"), plain.strip_suffix("-virtual")) {
                    (Some(name), _) => (name, true, plain != lower),
                    (_, Some(name)) => (name, false, true),
                    _ => (plain, true, true),
                };
            let archs = match name {
                "native" => native()?,
                _ if ArchGroup::parse(name).is_some() || is_no_archs(name) => {
                    return Err(fail(Problem::MisplacedGroup(name.into())));
                }
                // `8.6 +PTX` adds nothing to `8.6`.
                "" if lower == "+ptx" => Vec::new(),
                _ => vec![name.parse().map_err(|error| fail(Problem::Value(error)))?],
            };
            list.extend(archs.into_iter().map(|arch| (arch, Outputs { cubin, ptx })));
        }
        match list.is_empty() {
            true => Err(fail(Problem::NoArchs)),
            false => Ok(list),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, arch: Arch) -> bool {
        self.0.contains_key(&arch)
    }

    pub fn archs(&self) -> impl DoubleEndedIterator<Item = Arch> + '_ {
        self.0.keys().copied()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Arch, Outputs)> + '_ {
        self.0.iter().map(|(arch, outputs)| (*arch, *outputs))
    }

    /// The entries as they would be typed.
    pub fn names(&self) -> Vec<String> {
        self.iter()
            .map(|(arch, outputs)| format!("{arch}{}", outputs.suffix()))
            .collect()
    }

    pub fn filtered(&self, keep: impl Fn(Arch) -> bool) -> Self {
        self.iter().filter(|(arch, _)| keep(*arch)).collect()
    }
}

impl Extend<(Arch, Outputs)> for ArchList {
    fn extend<I: IntoIterator<Item = (Arch, Outputs)>>(&mut self, entries: I) {
        for (arch, more) in entries {
            let outputs = self.0.entry(arch).or_default();
            outputs.cubin |= more.cubin;
            outputs.ptx |= more.ptx;
        }
    }
}

impl FromIterator<(Arch, Outputs)> for ArchList {
    fn from_iter<I: IntoIterator<Item = (Arch, Outputs)>>(entries: I) -> Self {
        let mut list = Self::default();
        list.extend(entries);
        list
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> String {
        ArchList::parse(text).unwrap().names().join(" ")
    }

    #[test]
    fn lists_read_as_pytorch_and_cmake_write_them() {
        assert_eq!(names("8.0;8.6 9.0a+PTX"), "sm_80 sm_86 sm_90a");
        assert_eq!(names("90-virtual;80-real"), "sm_80-real sm_90-virtual");
        assert_eq!(names(r#"["SM_89", 'compute_89', sm89,] 8.9 +PTX"#), "sm_89");
    }

    #[test]
    fn real_and_virtual_add_up() {
        assert_eq!(names("90-real, 90-virtual"), "sm_90");
    }

    #[test]
    fn a_project_cannot_write_an_empty_list_or_native() {
        for text in ["", " ; ", "native", "80, all", "-real"] {
            assert!(ArchList::parse(text).is_err(), "{text}");
        }
    }
}
