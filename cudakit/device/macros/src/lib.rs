//! The attribute and the derive of `cudakit-device`, which documents them.
//!
//! Both hand their item to a declarative macro of that crate. This one is compiled with every
//! change to a kernel, so it has no parser of its own and no dependency.

use proc_macro::{Delimiter, Group, Literal, TokenStream, TokenTree};

#[expect(missing_docs, reason = "the re-export has them")]
#[proc_macro_attribute]
pub fn kernel(clauses: TokenStream, mut item: TokenStream) -> TokenStream {
    let (clauses, mut constants) = (with_visible_groups(clauses), TokenStream::new());
    find_constants(clauses.clone(), &parameters(item.clone()), &mut constants);
    let clauses = TokenTree::from(Literal::string(&clauses.to_string()));
    let notes = [clauses.into(), constants, comments(item.clone())];
    let mut input =
        TokenStream::from_iter(notes.map(|it| TokenTree::from(Group::new(Delimiter::Bracket, it))));
    input.extend(item.clone());
    item.extend(call("::cudakit_device::__kernel!", input));
    item
}

/// `tokens` with parentheses for the invisible groups that keep a macro's `$argument` together, since text
/// would lose those. One that holds no operator, or is a whole argument, needs none: it may be a name or a type.
fn with_visible_groups(tokens: TokenStream) -> TokenStream {
    let is_among = |token: &TokenTree, marks: &str| matches!(token, TokenTree::Punct(it) if marks.contains(it.as_char()));
    let (tokens, mut visible) = (Vec::from_iter(tokens), TokenStream::new());
    for (at, token) in tokens.iter().enumerate() {
        let TokenTree::Group(group) = token else {
            visible.extend([token.clone()]);
            continue;
        };
        let inner = with_visible_groups(group.stream());
        let mut neighbours = tokens[..at].last().into_iter().chain(tokens.get(at + 1));
        let is_operand = neighbours.any(|it| !is_among(it, ","));
        let has_operator = inner
            .clone()
            .into_iter()
            .any(|it| is_among(&it, "+-*/%&|^<>=!"));
        let delimiter = match group.delimiter() {
            Delimiter::None if is_operand && has_operator => Delimiter::Parenthesis,
            Delimiter::None => {
                visible.extend(inner);
                continue;
            }
            written => written,
        };
        visible.extend([TokenTree::from(Group::new(delimiter, inner))]);
    }
    visible
}

/// The names of the parameters of the function `item`.
fn parameters(item: TokenStream) -> Vec<String> {
    let mut rest = item.into_iter().skip_while(|it| it.to_string() != "fn");
    let Some(TokenTree::Group(list)) = rest.nth(2) else {
        return Vec::new();
    };
    let tokens = Vec::from_iter(list.stream().into_iter().map(|it| it.to_string()));
    let named = tokens.windows(3).filter(|it| it[1] == ":" && it[2] != ":");
    named.map(|it| it[0].clone()).collect()
}

/// Adds `(NAME) (VALUE)` to `found` for each constant in `clauses`, for rustc to evaluate: a `sizeof`, an
/// `alignof`, or a path that is no parameter, field or function. `cudakit-build` reads the clauses themselves.
fn find_constants(clauses: TokenStream, parameters: &[String], found: &mut TokenStream) {
    let tokens = Vec::from_iter(clauses);
    let is =
        |at: usize, mark: char| matches!(tokens.get(at), Some(TokenTree::Punct(it)) if *it == mark);
    let mut start = 0;
    while let Some(first) = tokens.get(start) {
        let mut end = start + 1;
        if let TokenTree::Group(group) = first {
            find_constants(group.stream(), parameters, found);
        } else if let TokenTree::Ident(name) = first {
            while is(end, ':') && is(end + 1, ':') && end + 2 < tokens.len() {
                end += 3;
            }
            let is_call = matches!(tokens.get(end), Some(TokenTree::Group(it)) if it.delimiter() == Delimiter::Parenthesis);
            let is_field = start > 0 && is(start - 1, '.');
            let name = name.to_string();
            if name == "as" {
                return;
            }
            let value = match (name.as_str(), tokens.get(end)) {
                ("sizeof" | "alignof", Some(TokenTree::Group(ty))) if is_call => {
                    end += 1;
                    let function = code(&format!("::core::mem::{}::<", name.replace("of", "_of")));
                    Some([function, ty.stream(), code(">()")].into_iter().collect())
                }
                _ if is_call || is_field || (end == start + 1 && parameters.contains(&name)) => {
                    None
                }
                _ => Some(tokens[start..end].iter().cloned().collect()),
            };
            if let Some(value) = value {
                let pair = [tokens[start..end].iter().cloned().collect(), value];
                found
                    .extend(pair.map(|it| TokenTree::from(Group::new(Delimiter::Parenthesis, it))));
            }
        }
        start = end;
    }
}

/// `(TEXT)` for each `#[doc = TEXT]` on `item`.
fn comments(item: TokenStream) -> TokenStream {
    let text = |token| {
        let TokenTree::Group(attribute) = token else {
            return None;
        };
        let mut tokens = attribute.stream().into_iter();
        let is_doc = tokens
            .by_ref()
            .take(2)
            .map(|it| it.to_string())
            .eq(["doc", "="]);
        is_doc.then(|| TokenTree::from(Group::new(Delimiter::Parenthesis, tokens.collect())))
    };
    item.into_iter()
        .take_while(|it| it.to_string() != "fn")
        .filter_map(text)
        .collect()
}

#[expect(missing_docs, reason = "the re-export has them")]
#[proc_macro_derive(Value)]
pub fn value(item: TokenStream) -> TokenStream {
    call("::cudakit_device::__value!", item)
}

fn call(name: &str, input: TokenStream) -> TokenStream {
    let mut call = code(name);
    call.extend([TokenTree::from(Group::new(Delimiter::Brace, input))]);
    call
}

fn code(text: &str) -> TokenStream {
    text.parse().expect("the text is made of Rust's tokens")
}
