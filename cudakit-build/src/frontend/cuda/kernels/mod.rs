//! What each kernel of a source depends on, so that an edit recompiles only those that it reaches.
//!
//! The front end lowers a source to C, with templates instantiated, overloads resolved and constants
//! folded. A kernel depends on the items that its definition names, on those that they name, and so on:
//!
//! ```text
//! static __device__ int scale = 2;
//! int _Z5twicei(int x) { return x * scale; }
//! __global__ void a(int* out) { *out = _Z5twicei(1); }    // depends on a, _Z5twicei and scale
//! __global__ void b(int* out) { *out = 0; }               // depends on b
//! ```
//!
//! That C is a by-product, and leaves out some attributes, such as `[[likely]]`. So an item's hash also
//! covers its lines of the source. A kernel's own attributes, such as `__maxnreg__(N)`, can change with
//! neither, and are compared in the PTX.

mod items;
mod source;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use items::Item;
use source::Source;

use super::bodies;
use crate::{
    cache::{Digest, record},
    project::is_of_project,
};

/// What the front end leaves of a source, as far as [`kernels`](Self::kernels) needs it.
#[derive(Default)]
pub(crate) struct Lowering {
    pub lowered: String,
    pub stub: String,
    /// The preprocessed text, or just the project's part of it.
    pub source: String,
}

/// What one kernel's compiled code depends on.
#[derive(Debug, Clone)]
pub(crate) struct Kernel {
    /// Covers all that it depends on.
    pub fingerprint: Digest,
    /// Covers just the functions. Which types the front end defines in full, and which it only declares,
    /// depends on the other kernels.
    pub functions: Digest,
    /// The variables that it reaches, of those that the host can reach too.
    pub variables: Vec<String>,
    /// Whether it reaches a function's own `static` that can be written. The optimiser may fold such a
    /// variable away if no kernel of the same compile writes it.
    pub shares_static: bool,
    /// The file and the line in which its body ends. A template's instances have the same.
    pub file: String,
    pub line: u32,
}

record!(Kernel: fingerprint, functions, variables, shares_static, file, line);

/// The kernels of a source, by their names in PTX.
pub(crate) type Kernels = BTreeMap<String, Kernel>;

impl Lowering {
    /// Drops the toolkit's and the system's headers, which [`kernels`](Self::kernels) does not need.
    pub fn shrink(&mut self) {
        self.source = source::own_part(&self.source);
    }

    /// The variables in global or constant memory that have a name outside any function.
    pub fn variables(&self) -> BTreeSet<&str> {
        let is_variable =
            |line: &&str| line.starts_with("static ") && line.contains(" __var_used__ ");
        let declarations = self
            .lowered
            .split('\n')
            .filter(is_variable)
            .filter_map(items::split)
            .flatten();
        let lasting = declarations.filter(|it| !it.specifiers.contains(&"__shared__"));
        let names = lasting.filter_map(|it| it.names.last().copied());
        names
            .filter(|it| !it.starts_with("_ZZ") && !it.starts_with("__"))
            .collect()
    }

    /// Describes each kernel, or returns `None` if the lowered source is not understood. If the compile `keeps_positions`, moving a
    /// line of a kernel changes it.
    pub fn kernels(&self, keeps_positions: bool) -> Option<Kernels> {
        let (items, source) = (
            items::split(&self.lowered)?,
            Source::new(&self.source, keeps_positions),
        );
        let graph = Graph::new(&items, &source, &self.stub)?;
        let is_kernel =
            |it: &(usize, &Item)| it.1.has_body && it.1.specifiers.contains(&"__global__");
        let describe = |(at, item): (usize, &Item)| {
            Some(((*item.names.last()?).to_owned(), graph.kernel(at)?))
        };
        items
            .iter()
            .enumerate()
            .filter(is_kernel)
            .map(describe)
            .collect()
    }

    /// The source for each of `parts`, in which only the kernels of that part have their bodies.
    pub fn without_other_bodies(&self, parts: &[Vec<&Kernel>]) -> Vec<String> {
        let source = Source::new(&self.source, false);
        let text_of = |kept: &Vec<&Kernel>| {
            bodies::emptied_except(&self.source, &|range| {
                let Some((start, end)) =
                    source.place_of(range.start).zip(source.place_of(range.end))
                else {
                    return true;
                };
                let is_within =
                    |it: &&Kernel| it.file == end.0 && (start.1..=end.1).contains(&it.line);
                start.0 != end.0 || kept.iter().any(is_within)
            })
        };
        parts.iter().map(text_of).collect()
    }
}

/// The items of a lowered source, and which of them each one names.
struct Graph<'a> {
    items: &'a [Item<'a>],
    digests: Vec<Digest>,
    uses: Vec<Vec<usize>>,
    /// The items that define no name, and so may concern any kernel.
    nameless: Vec<usize>,
    pragmas: Digest,
    /// The variables that the stub registers for the host.
    registered: BTreeSet<&'a str>,
}

impl<'a> Graph<'a> {
    fn new(items: &'a [Item<'a>], source: &Source, stub: &'a str) -> Option<Self> {
        let mut defining = HashMap::<_, Vec<_>>::new();
        for (at, item) in items.iter().enumerate() {
            for &name in &item.names {
                defining.entry(name).or_default().push(at);
            }
        }
        let uses = |item: &Item| {
            let mut used = Vec::new();
            for found in item.words.iter().filter_map(|it| defining.get(it)) {
                used.extend_from_slice(found);
            }
            used
        };
        let registered = stub.split("__shadow_var(").skip(1);
        Some(Self {
            items,
            digests: items
                .iter()
                .map(|it| digest(it, source))
                .collect::<Option<_>>()?,
            uses: items.iter().map(uses).collect(),
            nameless: Vec::from_iter((0..items.len()).filter(|&at| items[at].names.is_empty())),
            pragmas: Digest::of_value(&source.pragmas),
            registered: registered.filter_map(|it| it.split(',').next()).collect(),
        })
    }

    /// Describes the kernel that the item `root` defines.
    fn kernel(&self, root: usize) -> Option<Kernel> {
        // Items are numbered in the order in which they are reached, which no other kernel affects.
        let mut reached = [&[root], &self.nameless[..]].concat();
        let mut numbers = vec![None; self.items.len()];
        for (number, &at) in reached.iter().enumerate() {
            numbers[at] = Some(number);
        }
        let (mut all, mut next) = (self.pragmas.as_ref().to_vec(), 0);
        while let Some(&at) = reached.get(next) {
            all.extend_from_slice(self.digests[at].as_ref());
            for &used in &self.uses[at] {
                let number = numbers[used].get_or_insert_with(|| {
                    reached.push(used);
                    reached.len() - 1
                });
                all.extend_from_slice(&number.to_le_bytes());
            }
            next += 1;
        }

        let (mut functions, mut variables) = (Vec::new(), BTreeSet::new());
        for &at in &reached {
            let item = &self.items[at];
            if item.has_body
                && let Err(place) = functions.binary_search(&self.digests[at])
            {
                functions.insert(place, self.digests[at]);
            }
            variables.extend(
                item.names
                    .iter()
                    .copied()
                    .filter(|it| self.registered.contains(it)),
            );
        }
        let &(file, line) = self.items[root].places.last()?;
        Some(Kernel {
            fingerprint: Digest::of(all),
            functions: Digest::of_value(functions),
            variables: variables.into_iter().map(String::from).collect(),
            shares_static: reached
                .iter()
                .any(|&at| self.is_private_state(&self.items[at])),
            file: file.into(),
            line,
        })
    }

    /// Whether `item` is a variable that outlives a launch, can be written, and is hidden from the host.
    fn is_private_state(&self, item: &Item) -> bool {
        let has = |specifier| item.specifiers.contains(&specifier);
        (has("__device__") || has("__constant__"))
            && !has("__shared__")
            && (!has("const") || has("*") || item.names.len() != 1)
            && !item.names.iter().any(|it| self.registered.contains(it))
    }
}

/// Hashes the item and its lines of the project's files. Returns `None` if `source` lacks such a file.
fn digest(item: &Item, source: &Source) -> Option<Digest> {
    // Each file of the item, with the first and the last of its lines there.
    let mut spans = Vec::<(&str, u32, u32)>::new();
    for &(file, line) in &item.places {
        match spans.iter_mut().find(|it| it.0 == file) {
            Some((_, first, last)) => (*first, *last) = (line.min(*first), line.max(*last)),
            None => spans.push((file, line, line)),
        }
    }
    let mut hasher = blake3::Hasher::new();
    hasher.update(&item.text);
    if source.keeps_positions {
        hasher.update(Digest::of_value(&item.places).as_ref());
    }
    // The C spells every NaN alike, whatever its sign and its payload, and its constant may be anywhere.
    if spans.iter().any(|it| is_of_project(it.0))
        && item.words.iter().any(|it| it.starts_with("__builtin_nan"))
    {
        hasher.update(source.whole_digest().as_ref());
    }
    for (file, first, last) in spans {
        match source.digest(file, first..=last) {
            Some(digest) => _ = hasher.update(digest.as_ref()),
            None if is_of_project(file) && !file.starts_with('<') => return None,
            None => {}
        }
    }
    Some(hasher.finalize().into())
}
