//! Cuts a compiler's output into single messages.

use crate::{config::is_ptx, support::demangle::readable_in};

/// Lines that repeat for every run and say nothing about the code.
fn is_filler(line: &str) -> bool {
    line.trim().is_empty()
        || line.starts_with("Remark: The warnings can be suppressed")
        || line.contains(" detected in the compilation of \"")
        || line.starts_with("compilation terminated")
        || line.ends_with("Ptx assembly aborted due to errors")
}

/// The messages in `output`, each with the lines that belong to it, and each starting with a file.
///
/// ptxas knows nothing of `source`, so its messages are given that name. Mangled names are made
/// readable, except in the lines that quote the source.
pub(crate) fn split(output: &str, source: &str) -> Vec<String> {
    let mut messages: Vec<String> = Vec::new();
    // GCC gives the chain of includes before the message, and we give it after.
    let (mut chain, mut next_chain) = (String::new(), String::new());
    let close = |messages: &mut Vec<String>, chain: &str| {
        messages
            .last_mut()
            .into_iter()
            .for_each(|message| message.push_str(chain));
    };
    for line in output.lines().filter(|line| !is_filler(line)) {
        let is_indented = line.starts_with([' ', '\t']);
        if line.starts_with("In file included from ") || (is_indented && !next_chain.is_empty()) {
            next_chain.extend(["\n", line]);
        } else if let Some(message) = messages.last_mut().filter(|_| is_indented) {
            message.extend(["\n", line]);
        } else {
            close(&mut messages, &chain);
            chain = std::mem::take(&mut next_chain);
            messages.push(match line.starts_with("ptxas") {
                true => format!("{source}: {}", readable_in(&without_ptx_line(line))),
                false => readable_in(line),
            });
        }
    }
    close(&mut messages, &chain);
    messages
}

/// Points the locations in ptxas's messages at the user's `source`, if that is a `.ptx` file.
pub(super) fn with_ptx_file(output: &str, source: &str) -> String {
    let locate = |line: &str| match at_ptx_line(line).filter(|_| is_ptx(source)) {
        Some((number, message)) => format!("{source}({number}): {message}"),
        None => line.into(),
    };
    output.split_inclusive('\n').map(locate).collect()
}

/// Whether it was ptxas that refused.
pub(super) fn blames_ptx(output: &str) -> bool {
    output.lines().any(|line| at_ptx_line(line).is_some()) || output.contains("ptxas error")
}

fn at_ptx_line(line: &str) -> Option<(&str, &str)> {
    line.strip_prefix("ptxas unit.ptx, line ")?.split_once("; ")
}

/// A line of generated PTX means nothing to the reader, and differs between tiers.
fn without_ptx_line(line: &str) -> String {
    at_ptx_line(line).map_or(line.into(), |(_, message)| format!("ptxas {message}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_message_starts_with_its_file() {
        let output = "In file included from b.h:1,
                 from a.cu:2:
c.h:3:2: warning: #warning old
    3 | #warning old
a.cu(5): error: expected a \";\"
  int x
       ^

1 error detected in the compilation of \"unit.cup\".
ptxas unit.ptx, line 9; error   : Unknown symbol
";
        assert_eq!(
            super::split(output, "a.cu"),
            [
                "c.h:3:2: warning: #warning old\n    3 | #warning old\n\
                 In file included from b.h:1,\n                 from a.cu:2:",
                "a.cu(5): error: expected a \";\"\n  int x\n       ^",
                "a.cu: ptxas error   : Unknown symbol",
            ]
        );
    }
}
