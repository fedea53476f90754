//! Splits the PTX that cicc wrote into one piece for each kernel, and joins the pieces of several runs.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cudakit_core::ptx::{self, Module};

use super::lines::{self, Files};
use crate::cache::{Reader, Record, record};

/// The kinds of symbol, in the order in which a module lists them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// What each module that uses it declares for itself: shared memory, or a function of the driver.
    Declaration,
    /// In global or constant memory. There must be only one of it.
    Variable,
    Function,
    Kernel,
    /// Of line information: a `.file`, and the name of a function that was inlined.
    File,
    DebugString,
}

impl Record for Kind {
    fn write(&self, out: &mut Vec<u8>) {
        (*self as usize).write(out);
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let all = [
            Self::Declaration,
            Self::Variable,
            Self::Function,
            Self::Kernel,
            Self::File,
            Self::DebugString,
        ];
        all.get(usize::read(input)?).copied()
    }
}

/// One statement at the top level of a module.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Symbol {
    pub name: String,
    pub kind: Kind,
    /// Up to its `;`, or to the `{` of its body.
    pub head: String,
    /// Between the braces.
    body: String,
}

record!(Symbol: name, kind, head, body);

/// A kernel, with all that it uses.
pub(super) type Piece = Vec<Symbol>;

/// The PTX of one run of cicc.
pub(super) struct ParsedPtx {
    /// Its `.version`, `.target` and `.address_size`.
    pub header: String,
    symbols: Vec<Symbol>,
    /// The index in `symbols` of each name.
    indices: HashMap<String, usize>,
    /// For each symbol, the indices of those that it names.
    uses: Vec<BTreeSet<usize>>,
}

const HEADER_END: &str = ".address_size 64\n";

impl ParsedPtx {
    /// Splits `text` into symbols, or says why it cannot.
    ///
    /// `suffix` is added to each name that another run may give to something else: cicc numbers its
    /// strings (`$str`, `$str$1`), and specialises a function for the calls that it sees.
    pub fn new(text: &str, suffix: &str, files: &Files) -> Result<Self, &'static str> {
        const UNKNOWN: &str =
            "its PTX has debug information, or a directive that is not understood";

        let (code, tables) = lines::split(text, files).ok_or(UNKNOWN)?;
        let (header, mut symbols) = statements(&code).ok_or(UNKNOWN)?;
        let table_entry = |kind, name: &str, head: String| Symbol {
            name: name.into(),
            kind,
            head,
            body: String::new(),
        };
        symbols.extend(
            tables
                .files
                .iter()
                .map(|it| table_entry(Kind::File, it, it.clone())),
        );
        let string = |&(label, bytes): &(&str, &str)| {
            table_entry(Kind::DebugString, label, format!("{label}:{bytes}"))
        };
        symbols.extend(tables.strings.iter().map(string));
        let named = symbols.iter().enumerate();
        let mut indices = HashMap::from_iter(named.map(|(at, it)| (it.name.clone(), at)));
        let kinds = Vec::from_iter(symbols.iter().map(|it| (it.kind, it.is_private())));
        // Most tokens of a body are opcodes, registers and labels. This table of the first two bytes of
        // each symbol's name rules them out without the cost of hashing.
        let mut starts = [[false; 256]; 256];
        for name in symbols.iter().filter(|it| it.kind != Kind::Kernel) {
            let name = name.name.as_bytes();
            starts[name[0] as usize][name[name.len().min(2) - 1] as usize] = true;
        }
        let has_others = kinds.iter().any(|it| it.0 != Kind::Kernel);

        let mut uses = Vec::new();
        for symbol in &mut symbols {
            let (mut used, is_variable) = (BTreeSet::new(), symbol.kind == Kind::Variable);
            for text in [&mut symbol.head, &mut symbol.body]
                .into_iter()
                .filter(|_| has_others)
            {
                let mut ends = Vec::new();
                for span in ptx::tokens(text) {
                    let bytes = text.as_bytes();
                    let second = bytes[(span.start + 1).min(span.end - 1)];
                    if starts[bytes[span.start] as usize][second as usize]
                        && let Some(&at) = indices.get(&text[span.clone()])
                    {
                        // A function's name in an initialiser or at the end of an instruction is its
                        // address, unless it is called there. Two runs would give one function two
                        // addresses.
                        let is_address = is_variable || text[span.end..].starts_with(';');
                        if matches!(kinds[at].0, Kind::Function | Kind::Kernel)
                            && is_address
                            && !is_call(text, span.start)
                        {
                            return Err("it takes the address of a function");
                        }
                        used.insert(at);
                        ends.extend(kinds[at].1.then_some(span.end));
                    }
                }
                if !suffix.is_empty() {
                    *text = with_insertions(text, &ends, suffix);
                }
            }
            uses.push(used);
        }
        for (at, symbol) in symbols.iter_mut().enumerate().filter(|it| kinds[it.0].1) {
            symbol.name += suffix;
            indices.insert(symbol.name.clone(), at);
        }
        Ok(Self {
            header: header.into(),
            symbols,
            indices,
            uses,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.indices.contains_key(name)
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols.iter().filter(|it| it.kind == Kind::Kernel)
    }

    /// The kernel `entry` with what it uses, and with those of `variables` that the module has.
    pub fn piece(&self, entry: &str, variables: &[String]) -> Option<Piece> {
        let files = self.symbols.iter().filter(|it| it.kind == Kind::File);
        let names = variables.iter().chain(files.map(|it| &it.name));
        let variables = names.filter_map(|it| self.indices.get(it));
        Some(
            self.closure(
                variables
                    .chain([self.indices.get(entry)?])
                    .copied()
                    .collect(),
            ),
        )
    }

    /// The variables, whether or not a kernel uses them.
    pub fn variables(&self) -> Piece {
        let is_wanted = |it: &Symbol| it.kind == Kind::Variable && !it.is_private();
        let all = 0..self.symbols.len();
        self.closure(all.filter(|&at| is_wanted(&self.symbols[at])).collect())
    }

    /// The symbols with the `pending` indices, and all that they use.
    fn closure(&self, mut pending: Vec<usize>) -> Piece {
        let mut reached = BTreeSet::new();
        while let Some(at) = pending.pop() {
            if reached.insert(at) {
                pending.extend(&self.uses[at]);
            }
        }
        reached.iter().map(|&at| self.symbols[at].clone()).collect()
    }
}

/// Whether the name at `start` of `text` is that of a call with no arguments.
fn is_call(text: &str, start: usize) -> bool {
    let statement = text[..start].rsplit(';').next().unwrap_or_default();
    ptx::tokens(statement).any(|it| &statement[it] == "call")
}

fn with_insertions(text: &str, offsets: &[usize], inserted: &str) -> String {
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    for &offset in offsets {
        result.extend([&text[copied..offset], inserted]);
        copied = offset;
    }
    result + &text[copied..]
}

/// The header of `text`, and its symbols.
fn statements(text: &str) -> Option<(&str, Vec<Symbol>)> {
    let module = Module::parse(text).ok()?;
    let mut at = text.find(HEADER_END)? + HEADER_END.len();
    let (header, mut symbols) = (&text[..at], Vec::new());
    let bodies = module.functions().iter().map(|it| Some(&it.1));
    for body in bodies.chain([None]) {
        let before = text.get(at..body.map_or(text.len(), |it| it.start - 1))?;
        let lines = before
            .lines()
            .filter(|it| !it.trim_start().starts_with("//"));
        let before = Vec::from_iter(lines).join("\n");
        let (declarations, head) = before.rsplit_once(';').unwrap_or(("", &before));
        for head in declarations.split(';').filter(|it| !it.trim().is_empty()) {
            // A prototype is made again from the definition.
            symbols.extend(Some(Symbol::new(head, "")?).filter(|it| it.kind < Kind::Function));
        }
        match body {
            Some(body) => symbols.push(Symbol::new(head, &text[body.clone()])?),
            None if !head.trim().is_empty() => return None,
            None => {}
        }
        at = body.map_or(at, |it| it.end + 1);
    }
    Some((header, symbols))
}

impl Symbol {
    fn new(head: &str, body: &str) -> Option<Self> {
        let (head, mut depth) = (head.trim(), 0);
        let mut outer = ptx::tokens(head).map(|it| &head[it]).filter(|&token| {
            depth += i32::from(token == "(") - i32::from(token == ")");
            depth == 0 && token != ")"
        });
        let mut directives = Vec::new();
        let name = outer.find(|token| {
            directives.push(*token);
            !token.starts_with(|it: char| it == '.' || it.is_ascii_digit())
        })?;
        let kind = match directives[..] {
            [.., ".texref" | ".surfref" | ".samplerref", _] => return None,
            [".extern", ".func" | ".shared", ..] | [".shared", ..] => Kind::Declaration,
            [".global" | ".const", ..] => Kind::Variable,
            [".func", ..] => Kind::Function,
            [".entry", ..] | [".visible" | ".weak", ".entry", ..] => Kind::Kernel,
            _ => return None,
        };
        Some(Self {
            name: name.into(),
            kind,
            head: head.into(),
            body: body.into(),
        })
    }

    /// Whether another run of cicc may give the same name to something else.
    fn is_private(&self) -> bool {
        self.kind == Kind::Function
            || self.name.starts_with('$')
            || self.name.starts_with("__unnamed_")
    }

    /// The name that cicc gave a function, without any suffix of ours.
    pub fn original_name(&self) -> &str {
        self.name.split('$').next().unwrap_or_default()
    }

    /// Its tokens, without the numbers and suffixes that differ between two runs of cicc.
    pub fn shape(&self) -> Vec<&str> {
        let tokens = [&self.head, &self.body]
            .into_iter()
            .flat_map(|text| ptx::tokens(text).map(|it| &text[it]));
        let is_numbered =
            |token: &&str| token.starts_with("__local_depot") || token.starts_with("__unnamed_");
        Vec::from_iter(
            tokens
                .filter(|it| !is_numbered(it))
                .filter_map(|it| it.split('$').next()),
        )
    }

    /// The bytes of its code.
    pub fn size(&self) -> usize {
        self.body.len()
    }
}

/// How a module declares the tier's variables.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Linkage {
    /// It is whole, and defines them.
    Own,
    /// It defines them for the modules that it is linked with.
    Exported,
    /// Another module defines them.
    Imported,
}

/// The symbols of `pieces`, each once. There are none if two of one name differ.
pub(super) fn merge<'a>(pieces: impl IntoIterator<Item = &'a Piece>) -> Option<Vec<&'a Symbol>> {
    let (mut seen, mut merged) = (BTreeMap::new(), Vec::new());
    for symbol in pieces.into_iter().flatten() {
        match seen.insert(&symbol.name, symbol) {
            Some(other) if other != symbol => return None,
            Some(_) => {}
            None => merged.push(symbol),
        }
    }
    merged.sort_by_key(|it| it.kind);
    Some(merged)
}

/// A module of the merged `symbols`.
pub(super) fn write(header: &str, symbols: &[&Symbol], linkage: Linkage) -> String {
    let (mut text, mut strings) = (format!("{header}\n"), String::new());
    for function in symbols.iter().filter(|it| it.kind == Kind::Function) {
        text.extend([&function.head, "\n;\n"]);
    }
    for Symbol {
        kind, head, body, ..
    } in symbols
    {
        match (kind, linkage) {
            (Kind::Function | Kind::Kernel, _) => text.extend(["\n", head, "\n{", body, "}\n"]),
            (Kind::Variable, Linkage::Exported) => text.extend([".visible ", head, ";\n"]),
            (Kind::Variable, Linkage::Imported) => {
                text.extend([".extern ", head.split(" =").next().unwrap_or(head), ";\n"]);
            }
            (Kind::Declaration | Kind::Variable, _) => text.extend([head, ";\n"]),
            (Kind::File, _) => text.extend(["\t", head, "\n"]),
            (Kind::DebugString, _) => strings.extend([head, "\n"]),
        }
    }
    if !strings.is_empty() {
        text.extend(["\t.section\t.debug_str\n\t{\n", &strings, "\t}\n"]);
    }
    text
}

/// Splits `text` as a whole build's PTX and as a part's, and joins the pieces again, for the fuzzer.
#[cfg(any(test, cudakit_fuzz))]
pub(crate) fn split_and_join(text: &str) {
    for suffix in ["", "$1"] {
        let files = Files::new(vec!["\"first.cu\"".into()]);
        let Ok(ptx) = ParsedPtx::new(text, suffix, &files) else {
            return;
        };
        let piece = |kernel: &Symbol| ptx.piece(&kernel.name, &[]).unwrap();
        let pieces = Vec::from_iter(ptx.kernels().map(piece).chain([ptx.variables()]));
        let Some(symbols) = merge(&pieces) else {
            continue;
        };
        for linkage in [Linkage::Own, Linkage::Exported, Linkage::Imported] {
            let joined = write(&ptx.header, &symbols, linkage);
            let mut kernels = symbols.iter().filter(|it| it.kind == Kind::Kernel);
            assert!(kernels.all(|it| joined.contains(&it.body)));
        }
        symbols.iter().for_each(|it| _ = it.shape());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

    fn parsed(rest: &str, suffix: &str) -> Result<ParsedPtx, &'static str> {
        ParsedPtx::new(&format!("{HEADER}{rest}"), suffix, &Files::default())
    }

    #[test]
    fn a_piece_has_what_its_kernel_uses_and_two_runs_share_only_their_variables() {
        let module = |string| {
            format!(
                ".func f()\n;\n.global .u32 n = 1;\n.global .u32 other;\n.global .b8 $str[1] = {{{string}}};\n\
                 // .globl a\n.visible .entry a()\n{{ call.uni f; }}\n.entry b()\n{{ call.uni f; }}\n\
                 .func f()\n{{ mov.u64 %rd1, $str; ld.global.u32 %r1, [n]; }}\n"
            )
        };
        let a = parsed(&module(7), "").unwrap().piece("a", &[]).unwrap();
        let b = parsed(&module(8), "$2").unwrap().piece("b", &[]).unwrap();
        let merged = merge([&a, &b]).unwrap();
        let names = Vec::from_iter(merged.iter().map(|it| &*it.name));
        assert_eq!(names, ["n", "$str", "$str$2", "f", "f$2", "a", "b"]);
        let text = write(HEADER, &merged, Linkage::Imported);
        assert!(text.contains(".extern .global .u32 n;\n"), "{text}");
        assert!(
            text.contains(".func f$2()\n{ mov.u64 %rd1, $str$2;"),
            "{text}"
        );

        let unrenamed = parsed(&module(8), "").unwrap().piece("b", &[]).unwrap();
        assert!(merge([&a, &unrenamed]).is_none());
    }

    #[test]
    fn a_module_in_another_form_than_ciccs_is_refused() {
        let late_header = ".version 8.0\n.target sm_80\n.entry a() { ret; }\n.address_size 64\n";
        assert!(ParsedPtx::new(late_header, "", &Files::default()).is_err());
        let no_label =
            ".entry a()\n{\n}\n\t.file\t1 \"a\"\n\t.section\t.debug_str\n\t{\n:\n.b8 0\n\t}\n";
        assert!(parsed(no_label, "").is_err());
    }

    #[test]
    fn function_pointers_and_unknown_directives_are_refused() {
        for rest in [
            ".func f() { ret; }\n.global .u64 table[1] = {f};",
            ".func f() { ret; }\n.entry a() { mov.u64 %rd1, f; }",
            ".func f() { ret; }\n.alias g, f;",
            ".entry a() { ret; }\n.section .debug_info { .b8 0 }",
        ] {
            assert!(parsed(rest, "").is_err(), "{rest}");
        }
    }
}
