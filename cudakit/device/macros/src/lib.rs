//! The attribute and the derive of `cudakit-device`, which documents them.
//!
//! Both hand their item to a declarative macro of that crate. This one is compiled with every
//! change to a kernel, so it has no parser of its own and no dependency.

use proc_macro::{Delimiter, Group, Literal, TokenStream, TokenTree};

#[expect(missing_docs, reason = "the re-export has them")]
#[proc_macro_attribute]
pub fn kernel(clauses: TokenStream, mut item: TokenStream) -> TokenStream {
    let mut constants = TokenStream::new();
    find_constants(clauses.clone(), &parameters(item.clone()), &mut constants);
    let clauses = TokenTree::from(Literal::string(&clauses.to_string()));
    let notes = [clauses.into(), constants, comments(item.clone())];
    let mut input =
        TokenStream::from_iter(notes.map(|it| TokenTree::from(Group::new(Delimiter::Bracket, it))));
    input.extend(item.clone());
    item.extend(call("::cudakit_device::__kernel!", input));
    item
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

/// Adds `(PATH)` to `found` for each path in `clauses` that is no parameter, field or function, and so is a
/// constant for rustc to evaluate. `cudakit-build` reads the clauses themselves.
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
            if !(is_call || is_field || (end == start + 1 && parameters.contains(&name))) {
                let path = tokens[start..end].iter().cloned().collect();
                found.extend([TokenTree::from(Group::new(Delimiter::Parenthesis, path))]);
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
