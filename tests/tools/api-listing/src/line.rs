//! One public item, written shortly enough to read a page of them.

use public_api::PublicItem;

/// An item of the listing.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Line {
    /// `impl<T> Trait for Type<T> where …`, cut around the trait.
    Trait {
        head: String,
        name: String,
        subject: String,
    },
    Other(String),
}

impl Line {
    pub fn new(item: &PublicItem) -> Self {
        // `public-api` leaves the colon out of `Item: Bound`.
        let text = shorten_paths(&item.to_string().replace("<Itemcore::", "<Item: core::"));
        Self::of_trait(&text).unwrap_or(Self::Other(text))
    }

    fn of_trait(text: &str) -> Option<Self> {
        let (before, subject) = text.split_once(" for ")?;
        let mut depth = 0;
        let end_of_generics = before.strip_prefix("impl")?.find(|character| {
            depth += i32::from(character == '<') - i32::from(character == '>');
            depth == 0 && character == ' '
        })?;
        let (head, name) = before.split_at("impl".len() + end_of_generics);
        Some(Self::Trait {
            head: head.to_owned(),
            name: name.trim_start().to_owned(),
            subject: subject.to_owned(),
        })
    }

    /// Whether a program on stable Rust can rely on it.
    pub fn is_promise(&self) -> bool {
        const UNSTABLE: [&str; 3] = ["Freeze", "StructuralPartialEq", "UnsafeUnpin"];
        match self {
            Self::Trait { name, .. } => !name.starts_with('!') && !UNSTABLE.contains(&&**name),
            // With no bounds, the head of an inherent block adds nothing to its methods.
            Self::Other(text) => !text.starts_with("impl "),
        }
    }
}

/// Writes the lines, with one `impl A + B for Type` for each run of a type's traits.
pub fn fold(lines: &[&Line]) -> String {
    let runs = lines.chunk_by(|a, b| match (a, b) {
        (
            Line::Trait { head, subject, .. },
            Line::Trait {
                head: next_head,
                subject: next_subject,
                ..
            },
        ) => (head, subject) == (next_head, next_subject),
        _ => false,
    });
    runs.map(|run| match run[0] {
        Line::Other(text) => format!("{text}\n"),
        Line::Trait { head, subject, .. } => {
            let names = run.iter().map(|line| match line {
                Line::Trait { name, .. } | Line::Other(name) => &**name,
            });
            let names = names.collect::<Vec<_>>().join(" + ");
            format!("{head} {names} for {subject}\n")
        }
    })
    .collect()
}

/// Drops our crate's name from paths, and other crates' modules, which move between versions.
fn shorten_paths(text: &str) -> String {
    let in_path = |character: char| character.is_alphanumeric() || "_:".contains(character);
    text.split_inclusive(|character| !in_path(character))
        .map(|piece| {
            let segments: Vec<_> = piece.split("::").collect();
            let name = (segments.iter())
                .position(|segment| segment.starts_with(char::is_uppercase))
                .unwrap_or(segments.len() - 1);
            match segments[0] {
                _ if name == 0 => piece.to_owned(),
                ours if ours.starts_with("cudakit") => segments[1..].join("::"),
                "core" | "alloc" | "std" if !segments[name].starts_with("Error") => {
                    segments[name..].join("::")
                }
                "core" | "alloc" | "std" => format!("std::{}", segments[name..].join("::")),
                other => format!("{other}::{}", segments[name..].join("::")),
            }
        })
        .collect()
}
