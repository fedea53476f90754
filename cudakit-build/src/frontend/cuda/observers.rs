//! Signs, in preprocessed code, that it observes more than its own text.
//!
//! They are looked for after preprocessing, so no macro can hide them. Something that only looks
//! like one costs time, and never a wrong result.

/// Built-ins through which the front end sees where code is. The preprocessor has already put
/// `__LINE__` and `__FILE__` into the text.
const POSITION_BUILTINS: [&str; 4] = ["LINE", "COLUMN", "FILE", "source_location"];

/// Ways to name `__nvvm_reflect`, which the compiler answers after preprocessing, and its question. Each
/// comes with a character of it that is rare in code.
const REFLECTION: [(&str, char); 4] = [
    ("nvvm_reflect", 'v'),
    ("nvvm.reflect", 'v'),
    ("\"__nvvm_", '"'),
    ("\"__CUDA_ARCH\"", '"'),
];

/// The strings of `__TIME__`, `__DATE__` and `__TIMESTAMP__`. `0` is a digit or the space that pads
/// one, and `a` is a letter.
const CLOCK_STRINGS: [&str; 3] = ["00:00:00", "aaa 00 0000", "aaa aaa 00 00:00:00 0000"];

pub(super) fn sees_positions(code: &str) -> bool {
    code.match_indices("__builtin_").any(|(at, prefix)| {
        POSITION_BUILTINS
            .iter()
            .any(|name| code[at + prefix.len()..].starts_with(name))
    })
}

pub(super) fn sees_architecture(code: &str) -> bool {
    REFLECTION.iter().any(|&(name, rare)| {
        // The search for one character is compiled into the standard library. `contains` is compiled
        // here, and unoptimised it would take longer than all else in a scan.
        let before = name.find(rare).unwrap_or_default();
        let starts = code
            .match_indices(rare)
            .filter_map(|it| it.0.checked_sub(before));
        starts
            .map(|at| &code.as_bytes()[at..])
            .any(|rest| rest[0] == name.as_bytes()[0] && rest.starts_with(name.as_bytes()))
    })
}

pub(super) fn sees_clock(code: &str) -> bool {
    let fits = |(byte, wanted): (u8, u8)| match wanted {
        b'0' => byte.is_ascii_digit() || byte == b' ',
        b'a' => byte.is_ascii_alphabetic(),
        _ => byte == wanted,
    };
    // A string that `#` made of one has a backslash before its closing quote.
    let mut strings = code.split('"').map(|it| it.trim_end_matches('\\'));
    strings.any(|text| {
        CLOCK_STRINGS
            .iter()
            .any(|form| form.len() == text.len() && text.bytes().zip(form.bytes()).all(fits))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_strings_of_the_clock_are_told_from_others() {
        for string in ["09:41:00", "Jan  2 2006", "Mon Jan  2 15:04:05 2006"] {
            assert!(sees_clock(&format!("f(\"{string}\");")), "{string}");
            assert!(sees_clock(&format!("f(\"\\\"{string}\\\"\");")), "{string}");
        }
        assert!(!sees_clock("asm(\"mov.u32 %0, 1;\" : \"=r\"(a));"));
    }
}
