//! Finds the paths that start with `crate`, `super` or `self`, and the top-level name that each reaches.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{
    Meta, Token,
    punctuated::Punctuated,
    visit::{self, Visit},
};

use crate::Sources;

/// One path in one of the crate's modules.
pub struct Reference {
    pub file: String,
    pub line: usize,
    /// The path as written, with any braces of a `use` expanded.
    pub written: String,
    /// The top-level module that holds the path.
    pub from: String,
    /// The name in the crate's root that the path goes through.
    pub to: String,
    pub in_test: bool,
}

/// The references of every module that `lib.rs` leads to. `lib.rs` itself may name anything.
pub fn references(sources: &Sources) -> Vec<Reference> {
    let mut finder = Finder {
        sources,
        scope: Scope::default(),
        found: Vec::new(),
    };
    finder.read("lib.rs".into());
    finder.found
}

struct Finder<'a> {
    sources: &'a Sources,
    scope: Scope,
    found: Vec<Reference>,
}

/// What holds for the code being visited.
#[derive(Clone, Default)]
struct Scope {
    file: String,
    module: Vec<String>,
    in_test: bool,
    in_exported_macro: bool,
}

impl Finder<'_> {
    fn read(&mut self, file: String) {
        let text = (self.sources.get(&file)).unwrap_or_else(|| panic!("{file} is missing"));
        let syntax = syn::parse_file(text).unwrap_or_else(|error| panic!("{file}: {error}"));
        self.scope.file = file;
        self.visit_file(&syntax);
    }

    /// Records each path in `tokens`. Inside the braces of a `use`, `prefix` is the path before them.
    fn scan(&mut self, tokens: TokenStream, prefix: &[String]) {
        let mut path = prefix.to_vec();
        let tokens = Vec::from_iter(tokens);
        for (index, token) in tokens.iter().enumerate() {
            let (before, after) = (&tokens[..index], &tokens[index + 1..]);
            let goes_on = matches!(after, [a, b, ..] if is(a, ':') && is(b, ':'));
            match token {
                TokenTree::Group(group) => {
                    let is_list = group.delimiter() == Delimiter::Brace;
                    self.scan(group.stream(), if is_list { &path } else { &[] });
                }
                _ if is(token, ':') => continue,
                // The new name in `a as b` is no path.
                _ if before.last().is_some_and(|it| it.to_string() == "as") && !goes_on => {}
                TokenTree::Ident(word) if word == "as" => {}
                _ if matches!(token, TokenTree::Ident(_)) || is(token, '*') => {
                    let dollar = before.last().filter(|it| is(it, '$')).map_or("", |_| "$");
                    path.push(format!("{dollar}{token}"));
                    if goes_on {
                        continue;
                    }
                    self.record(&path, token.span().start().line);
                }
                _ => {}
            }
            path.truncate(prefix.len());
        }
    }

    fn record(&mut self, path: &[String], line: usize) {
        let mut target = self.scope.module.clone();
        match path {
            // Users' code expands an exported macro, and needs the public names.
            [first, ..] if first == "$crate" && self.scope.in_exported_macro => return,
            [first, _, ..] if ["crate", "$crate", "super", "self"].contains(&&**first) => {}
            _ => return,
        }
        for segment in path {
            match segment.as_str() {
                "crate" | "$crate" => target.clear(),
                "super" => drop(target.pop()),
                "self" => {}
                _ => target.push(segment.clone()),
            }
        }
        if let Some(from) = self.scope.module.first()
            && self.scope.file != "lib.rs"
        {
            self.found.push(Reference {
                file: self.scope.file.clone(),
                line,
                written: path.join("::"),
                from: from.clone(),
                to: target.first().cloned().unwrap_or_default(),
                in_test: self.scope.in_test,
            });
        }
    }
}

/// Visits nodes that can have attributes, so that an attribute's effect ends with its node.
macro_rules! scoped {
    ($($method:ident: $node:ident),*) => {$(
        fn $method(&mut self, node: &syn::$node) {
            let outer = self.scope.clone();
            visit::$method(self, node);
            self.scope = outer;
        }
    )*};
}

impl Visit<'_> for Finder<'_> {
    scoped!(
        visit_item: Item, visit_impl_item: ImplItem, visit_trait_item: TraitItem, visit_stmt: Stmt,
        visit_expr: Expr, visit_arm: Arm, visit_field: Field, visit_field_value: FieldValue,
        visit_variant: Variant
    );

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        self.scope.in_test |= needs_test(&attribute.meta);
        self.scope.in_exported_macro |= attribute.path().is_ident("macro_export");
        visit::visit_attribute(self, attribute);
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.scope.module.push(module.ident.to_string());
        visit::visit_item_mod(self, module);
        if module.content.is_none() {
            let stem = self.scope.module.join("/");
            let file = Some(format!("{stem}.rs")).filter(|it| self.sources.contains_key(it));
            self.read(file.unwrap_or(format!("{stem}/mod.rs")));
        }
    }

    fn visit_use_tree(&mut self, tree: &syn::UseTree) {
        self.scan(tree.to_token_stream(), &[]);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = Vec::from_iter(path.segments.iter().map(|it| it.ident.to_string()));
        self.record(&names, path.segments[0].ident.span().start().line);
        visit::visit_path(self, path);
    }

    /// The body of a macro, or the arguments of an attribute.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        self.scan(tokens.clone(), &[]);
    }

    /// `pub(in super::super)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// Whether an attribute, or a condition inside `cfg`, leaves its code out of all builds but tests.
fn needs_test(meta: &Meta) -> bool {
    match meta {
        Meta::Path(path) => path.is_ident("test"),
        Meta::List(list) if list.path.is_ident("cfg") || list.path.is_ident("all") => list
            .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            .is_ok_and(|conditions| conditions.iter().any(needs_test)),
        _ => false,
    }
}

fn is(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(it) if it.as_char() == character)
}
