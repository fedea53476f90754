//! Gives rustc's messages the form of nvcc's: file and line first, and the rest indented.

/// Words of an error that only the GPU's target gives, and what to do about it.
const HINTS: [(&str, &str); 3] = [
    (
        "`#[panic_handler]`",
        "there is to be one panic handler, and a crate that uses `cudakit_device` has it",
    ),
    (
        "can't find crate for `std`",
        "kernels and their dependencies must be `#![no_std]`; turn off default features",
    ),
    (
        "unsupported library call",
        "the GPU has no routine for some operation, such as `as` between a float and `u128`",
    ),
];

/// The warnings that are about a line of code. Those about manifests are for the outer Cargo to give.
pub(super) fn warnings(output: &str) -> String {
    let located = messages(output)
        .into_iter()
        .filter(|it| it.0 && !is_of_manifest(&it.1));
    located.map(|it| it.1).collect()
}

fn is_of_manifest(message: &str) -> bool {
    message
        .split_once(": ")
        .is_some_and(|it| it.0.contains("Cargo.toml:"))
}

/// All but the warnings about code, and Cargo's summaries.
pub(super) fn errors(output: &str) -> String {
    let is_wanted = |(is_located, text): &(bool, String)| {
        let first = text.lines().next().unwrap_or_default();
        let is_warning = *is_located && first.contains(": warning");
        !is_warning
            && !first.starts_with("error: could not compile")
            && !first.contains(") generated ")
    };
    let text: String = messages(output)
        .into_iter()
        .filter(is_wanted)
        .map(|it| it.1)
        .collect();
    match HINTS.iter().find(|(sign, _)| text.contains(sign)) {
        Some((_, hint)) => format!("{text}help: {hint}\n"),
        None => text,
    }
}

/// Each message, and whether it has a place.
fn messages(output: &str) -> Vec<(bool, String)> {
    let mut messages: Vec<(bool, String)> = Vec::new();
    let mut lines = output.lines().filter(|it| !it.is_empty()).peekable();
    while let Some(line) = lines.next() {
        match messages.last_mut() {
            Some((_, text)) if !line.starts_with("warning") && !line.starts_with("error") => {
                text.extend([" ", line, "\n"]);
            }
            _ => {
                let place = lines.next_if(|it| it.trim_start().starts_with("--> "));
                let prefix = place.map(|it| format!("{}: ", &it.trim_start()[4..]));
                messages.push((
                    place.is_some(),
                    format!("{}{line}\n", prefix.unwrap_or_default()),
                ));
            }
        }
    }
    messages
}
