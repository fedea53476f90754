//! Finds shared-memory addresses that were cut from a generic pointer.
//!
//! `cvta.shared` makes a generic pointer, whose low 32 bits are not the address in the shared
//! space: `cvta.to.shared` gives that. Code that skips it assembles, and reads the wrong memory.
//!
//! The search follows registers through each function in the order of its text. It follows nothing
//! through memory or calls, so it misses some cases rather than blame correct code.

use std::collections::HashMap;

use cudakit_core::{message::error_messages, ptx};

use crate::support::demangle;

#[derive(Debug)]
pub(crate) struct NarrowedAddress {
    file: String,
    function: String,
    /// The line and the text of the two instructions.
    cut: (usize, String),
    used: (usize, String),
}

error_messages!(NarrowedAddress {
    Self { file, function, cut, used } => (
        "{file}: `{function}` cuts a generic pointer to 32 bits, and uses that as an address in shared \
         memory:\n  line {} of the PTX: {}\n  line {} of the PTX: {}\n\
         That assembles, and then reads the wrong memory. Convert the pointer first, with \
         `cvta.to.shared` or `__cvta_generic_to_shared`.\n\
         If the code is right, set `check-shared-addresses = false` for the area in cudakit.toml.",
        cut.0, cut.1, used.0, used.1
    ),
});

/// What a register holds.
#[derive(Debug, Clone, Copy, Default)]
struct Register {
    /// How many generic pointers it is the sum of. The distance between two has none.
    pointers: i8,
    /// Where the instruction that narrowed one starts.
    cut: Option<usize>,
}

/// Checks the `text` of `module`, which was made of `file`.
pub(crate) fn check(
    file: &str,
    module: &ptx::Module,
    text: &str,
) -> Result<(), Box<NarrowedAddress>> {
    for (function, span) in module.functions() {
        let body = &text[span.clone()];
        if !body.contains("cvta.shared") {
            continue;
        }
        let Some(found) = search(&instructions(body)) else {
            continue;
        };
        let [cut, used] = found.map(|at| {
            let (before, rest) = text.split_at(span.start + at);
            let words = rest.split(';').next().unwrap_or(rest).split_whitespace();
            (
                before.matches('\n').count() + 1,
                Vec::from_iter(words).join(" "),
            )
        });
        let (file, function) = (file.into(), demangle::readable(function));
        return Err(Box::new(NarrowedAddress {
            file,
            function,
            cut,
            used,
        }));
    }
    Ok(())
}

/// Each instruction's start and tokens, without labels and guards.
fn instructions(body: &str) -> Vec<(usize, Vec<&str>)> {
    let (mut all, mut tokens) = (Vec::new(), Vec::new());
    let (mut start, mut skip_to) = (0, 0);
    for span in ptx::tokens(body) {
        let token = &body[span.clone()];
        match (tokens.as_slice(), token) {
            _ if span.start < skip_to => {}
            // It ends with its line.
            ([], ".loc") => {
                skip_to = body[span.end..]
                    .find('\n')
                    .map_or(body.len(), |it| span.end + it)
            }
            ([], "{" | "}") | (["@"], "!") => {}
            (["@"], _) | ([_], ":") => tokens.clear(),
            (_, ";") => all.push((start, std::mem::take(&mut tokens))),
            ([], _) => {
                start = span.start;
                tokens.push(token);
            }
            _ => tokens.push(token),
        }
    }
    all
}

/// The starts of an instruction that cuts a pointer, and of one that uses the result.
fn search(instructions: &[(usize, Vec<&str>)]) -> Option<[usize; 2]> {
    let mut registers = HashMap::<&str, Register>::new();
    // The second round sees what a loop carries back, and blocks that stand before their source.
    for (start, tokens) in instructions.iter().chain(instructions) {
        let is_qualifier =
            |at: &usize| tokens[*at].starts_with(['.', ':']) || tokens[at - 1] == ":";
        let end = (1..tokens.len()).find(|at| !is_qualifier(at));
        let Some((opcode, operands)) = end.map(|end| tokens.split_at(end)) else {
            continue;
        };
        let value_of = |operand: &[&str]| registers.get(operand.first()?).copied();

        if opcode.contains(&".shared") {
            for address in operands.split(|&it| it == "[").skip(1) {
                if let Some(Register {
                    pointers: 1,
                    cut: Some(cut),
                }) = value_of(address)
                {
                    return Some([cut, *start]);
                }
            }
        }
        let (written, inputs) = match operands {
            ["[", ..] => continue,
            ["{", rest @ ..] => {
                rest.split_at(rest.iter().position(|&it| it == "}").map_or(0, |at| at + 1))
            }
            _ => operands.split_at(1),
        };
        let inputs = Vec::from_iter(inputs.split(|&it| it == ",").skip(1));
        let input = |at: usize| {
            inputs
                .get(at)
                .and_then(|it| value_of(it))
                .unwrap_or_default()
        };
        let narrowed = Register {
            cut: Some(*start),
            ..input(0)
        };
        let result = match opcode {
            ["cvta", ".shared", ..] => Register {
                pointers: 1,
                cut: None,
            },
            ["cvt", ".u32" | ".s32", ".u64" | ".s64"] => narrowed,
            ["mov", ".b64"] if operands[0] == "{" => narrowed,
            ["mov" | "cvt", ..] => input(0),
            ["add" | "or" | "xor", ..] => input(0).plus(input(1)),
            ["sub", ..] => input(0).plus(input(1).negated()),
            ["neg" | "not", ..] => input(0).negated(),
            ["mad", ..] => input(2),
            ["selp", ..] if input(0).pointers == 0 => input(1),
            ["selp", ..] => input(0),
            // Rounding down keeps the pointer, and taking its last bits does not.
            ["and", ..] if inputs.get(1).is_some_and(|it| keeps_high_bits(it)) => input(0),
            _ => Register::default(),
        };
        for register in written {
            registers.remove(register);
        }
        if let Some(register) = written.first().filter(|_| result.pointers != 0) {
            registers.insert(register, result);
        }
    }
    None
}

fn keeps_high_bits(mask: &[&str]) -> bool {
    let number = |text: &str| match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    match mask {
        ["-" | "~", _] => true,
        [text] => number(text).is_ok_and(|it| it >> 24 & 0xff == 0xff),
        _ => false,
    }
}

impl Register {
    fn plus(self, other: Self) -> Self {
        Self {
            pointers: self.pointers.saturating_add(other.pointers),
            cut: self.cut.or(other.cut),
        }
    }

    fn negated(self) -> Self {
        Self {
            pointers: self.pointers.saturating_neg(),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines that are blamed in a kernel whose `%p` is a generic pointer. `code` is on line 3.
    fn blamed(code: &str) -> Option<(usize, usize)> {
        let text = format!(
            ".version 8.0 .target sm_90 .entry k() {{\ncvta.shared.u64 %p, tile;\n{code}\n}}"
        );
        let error = check("k.ptx", &ptx::Module::parse(&text).unwrap(), &text).err()?;
        Some((error.cut.0, error.used.0))
    }

    #[test]
    fn a_cut_pointer_is_followed_to_its_use() {
        for (code, lines) in [
            ("cvt.u32.u64 %a, %p;\nld.shared.f32 %f, [%a+4];", (3, 4)),
            (
                "add.s64 %q, %i, %p;\ncvt.u32.u64 %a, %q;\n@!%c st.shared::cta.b32 [%a], 0;",
                (4, 5),
            ),
            (
                "mov.b64 {%a, _}, %p; and.b32 %b, %a, -16;\n{ cp.async.ca.shared.global [%b], [%g], 16; }",
                (3, 4),
            ),
            (
                "top: ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%x, %y}, [%a];\n.loc 1 2 3\ncvt.u32.u64 %a, %p; bra top;",
                (5, 3),
            ),
        ] {
            assert_eq!(blamed(code), Some(lines), "{code}");
        }
    }

    #[test]
    fn conversions_distances_and_last_bits_are_not_blamed() {
        for code in [
            "cvta.to.shared.u64 %p, %p; cvt.u32.u64 %a, %p;",
            "cvt.u32.u64 %a, %p; mov.u32 %a, tile;",
            "cvt.u32.u64 %l, %p; and.b32 %o, %l, 1023; add.s32 %a, %base, %o;",
            "add.s64 %q, %p, 8; sub.s64 %d, %q, %p; cvt.u32.u64 %a, %d;",
            "cvt.u32.u64 %l, %p; sub.s32 %t, %base, %l; add.s32 %a, %t, %l;",
            "// cvt.u32.u64 %a, %p;\n",
        ] {
            assert_eq!(
                blamed(&format!("{code} ld.shared.f32 %f, [%a];")),
                None,
                "{code}"
            );
        }
    }

    #[test]
    fn broken_instructions_are_left_to_ptxas() {
        assert_eq!(
            blamed("; mov; and.b32 %a; mov.b64 {%a; , }; ld.shared [; @"),
            None
        );
    }
}
