//! The Rust names of areas, kernels, variables and types. Users' code depends on every rule here.

use std::{cmp::Ordering, collections::HashMap};

use cudakit_core::interface::Type;

use super::scope::PRIMITIVES;
use crate::frontend::cuda::signature::builtin;

#[rustfmt::skip]
const KEYWORDS: [&str; 48] = [
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "do", "dyn",
    "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let",
    "loop", "macro", "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return",
    "static", "struct", "trait", "true", "try", "type", "typeof", "unsafe", "unsized", "use",
    "virtual", "where", "while", "yield",
];

/// `text` as an identifier, unchanged if it is one. One of `reserved` gets a `_` after it.
pub(super) fn identifier(text: &str, reserved: &[&str]) -> String {
    let mut name = String::with_capacity(text.len());
    if matches!(text.as_bytes(), [] | [b'0'..=b'9', ..]) {
        name.push('_');
    }
    for it in text.chars() {
        match it {
            'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => name.push(it),
            '\0'..='\x7f' => name.push('_'),
            // Letters that every Rust version takes, and none normalises: Latin, Greek, Cyrillic,
            // kana, Han and Hangul.
            'À'..='Ö'
            | 'Ø'..='ö'
            | 'ø'..='ı'
            | 'Ĵ'..='ľ'
            | 'Ł'..='ň'
            | 'Ŋ'..='ž'
            | 'Α'..='Ρ'
            | 'Σ'..='ώ'
            | 'Ѐ'..='џ'
            | 'ぁ'..='ゔ'
            | 'ァ'..='ヺ'
            | 'ー'
            | '一'..='\u{9fa5}'
            | '가'..='힣' => name.push(it),
            _ => name += &format!("u{:04x}", u32::from(it)),
        }
    }
    if KEYWORDS.binary_search(&name.as_str()).is_ok() {
        name.insert_str(0, "r#");
    } else if matches!(
        name.as_str(),
        "_" | "self" | "Self" | "super" | "crate" | "__core" | "__cudakit"
    ) || reserved.contains(&name.as_str())
    {
        name.push('_');
    }
    name
}

/// `nn_softmax` as `NnSoftmax`. A `_` between two digits stays: `q4_0` is `Q4_0`.
pub(super) fn camel_case(text: &str) -> String {
    let mut name = String::new();
    for word in text.split('_') {
        let mut letters = word.chars();
        let Some(first) = letters.next() else {
            continue;
        };
        if first.is_ascii_digit() && name.ends_with(|it: char| it.is_ascii_digit()) {
            name.push('_');
        }
        name.extend(first.to_uppercase());
        name.extend(letters);
    }
    name
}

/// A C++ name in one word: `nn::softmax<float, 4>` is `nn_softmax_f32_4`.
pub(super) fn flatten(name: &str) -> String {
    if name
        .bytes()
        .all(|it| matches!(it, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_'))
    {
        return name.to_owned();
    }
    let spelled = name
        .replace(" const", ",const")
        .replace('*', ",ptr")
        .replace('-', "neg");
    let words = spelled.split([':', '<', '>', ',', '(', ')', '[', ']', '&', '.']);
    let word = |word: &str| match builtin::keywords(word)
        .map(Type::Scalar)
        .or(builtin::record(word))
    {
        Some(ty) => ty.to_string(),
        None => word.to_owned(),
    };
    Vec::from_iter(words.map(str::trim).filter(|it| !it.is_empty()).map(word)).join("_")
}

/// A type in one word, which tells overloads apart: `*const f32` is `const_f32`.
pub(super) fn type_word(ty: &Type) -> String {
    match ty {
        Type::Named(name) => flatten(name),
        Type::Pointer { mutable: true, to } => format!("mut_{}", type_word(to)),
        Type::Pointer { mutable: false, to } => format!("const_{}", type_word(to)),
        Type::Slice { of, .. } => format!("{}_slice", type_word(of)),
        Type::Array(len, element) => format!("{}_{len}", type_word(element)),
        Type::Opaque { .. } => "opaque".into(),
        Type::Scalar(_) | Type::Vector(..) | Type::Handle(_) | Type::Void => ty.to_string(),
    }
}

/// A kernel, a variable or a type that needs a Rust name.
pub(super) struct Wish<'a> {
    /// Its C++ name.
    pub(super) name: &'a str,
    /// A text that is unique in its scope, such as its mangled name.
    pub(super) key: &'a str,
    /// Its parameters' types.
    pub(super) params: Vec<&'a Type>,
}

/// The names that are tried in turn for `add(float)`: `add`, `add_f32`, and `add_` with a hash of its key.
#[derive(Clone, Copy)]
enum Form {
    Plain,
    WithTypes,
    WithHash,
}

/// How strong a claim to a name is, from the weakest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Right {
    /// The name was made up for it.
    Derived,
    /// It is the name in the source, which overloads may share.
    Spelled,
    /// It is the [key](Wish::key), as for an `extern "C"` kernel, so no other claim is as strong.
    Sole,
}

impl Form {
    fn next(self) -> Option<Self> {
        match self {
            Self::Plain => Some(Self::WithTypes),
            Self::WithTypes => Some(Self::WithHash),
            Self::WithHash => None,
        }
    }
}

impl Wish<'_> {
    fn name_in(&self, form: Form, reserved: &[&str]) -> String {
        let mut words = vec![flatten(self.name)];
        match form {
            Form::Plain => {}
            Form::WithTypes => words.extend(self.params.iter().copied().map(type_word)),
            Form::WithHash => words.push(blake3::hash(self.key.as_bytes()).to_hex()[..8].into()),
        }
        identifier(&words.join("_"), reserved)
    }

    fn right_to(&self, name: &str) -> Right {
        match name.trim_start_matches("r#") {
            name if name == self.key => Right::Sole,
            name if name == self.name => Right::Spelled,
            _ => Right::Derived,
        }
    }
}

/// Names each thing of one scope, whatever their order.
///
/// A name goes to the one with the best right to it, and to nobody if two have an equal one. The
/// others ask for their next [`Form`]. A claim is never withdrawn, so adding a thing can take a name
/// from another, but can take it over only by being called so in the source.
pub(super) fn assign(wishes: &[Wish<'_>], reserved: &[&str]) -> Vec<String> {
    let mut claims = HashMap::<String, (Option<Right>, Option<(usize, Form)>)>::new();
    let mut pending = Vec::from_iter((0..wishes.len()).map(|index| (index, Form::Plain)));
    while let Some(claimant @ (index, form)) = pending.pop() {
        let name = wishes[index].name_in(form, reserved);
        let right = Some(wishes[index].right_to(&name));
        let (best, holder) = claims.entry(name).or_default();
        let losers = match right.cmp(best) {
            Ordering::Greater => [holder.replace(claimant), None],
            Ordering::Equal => [holder.take(), Some(claimant)],
            Ordering::Less => [None, Some(claimant)],
        };
        *best = right.max(*best);
        let move_on = |(index, form): (usize, Form)| Some((index, form.next()?));
        pending.extend(losers.into_iter().flatten().filter_map(move_on));
    }

    let (mut names, mut taken) = (vec![None; wishes.len()], Taken::default());
    for (name, (_, holder)) in claims {
        let name = taken.add(name);
        if let Some((index, _)) = holder {
            names[index] = Some(name);
        }
    }
    let or_numbered = |(name, wish): (Option<String>, &Wish<'_>)| {
        name.unwrap_or_else(|| taken.add(wish.name_in(Form::WithHash, reserved)))
    };
    names.into_iter().zip(wishes).map(or_numbered).collect()
}

/// The names in one scope, each with how many things have asked for it.
#[derive(Default)]
pub(super) struct Taken(HashMap<String, usize>);

impl Taken {
    /// Takes `name`, or else `name_2`, `name_3` and so on.
    pub(super) fn add(&mut self, name: String) -> String {
        let mut free = name.clone();
        while self.0.contains_key(&free) {
            let count = self.0.entry(name.clone()).or_default();
            *count += 1;
            free = format!("{}_{count}", name.trim_start_matches("r#"));
        }
        self.0.insert(free.clone(), 1);
        free
    }
}

/// The methods that an area's struct has in any case, most of them through `Module`. A kernel's own
/// launcher may hide one, but a name that is made up must not: a program may be calling it.
#[rustfmt::skip]
const INHERITED: [&str; 15] = [
    "area", "artifact", "borrow", "clone", "clone_from", "cu_module", "deref", "embedded", "into", "kernel",
    "kernel_names", "load", "to_owned", "try_from", "variable",
];

/// What the prelude of any edition has. An item of such a name would hide it under `use kernels::area::*`.
#[rustfmt::skip]
const PRELUDE: [&str; 48] = [
    "AsMut", "AsRef", "AsyncFn", "AsyncFnMut", "AsyncFnOnce", "Box", "Clone", "Copy", "Default",
    "DoubleEndedIterator", "Drop", "Eq", "Err", "ExactSizeIterator", "Extend", "Fn", "FnMut", "FnOnce", "From",
    "FromIterator", "Future", "Into", "IntoFuture", "IntoIterator", "Iterator", "None", "Ok", "Option", "Ord",
    "PartialEq", "PartialOrd", "Result", "Send", "Sized", "Some", "String", "Sync", "ToOwned", "ToString",
    "TryFrom", "TryInto", "Unpin", "Vec", "align_of", "align_of_val", "drop", "size_of", "size_of_val",
];

/// The names of one area's methods, and of the items in its module.
#[derive(Default)]
pub(super) struct Namespaces {
    pub(super) methods: Taken,
    items: Taken,
}

impl Namespaces {
    pub(super) fn new<'a>(types: impl Iterator<Item = &'a String>) -> Self {
        let mut taken = Self::default();
        types.for_each(|it| _ = taken.items.add(it.clone()));
        taken
    }

    /// Takes the name `word` for a method, or the nearest one that is free.
    pub(super) fn method(&mut self, word: &str) -> String {
        self.methods.add(identifier(word, &INHERITED))
    }

    /// Takes the name `word` for an item of the area's module, or the nearest one that is free.
    pub(super) fn item(&mut self, word: &str) -> String {
        self.items
            .add(identifier(word, &[&PRIMITIVES[..], &PRELUDE].concat()))
    }
}

#[cfg(test)]
mod tests {
    use cudakit_core::interface::Scalar;

    use super::*;

    #[test]
    fn any_text_becomes_an_identifier() {
        assert!(KEYWORDS.is_sorted());
        for (text, name) in [
            ("matMul", "matMul"),
            ("fn", "r#fn"),
            ("gen", "r#gen"),
            ("self", "self_"),
            ("load", "load_"),
            ("2d", "_2d"),
            ("", "__"),
            ("a$b\"", "a_b_"),
            ("größe", "größe"),
            ("x²", "xu00b2"),
        ] {
            assert_eq!(identifier(text, &["load"]), name);
        }
    }

    #[test]
    fn cpp_names_become_one_word() {
        for (cpp, word) in [
            ("nn::softmax<float, 4>", "nn_softmax_f32_4"),
            (
                "k<unsigned char const*, __half2, -1, true>",
                "k_u8_const_ptr_f16x2_neg1_true",
            ),
            ("k<Pair<long long>>", "k_Pair_i64"),
        ] {
            assert_eq!(flatten(cpp), word);
        }
    }

    #[test]
    fn only_things_that_want_one_name_get_longer_ones() {
        let (int, float) = (Type::Scalar(Scalar::I32), Type::Scalar(Scalar::F32));
        let wish = |name, key, ty| Wish {
            name,
            key,
            params: vec![ty],
        };
        let mut wishes = [
            wish("add", "_Z3addi", &int),
            wish("add", "_Z3addf", &float),
            wish("add_f32", "add_f32", &float),
            wish("nn::relu", "_ZN2nn4reluEi", &int),
            wish("nn_relu", "nn_relu", &int),
            wish("lone", "_Z4lonei", &int),
        ];
        let hashed = format!("add_{}", &blake3::hash(b"_Z3addf").to_hex()[..8]);
        let mut expected = [
            "add_i32",
            &hashed,
            "add_f32",
            "nn_relu_i32",
            "nn_relu",
            "lone",
        ];
        assert_eq!(assign(&wishes, &[]), expected);
        wishes.reverse();
        expected.reverse();
        assert_eq!(assign(&wishes, &[]), expected);
    }

    #[test]
    fn an_addition_takes_a_name_over_only_by_being_called_so() {
        let (int, float) = (Type::Scalar(Scalar::I32), Type::Scalar(Scalar::F32));
        let all = [
            ("add", "_Z1", &int),
            ("add", "_Z2", &float),
            ("add", "_Z3", &Type::Void),
            ("add", "add", &int),
            ("add<float>", "_Z4", &float),
            ("add::f32", "_Z5", &float),
            ("add_f32", "_Z6", &float),
            ("add_f32_f32", "add_f32_f32", &float),
        ];
        // The name of each of `all` that has its bit in `set`.
        let names = |set: usize| {
            let present = Vec::from_iter((0..all.len()).filter(|at| set >> at & 1 == 1));
            let wish = |&at: &usize| Wish {
                name: all[at].0,
                key: all[at].1,
                params: vec![all[at].2],
            };
            let names = assign(&Vec::from_iter(present.iter().map(wish)), &[]);
            Vec::from_iter(present.into_iter().zip(names))
        };
        for (set, added) in
            (0..1 << all.len()).flat_map(|set| (0..all.len()).map(move |it| (set, it)))
        {
            let after = names(set | 1 << added);
            for (at, name) in names(set) {
                let heirs = Vec::from_iter(after.iter().filter(|it| it.1 == name).map(|it| it.0));
                let is_kept = heirs == [at];
                assert!(is_kept || heirs.is_empty() || (heirs == [added] && all[added].0 == name));
                let is_overloaded = all[added].0 == all[at].0 && all[at].1 != name;
                assert!(is_kept || all[at].0 != name || is_overloaded, "{name}");
            }
        }
    }

    #[test]
    fn a_repeated_name_is_numbered_whatever_else_is_there() {
        let mut taken = Taken::default();
        let names = ["x", "y", "base", "base", "base_3", "base"].map(|it| taken.add(it.into()));
        assert_eq!(names[2..], ["base", "base_2", "base_3", "base_4"]);
    }
}
