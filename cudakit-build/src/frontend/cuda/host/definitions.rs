//! Finds how the source spells the definitions of its `extern "C"` functions.
//!
//! The object file gives their names and the compiler their types. Only the text has the names of
//! their parameters, and the namespaces by which C++ reaches them.

use crate::frontend::cuda::{
    identifiers::{is_word, split_word},
    lines::literal_length,
    text::Marker,
};

/// Words that are part of a type, and so no parameter's name.
const TYPE_WORDS: &str = "void bool char short int long signed unsigned float double __int128";
/// Words that stand beside a type without being one.
const QUALIFIERS: &str = "const volatile __restrict__ __restrict struct class enum union typename";

/// The head of a function's definition, as tokens.
pub(super) struct Definition<'a> {
    /// Such as `::ns::launch`.
    pub path: String,
    /// What comes before the name.
    pub result: Vec<&'a str>,
    pub params: Vec<Vec<&'a str>>,
}

/// The definitions of each of the sorted `names` in the preprocessed `text`. A name has several if C++
/// functions share it.
pub(super) fn find<'a>(text: &'a str, names: &[&str]) -> Vec<Vec<Definition<'a>>> {
    let mut found = Vec::from_iter(names.iter().map(|_| Vec::new()));
    // The namespace that each open brace starts, or `None` for a class, a function or an initialiser.
    let mut scopes = Vec::<Option<String>>::new();
    let mut head = Vec::new();
    for token in users_tokens(text) {
        match token {
            "{" if scopes.last() == Some(&None) => scopes.push(None),
            "{" => {
                let outer = String::from_iter(scopes.iter().flatten().map(String::as_str));
                if let Some((index, definition)) = definition(&head, names, &outer) {
                    found[index].push(definition);
                }
                scopes.push(namespace(&head));
            }
            "}" => _ = scopes.pop(),
            ";" => {}
            _ => {
                head.push(token);
                continue;
            }
        }
        head.clear();
    }
    found
}

/// What a brace after `head` adds to the paths inside it, if it opens a namespace or a linkage block.
fn namespace(head: &[&str]) -> Option<String> {
    match head {
        [.., "extern", linkage] if linkage.starts_with('"') => Some(String::new()),
        ["namespace", rest @ ..] | ["inline", "namespace", rest @ ..] => {
            let parts = rest.iter().take_while(|it| **it != "__attribute__");
            Some(String::from_iter(
                parts
                    .filter(|it| is_name(it) && **it != "inline")
                    .map(|it| format!("::{it}")),
            ))
        }
        _ => None,
    }
}

/// The function that `head` defines in the namespace `outer`, with its index in `names`, if it is there.
fn definition<'a>(
    head: &[&'a str],
    names: &[&str],
    outer: &str,
) -> Option<(usize, Definition<'a>)> {
    let at = head
        .windows(2)
        .position(|it| it[1] == "(" && names.binary_search(&it[0]).is_ok())?;
    let mut start = at;
    while start >= 2 && head[start - 1] == "::" && is_name(head[start - 2]) {
        start -= 2;
    }
    let (mut params, mut depth) = (vec![Vec::new()], 0);
    for &token in &head[at + 2..] {
        match token {
            ")" if depth == 0 => break,
            "," if depth == 0 => params.push(Vec::new()),
            _ => {
                depth += i32::from("(<[".contains(token)) - i32::from(")>]".contains(token));
                params.last_mut()?.push(token);
            }
        }
    }
    params.retain(|it| !matches!(it[..], [] | ["void"]));
    let path = format!("{outer}::{}", head[start..=at].concat());
    Some((
        names.binary_search(&head[at]).ok()?,
        Definition {
            path,
            result: head[..start].into(),
            params,
        },
    ))
}

/// The name that the tokens of a parameter declare, or `""`.
pub(super) fn param_name<'a>(tokens: &[&'a str]) -> &'a str {
    let is_in = |words: &str, token: &str| words.split(' ').any(|it| it == token);
    if let Some(inner) = tokens
        .windows(4)
        .find(|it| it[..2] == ["(", "*"] && it[3] == ")")
    {
        return inner[2];
    }
    let end = tokens
        .iter()
        .position(|it| ["=", "[", "__attribute__"].contains(it));
    match &tokens[..end.unwrap_or(tokens.len())] {
        [.., "::", _] => "",
        [ty @ .., name]
            if is_name(name)
                && !is_in(TYPE_WORDS, name)
                && !is_in(QUALIFIERS, name)
                && ty.iter().any(|it| !is_in(QUALIFIERS, it)) =>
        {
            name
        }
        _ => "",
    }
}

/// The tokens of `text`, less those of the toolkit's and the system's headers.
fn users_tokens(text: &str) -> Vec<&str> {
    let (mut tokens, mut is_users, mut at) = (Vec::new(), true, 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let line = || rest.split_inclusive('\n').next().unwrap_or(rest);
        let length = match first {
            '#' => {
                if let Some(marker) = Marker::parse(line().trim_end()) {
                    is_users = !marker.is_of_toolchain();
                }
                line().len()
            }
            _ if !is_users => line().len(),
            '"' | '\'' if text.ends_with('\n') => literal_length(text, at),
            ':' if rest.starts_with("::") => 2,
            _ if is_word(first) => split_word(rest).0.len(),
            _ => first.len_utf8(),
        };
        if is_users && first != '#' && !first.is_whitespace() {
            tokens.push(&rest[..length]);
        }
        at += length;
    }
    tokens
}

fn is_name(token: &str) -> bool {
    token.starts_with(is_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_is_found_in_its_namespace_and_nowhere_else() {
        let text = "# 1 \"/usr/include/a.h\" 1 3\nint run(int system) {\n}\n# 2 \"a.cu\" 2\n\
            struct S { int run(int member) { return '}'; } };\nextern \"C\" int run(int declared);\n\
            namespace a::b { extern \"C\" { size_t\nrun(const P, Pair<int, 2> pair, unsigned int,\
            ns::T, const float* __restrict__ x, void (*done)(int, int), int rows[3], int n = 1) { f(\"{\"); } } }\n";
        let found = find(text, &["run"]);
        let [definition] = &found[0][..] else {
            panic!("{} definitions", found[0].len())
        };
        assert_eq!(
            (&*definition.path, &*definition.result),
            ("::a::b::run", &["size_t"][..])
        );
        let names = Vec::from_iter(definition.params.iter().map(|it| param_name(it)));
        assert_eq!(names, ["", "pair", "", "", "x", "done", "rows", "n"]);
    }
}
