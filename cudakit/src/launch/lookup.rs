//! Finding a kernel or a variable by name.

use std::cmp::Ordering;

use cudakit_core::table::by_tier;
use cudarc::driver::CudaStream;

use crate::{
    error::{KernelError, KernelErrorKind},
    module::{
        Module,
        area::{Store, Symbol},
    },
};

/// The most names that an error suggests.
const SUGGESTIONS: usize = 4;
/// How alike, from 0 to 1, a name must be to be suggested.
const SIMILAR: f64 = 0.6;

/// An area's kernels or its variables, sorted by their PTX names.
#[derive(Clone, Copy)]
pub(super) enum Table<'a> {
    Kernels(&'a dyn Store),
    Variables(&'a dyn Store),
}

impl<'a> Table<'a> {
    fn len(self) -> usize {
        match self {
            Self::Kernels(store) => store.kernel_count(),
            Self::Variables(store) => store.variable_count(),
        }
    }

    pub(super) fn get(self, index: usize) -> Symbol<'a> {
        match self {
            Self::Kernels(store) => store.kernel(index).symbol,
            Self::Variables(store) => store.variable(index),
        }
    }

    pub(super) fn iter(self) -> impl Iterator<Item = Symbol<'a>> {
        (0..self.len()).map(move |index| self.get(index))
    }

    /// The position of the symbol whose PTX name is `link_name`.
    pub(super) fn position(self, link_name: &str) -> Option<usize> {
        let mut range = 0..self.len();
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            match self.get(middle).link_name.cmp(link_name) {
                Ordering::Less => range.start = middle + 1,
                Ordering::Greater => range.end = middle,
                Ordering::Equal => return Some(middle),
            }
        }
        None
    }

    /// The position of the symbol whose PTX name, or else whose name in the source, is `name`.
    /// Spaces do not count. Of several with that name, one alone in the tier of the mask `tier` is meant.
    fn find(self, name: &str, tier: u64) -> Result<usize, KernelErrorKind> {
        if let Some(index) = self.position(name.trim()) {
            return Ok(index);
        }
        let named = || {
            self.iter()
                .enumerate()
                .filter(|(_, it)| unspaced(it.name).eq(unspaced(name)))
        };
        let mut loaded = named().filter(|(_, it)| it.tiers & tier != 0);
        if let (Some((index, _)), None) = (loaded.next(), loaded.next()) {
            return Ok(index);
        }
        match (named().next(), named().nth(1)) {
            (Some((index, _)), None) => Ok(index),
            (Some(_), Some(_)) => Err(KernelErrorKind::Ambiguous {
                entries: named().map(|(_, it)| it.link_name.to_owned()).collect(),
            }),
            (None, _) => Err(KernelErrorKind::Unknown {
                similar: self.similar(name),
            }),
        }
    }

    /// The names nearest to `name`: misspellings, and those that differ by a namespace, template
    /// arguments or mangling.
    fn similar(self, name: &str) -> Vec<String> {
        // The comparison takes the product of the two lengths.
        let clip = |text: &str| text.chars().take(200).collect::<String>().to_lowercase();
        let wanted = clip(name);
        let score = |found: &str| {
            let found = clip(found);
            let nested = found.contains(&wanted) || wanted.contains(&found);
            let floor = if nested { SIMILAR } else { 0.0 };
            strsim::normalized_damerau_levenshtein(&wanted, &found).max(floor)
        };
        let mut scored: Vec<_> = self
            .iter()
            .map(|it| (score(it.name), it.name))
            .filter(|&(score, _)| score >= SIMILAR)
            .collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        scored.dedup_by_key(|&mut (_, name)| name);
        let nearest = scored.into_iter().take(SUGGESTIONS);
        nearest.map(|(_, name)| name.to_owned()).collect()
    }
}

fn unspaced(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|it| !it.is_ascii_whitespace())
}

impl Module {
    /// The error for this module's kernel or variable called `name`.
    #[cold]
    pub(super) fn error(&self, name: &str, kind: KernelErrorKind) -> KernelError {
        KernelError::new(name, self.area().name(), *self.artifact(), kind)
    }

    pub(super) fn find(&self, table: Table, name: &str) -> Result<usize, KernelError> {
        table
            .find(name, self.tier_mask())
            .map_err(|kind| self.error(name, kind))
    }

    pub(super) fn has(&self, symbol: &Symbol) -> bool {
        symbol.tiers & self.tier_mask() != 0
    }

    /// What the loaded tier has of the `lines` of a table.
    pub(super) fn in_tier<'a>(&self, lines: &'a str) -> impl Iterator<Item = &'a str> {
        by_tier(lines)
            .filter(|it| it.0 & self.tier_mask() != 0)
            .map(|it| it.1)
    }

    /// The type and the value of an exported constant in the loaded tier, as in `i32 4`.
    pub(super) fn constant(&self, name: &str) -> Option<&str> {
        let mut constants = self.in_tier(self.area().store().constants());
        constants.find_map(|it| it.strip_prefix(name)?.strip_prefix(' '))
    }

    pub(super) fn check_tier(&self, symbol: &Symbol) -> Result<(), KernelErrorKind> {
        match self.has(symbol) {
            true => Ok(()),
            false => Err(self.not_in_tier(symbol.tiers)),
        }
    }

    /// The error for something that only the tiers of `mask` have.
    pub(super) fn not_in_tier(&self, mask: u64) -> KernelErrorKind {
        let tiers = self.area().store().tiers().iter().enumerate();
        let tiers = tiers.filter(|(bit, _)| mask >> bit & 1 != 0);
        KernelErrorKind::NotInTier {
            tiers: tiers.map(|(_, &tier)| tier).collect(),
        }
    }

    #[inline]
    pub(super) fn owns(&self, stream: &CudaStream) -> bool {
        stream.context().cu_ctx() == self.raw().context().cu_ctx()
    }

    pub(super) fn check_stream(&self, stream: &CudaStream) -> Result<(), KernelErrorKind> {
        let is_ours = self.owns(stream);
        is_ours.then_some(()).ok_or(KernelErrorKind::ForeignStream)
    }
}
