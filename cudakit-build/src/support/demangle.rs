//! Itanium C++ names, as far as kernels and their types use them.
//!
//! nvcc mangles device symbols this way on every host. What is not understood gives `None`.

/// A symbol's name and, for a function, its parameters.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Symbol {
    /// Such as `nn::softmax<float, 4>`, without the namespaces that nvcc makes up for one file.
    pub(crate) name: String,
    /// The type of each parameter, spelled as in `float const*`, if all were understood.
    pub(crate) params: Option<Vec<String>>,
}

/// How the name that nvcc gives an anonymous namespace starts.
const ANONYMOUS: &str = "_GLOBAL__N";

/// Bounds on the work that one name can cause: substitutions let a short one grow exponentially.
const MAX_DEPTH: usize = 48;
const MAX_LENGTH: usize = 4096;
const MAX_COPIED: usize = 1 << 20;

/// Reads `symbol`, if it is mangled. Template arguments that are not understood read `<...>`.
pub(crate) fn demangle(symbol: &str) -> Option<Symbol> {
    let mut reader = Reader::new(symbol)?;
    match reader.name() {
        Some(name) => {
            let params = reader.params(name.ends_with('>'));
            Some(Symbol { name, params })
        }
        None => reader.template.map(|template| Symbol {
            name: template + "<...>",
            params: None,
        }),
    }
}

/// An instance of a function template.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Instance {
    pub(crate) arguments: Vec<TemplateArgument>,
    /// Its parameters as the template declares them, with `$0` for its first argument and so on.
    pub(crate) params: Option<Vec<String>>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum TemplateArgument {
    Type(String),
    /// An integer, a `bool` or an enumerator.
    Constant {
        ty: String,
        value: i128,
    },
}

/// Reads `symbol`, if it is an instance whose arguments are each one type or one integer.
pub(crate) fn instance(symbol: &str) -> Option<Instance> {
    let (mut reader, mut typed) = (Reader::new(symbol)?, Reader::new(symbol)?);
    // Only as source does a constant come with its type: `(int)64`.
    typed.writes_source = true;
    reader
        .name()
        .filter(|it| it.ends_with('>'))
        .and(typed.name())?;
    let argument = |(read, typed): (&Vec<String>, &Vec<String>)| {
        let ([read], [typed]) = (&read[..], &typed[..]) else {
            return None;
        };
        let constant = |ty: &str, value| {
            Some(TemplateArgument::Constant {
                ty: ty.into(),
                value,
            })
        };
        match typed.strip_prefix('(').and_then(|it| it.rsplit_once(')')) {
            Some((ty, value)) => constant(ty, value.parse().ok()?),
            None if matches!(&**read, "true" | "false") => {
                constant("bool", (read == "true").into())
            }
            None => (!typed.starts_with('&') && read != "nullptr")
                .then(|| TemplateArgument::Type(read.clone())),
        }
    };
    let arguments: Vec<_> = reader
        .arguments
        .iter()
        .zip(&typed.arguments)
        .map(argument)
        .collect::<Option<_>>()?;
    reader.arguments = (0..arguments.len())
        .map(|at| vec![format!("${at}")])
        .collect();
    let params = reader.params(true);
    Some(Instance { arguments, params })
}

/// The readable form of a name that may or may not be mangled.
pub(crate) fn readable(symbol: &str) -> String {
    demangle(symbol).map_or_else(|| symbol.to_owned(), |it| it.name)
}

/// `text` with each mangled name in it made readable. A function keeps its parameters, which tell
/// overloads apart.
pub(crate) fn readable_in(text: &str) -> String {
    let is_boundary = |it: char| !it.is_ascii_alphanumeric() && it != '_';
    let mut readable = String::new();
    for piece in text.split_inclusive(is_boundary) {
        let word = piece.trim_end_matches(is_boundary);
        readable += &match demangle(word) {
            Some(Symbol {
                name,
                params: Some(params),
            }) if !params.is_empty() => format!("{name}({})", params.join(", ")),
            Some(symbol) => symbol.name,
            None => word.into(),
        };
        readable += &piece[word.len()..];
    }
    readable
}

/// As [`readable`], but only if all of it is understood, so that it names one thing.
pub(crate) fn exact(symbol: &str) -> Option<String> {
    match Reader::new(symbol) {
        Some(mut reader) => reader.name().filter(|_| reader.rest.is_empty()),
        None => Some(symbol.to_owned()),
    }
}

/// A type's name as C++ that names it: `Tag<(Mode)7>` where [`exact`] gives `Tag<7>`.
///
/// It may use `__cudakit_type`, which the prelude of `signature::query` defines.
pub(crate) fn source(tag: &str) -> Option<String> {
    let Some(mut reader) = Reader::new(tag) else {
        return Some(tag.to_owned());
    };
    reader.writes_source = true;
    reader.name().filter(|_| reader.rest.is_empty())
}

/// Whether two runs of nvcc on one source mean the same type by these tags. Each run may have
/// made up other names for the anonymous namespaces.
pub(crate) fn is_same_type(a: &str, b: &str) -> bool {
    let identity = |tag: &str| (source(tag), tag.matches(ANONYMOUS).count());
    identity(a) == identity(b)
}

/// Whether `symbol` is in a namespace that nvcc made up for one file.
pub(crate) fn is_of_one_file(symbol: &str) -> bool {
    symbol.contains(ANONYMOUS) || symbol.contains("_INTERNAL_")
}

/// What follows the mangled name, without its `_Z`, that starts `text`.
pub(crate) fn after_name(text: &str) -> Option<&str> {
    let mut reader = Reader::at(text)?;
    reader.name().map(|_| reader.rest)
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
    /// The bytes that substitutions and template parameters have stood for so far.
    copied: usize,
    /// What `S_`, `S0_` and so on stand for. A pack holds any number of types, all else one.
    substitutions: Vec<Vec<String>>,
    /// What `T_`, `T0_` and so on stand for.
    arguments: Vec<Vec<String>>,
    /// The symbol's own name, up to its template arguments.
    template: Option<String>,
    /// Whether names are spelled for the compiler, rather than for a reader.
    writes_source: bool,
}

impl<'a> Reader<'a> {
    fn new(symbol: &'a str) -> Option<Self> {
        Self::at(symbol.strip_prefix("_Z")?)
    }

    fn at(text: &'a str) -> Option<Self> {
        Some(Self {
            rest: Some(text).filter(|it| it.is_ascii())?,
            depth: 0,
            copied: 0,
            substitutions: Vec::new(),
            arguments: Vec::new(),
            template: None,
            writes_source: false,
        })
    }

    fn peek(&self) -> Option<u8> {
        self.rest.as_bytes().first().copied()
    }

    fn take(&mut self, count: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(count)?;
        self.rest = rest;
        Some(taken)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.starts_with(prefix) && self.take(prefix.len()).is_some()
    }

    fn digits(&mut self) -> Option<&'a str> {
        self.take(self.rest.bytes().take_while(u8::is_ascii_digit).count())
    }

    /// Reads `_` as 0, `0_` as 1 and so on.
    fn index(&mut self, radix: u32) -> Option<usize> {
        let digits = self.take(self.rest.find('_')?)?;
        self.take(1);
        match digits {
            "" => Some(0),
            _ => usize::from_str_radix(digits, radix).ok()?.checked_add(1),
        }
    }

    fn remember(&mut self, types: Vec<String>) -> Option<Vec<String>> {
        self.substitutions.push(types.clone());
        (types.iter().map(String::len).sum::<usize>() <= MAX_LENGTH).then_some(types)
    }

    fn copy(&mut self, types: Vec<String>) -> Option<Vec<String>> {
        self.copied += types.iter().map(String::len).sum::<usize>();
        (self.copied <= MAX_COPIED).then_some(types)
    }

    /// Runs `read` one level down, where names are no longer the symbol's own.
    fn nested<T>(&mut self, read: fn(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let value = (self.depth <= MAX_DEPTH).then(|| read(self)).flatten();
        self.depth -= 1;
        value
    }

    fn params(&mut self, has_return_type: bool) -> Option<Vec<String>> {
        if has_return_type {
            self.ty()?;
        }
        let mut params = Vec::new();
        while !matches!(self.peek(), None | Some(b'E')) {
            params.extend(self.types()?);
        }
        params.retain(|param| param != "void");
        Some(params)
    }

    /// A name, qualified or not. Each proper prefix of it can be substituted later.
    fn name(&mut self) -> Option<String> {
        let qualified = self.eat("N");
        let mut name = String::new();
        loop {
            let mut is_new = true;
            match self.peek()? {
                b'I' => name = self.with_arguments(name)?,
                b'S' => (name, is_new) = (self.substitution()?.pop()?, false),
                b'T' => name = self.template_param()?.pop()?,
                _ => {
                    let part = self.identifier()?;
                    let is_hidden = is_made_up(part) || (!self.writes_source && is_version(part));
                    if !(qualified && is_hidden && self.peek() != Some(b'E')) {
                        name += if name.is_empty() { "" } else { "::" };
                        name += part;
                    }
                }
            }
            let is_complete = match qualified {
                true => self.eat("E"),
                false => self.peek() != Some(b'I') && (is_new || name != "std"),
            };
            if is_complete {
                return Some(name).filter(|it| !it.is_empty() && it.len() <= MAX_LENGTH);
            }
            if is_new {
                self.remember(vec![name.clone()])?;
            }
        }
    }

    fn identifier(&mut self) -> Option<&'a str> {
        self.eat("L");
        let length = self.digits()?.parse().ok()?;
        let identifier = self.take(length)?;
        while self.eat("B") {
            let length = self.digits()?.parse().ok()?;
            self.take(length)?;
        }
        Some(identifier)
    }

    fn with_arguments(&mut self, template: String) -> Option<String> {
        if self.depth == 0 {
            self.template = Some(template.clone());
        }
        self.take(1);
        let arguments = self.nested(Self::argument_list)?;
        // Before C++11, `>>` does not close two lists.
        let gap = if self.writes_source { " " } else { "" };
        let name = format!("{template}<{}{gap}>", arguments.concat().join(", "));
        if self.depth == 0 {
            self.arguments = arguments;
        }
        Some(name)
    }

    fn argument_list(&mut self) -> Option<Vec<Vec<String>>> {
        let mut arguments = Vec::new();
        while !self.eat("E") {
            arguments.push(if self.eat("J") {
                self.nested(Self::argument_list)?.concat()
            } else if self.eat("L") {
                vec![self.literal()?]
            } else if self.eat("X") {
                let value = self.expression()?;
                self.eat("E").then_some(value)?
            } else {
                self.types()?
            });
        }
        Some(arguments)
    }

    /// A template parameter, or the address of a function or variable.
    fn expression(&mut self) -> Option<Vec<String>> {
        match self.eat("adL") {
            true if self.writes_source => Some(vec![format!("&{}", self.literal()?)]),
            true => Some(vec![self.literal()?]),
            false => self.template_param(),
        }
    }

    fn literal(&mut self) -> Option<String> {
        let value = if self.eat("_Z") {
            let name = self.name()?;
            self.params(false)?;
            name
        } else {
            let ty = self.ty()?;
            let sign = if self.eat("n") { "-" } else { "" };
            match (ty.as_str(), self.digits()?) {
                ("bool", "0") => "false".into(),
                ("bool", _) => "true".into(),
                (_, "") => "nullptr".into(),
                (_, digits) if self.writes_source => format!("({ty}){sign}{digits}"),
                (_, digits) => format!("{sign}{digits}"),
            }
        };
        self.eat("E").then_some(value)
    }

    fn template_param(&mut self) -> Option<Vec<String>> {
        let index = self.eat("T").then(|| self.index(10))??;
        self.copy(self.arguments.get(index)?.clone())
    }

    fn substitution(&mut self) -> Option<Vec<String>> {
        self.take(1);
        if self.eat("t") {
            return Some(vec!["std".into()]);
        }
        if self.peek()?.is_ascii_lowercase() {
            return None;
        }
        let index = self.index(36)?;
        self.copy(self.substitutions.get(index)?.clone())
    }

    fn ty(&mut self) -> Option<String> {
        <[String; 1]>::try_from(self.types()?).ok().map(|[ty]| ty)
    }

    /// One type, or all those of a pack.
    fn types(&mut self) -> Option<Vec<String>> {
        if let Some((length, name)) = builtin(self.rest.as_bytes()) {
            self.take(length);
            return Some(vec![name.into()]);
        }
        self.nested(Self::compound)
    }

    fn compound(&mut self) -> Option<Vec<String>> {
        let start = self.rest;
        let suffix = match self.peek()? {
            b'P' => self.take(1).map(|_| "*".to_owned())?,
            b'R' | b'O' => self.take(1).map(|_| "&".to_owned())?,
            b'r' | b'V' | b'K' => {
                let qualifiers = [("r", " __restrict__"), ("V", " volatile"), ("K", " const")];
                let mut text = String::new();
                for (code, word) in qualifiers {
                    if self.eat(code) && (self.writes_source || code == "K") {
                        text += word;
                    }
                }
                text
            }
            b'A' => {
                self.take(1);
                let length = match self.peek()? {
                    b'T' => self.template_param()?.pop()?,
                    _ => self.digits()?.to_owned(),
                };
                self.eat("_").then(|| format!("[{length}]"))?
            }
            b'D' => self.eat("Dp").then(String::new)?,
            b'F' => {
                self.take(1);
                let (result, params) = (self.ty()?, self.params(false)?);
                self.eat("E").then_some(())?;
                let function = self.postfix(result, &format!("({})", params.join(", ")));
                return self.remember(vec![function]);
            }
            first => {
                if matches!(first, b'S' | b'T') && !start.starts_with("St") {
                    let types = match first {
                        b'S' => self.substitution()?,
                        _ => self.template_param()?,
                    };
                    match (first, self.peek()) {
                        // A template, which `name` reads together with its arguments.
                        (_, Some(b'I')) => self.rest = start,
                        (b'S', _) => return Some(types),
                        _ => return self.remember(types),
                    }
                }
                let name = self.name()?;
                return self.remember(vec![name]);
            }
        };
        let types = self.types()?.into_iter();
        self.remember(types.map(|ty| self.postfix(ty, &suffix)).collect())
    }

    /// `ty` followed by `suffix`. In C++, nothing more can follow an array's or a function's.
    fn postfix(&self, ty: String, suffix: &str) -> String {
        match self.writes_source && suffix.ends_with([']', ')']) {
            true => format!("__cudakit_type<{ty}{suffix}>::type"),
            false => ty + suffix,
        }
    }
}

/// Whether nvcc made this namespace up for one file.
fn is_made_up(namespace: &str) -> bool {
    namespace.starts_with(ANONYMOUS) || namespace.starts_with("_INTERNAL_")
}

/// Whether this is a library's inline namespace, which source code leaves out. Those of CUB and
/// Thrust also hold the architecture, as in `CUB_300001_SM_900`.
fn is_version(namespace: &str) -> bool {
    let prefixes = ["__", "__cxx", "CUB_", "THRUST_", "_V_"];
    let mut versions = prefixes.iter().filter_map(|it| namespace.strip_prefix(it));
    versions.any(|it| it.starts_with(|it: char| it.is_ascii_digit()))
}

/// The length of the code that starts `text`, and the type that it stands for.
fn builtin(text: &[u8]) -> Option<(usize, &'static str)> {
    let name = match text {
        [b'v', ..] => "void",
        [b'b', ..] => "bool",
        [b'c', ..] => "char",
        [b'a', ..] => "signed char",
        [b'h', ..] => "unsigned char",
        [b'w', ..] => "wchar_t",
        [b's', ..] => "short",
        [b't', ..] => "unsigned short",
        [b'i', ..] => "int",
        [b'j', ..] => "unsigned int",
        [b'l', ..] => "long",
        [b'm', ..] => "unsigned long",
        [b'x', ..] => "long long",
        [b'y', ..] => "unsigned long long",
        [b'n', ..] => "__int128",
        [b'o', ..] => "unsigned __int128",
        [b'f', ..] => "float",
        [b'd', ..] => "double",
        [b'e', ..] => "long double",
        [b'g', ..] => "__float128",
        [b'D', b'u', ..] => return Some((2, "char8_t")),
        [b'D', b's', ..] => return Some((2, "char16_t")),
        [b'D', b'i', ..] => return Some((2, "char32_t")),
        [b'D', b'n', ..] => return Some((2, "nullptr_t")),
        _ => return None,
    };
    Some((1, name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_and_parameters_read_as_declared() {
        for (symbol, expected) in [
            ("_Z4nonev", "none()"),
            ("_Z1fN3cub17CUB_300001_SM_9004PairE", "f(cub::Pair)"),
            (
                "_Z4copyPK6__halfPS_m",
                "copy(__half const*, __half*, unsigned long)",
            ),
            (
                "_ZN2ns1kENS_1PEPKS0_NS0_1QE",
                "ns::k(ns::P, ns::P const*, ns::P::Q)",
            ),
            ("_ZN17_GLOBAL__N__a6_0d6hiddenENS_1PE", "hidden(P)"),
            (
                "_Z2tkI6__halfLi2ELb0EEvPKT_S1_3ArrIS1_XT0_EE",
                "tk<__half, 2, false>(__half const*, __half, Arr<__half, 2>)",
            ),
            ("_Z2vaIL4Mode7EJifEEvDpT0_", "va<7, int, float>(int, float)"),
            ("_Z3depIiEvPN2TrIT_E4typeE", "dep<int>(Tr<int>::type*)"),
            ("_Z3negILin3E1ZXadL_Z2ffvEEEvv", "neg<-3, Z, ff>()"),
            (
                "_Z1fPA4_fPFviESt4byteS3_",
                "f(float[4]*, void(int)*, std::byte, std::byte)",
            ),
            ("_Z1f1AIiES_IfES1_", "f(A<int>, A<float>, A<float>)"),
        ] {
            let Symbol { name, params } = demangle(symbol).unwrap();
            assert_eq!(format!("{name}({})", params.unwrap().join(", ")), expected);
        }
    }

    #[test]
    fn a_name_for_the_compiler_keeps_what_a_readable_one_drops() {
        assert_eq!(
            source("_ZNSt3__13TagIL4Mode7EPA4_VfLln1EEE").unwrap(),
            "std::__1::Tag<(Mode)7, __cudakit_type<float volatile[4]>::type*, (long)-1 >"
        );
        assert!(is_same_type(
            "_ZN12_GLOBAL__N_11PE",
            "_ZN13_GLOBAL__N_221PE"
        ));
        assert!(!is_same_type("_ZN12_GLOBAL__N_11PE", "P"));
    }

    #[test]
    fn what_is_not_understood_is_left_unsaid() {
        assert_eq!(readable("_Z3lamIZ4hostvEUlvE_EvT_"), "lam<...>");
        assert_eq!(readable("plain"), "plain");
        assert_eq!(exact("_ZN4AnonUt_E"), None);
        let deep = format!("_Z1f{}i", "P".repeat(100_000));
        assert_eq!(demangle(&deep).unwrap().params, None);
    }

    #[test]
    fn a_short_name_cannot_stand_for_gigabytes() {
        let repeats = format!("_Z1f4000{}{}", "a".repeat(4000), "S_".repeat(1000));
        assert_eq!(demangle(&repeats).unwrap().params, None);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_gives_a_bounded_name(
            text in "_Z(N|E|I|J|L|X|P|K|F|A2_|Dp|S_|S0_|St|T_|1a|2bc|i|v|0|9){0,24}",
        ) {
            prop_assert!((1..=MAX_LENGTH).contains(&readable(&text).len()));
        }
    }
}
