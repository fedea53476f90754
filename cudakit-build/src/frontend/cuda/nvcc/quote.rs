//! Gets text through nvcc unchanged.
//!
//! nvcc first reads an option's value as a list, in which `,` separates, `"` groups and `\`
//! escapes. It then writes each item into a shell command: a define in double quotes,
//! and what `-Xcompiler` passes on in none. On Windows that is a response file of MSVC's, in which a
//! backslash is special only before a quote.

/// `-DNAME=VALUE`.
pub(super) fn define(name: &str, value: &str) -> String {
    // nvcc itself escapes `"` for the shell, and nothing else.
    let text = format!("{name}={value}");
    let escaped = match cfg!(windows) {
        true => Vec::from_iter(text.split('"').map(doubling_last_backslashes)).join("\""),
        false => escape(&text, "\\$`"),
    };
    format!("-D{}", list_item(&escaped))
}

/// The arguments that give the host compiler exactly this one. On Windows it must have no quote.
pub(super) fn passed_on(argument: &str) -> [String; 2] {
    if cfg!(windows) {
        return [
            "-Xcompiler".into(),
            format!("\"{}\"", doubling_last_backslashes(argument)),
        ];
    }
    [
        "-Xcompiler".into(),
        list_item(&format!("'{}'", argument.replace('\'', r"'\''"))),
    ]
}

/// A form of an area's name that needs no quoting, and can be part of a C symbol.
pub(super) fn symbol(name: &str) -> String {
    name.replace(|it: char| !it.is_ascii_alphanumeric(), "_")
}

fn doubling_last_backslashes(text: &str) -> String {
    text.to_owned() + &text[text.trim_end_matches('\\').len()..]
}

fn list_item(text: &str) -> String {
    escape(text, "\\,\"")
}

fn escape(text: &str, special: &str) -> String {
    let mut escaped = String::new();
    for next in text.chars() {
        escaped.extend(special.contains(next).then_some('\\'));
        escaped.push(next);
    }
    escaped
}
