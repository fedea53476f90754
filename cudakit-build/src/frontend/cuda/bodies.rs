//! Empties the kernels of a preprocessed source, which keeps its types and drops most of its cost.
//!
//! This does not parse C++. Where it takes something else for a body, nvcc refuses the result, and
//! the caller goes back to the whole source.

use std::ops::Range;

/// What `__global__` becomes under GCC or Clang, and under MSVC.
pub(super) const MARKERS: [&str; 2] = ["__attribute__((global))", "__declspec(__global__)"];

/// `source` with `{}` for the body of each kernel.
pub(super) fn emptied(source: &str) -> String {
    emptied_except(source, &|_| false)
}

/// The same, but a body stays if `keep` is true of its bytes. All that stays keeps its line and its column.
pub(super) fn emptied_except(source: &str, keep: &dyn Fn(Range<usize>) -> bool) -> String {
    // These hold beyond the body that they are in.
    let lasts = |it: &&str| {
        ["# ", "#line", "#pragma pack"]
            .iter()
            .any(|start| it.starts_with(start))
    };
    rewritten(source, &|range, text| {
        let body = &source[range.clone()];
        if keep(range) {
            return text.push_str(body);
        }
        let (before, last) = body.split_at(body.rfind('\n').map_or(0, |at| at + 1));
        for line in before.lines() {
            text.extend([Some(line).filter(lasts).unwrap_or_default(), "\n"]);
        }
        text.push_str(&" ".repeat(last.len()));
    })
}

/// `source` with kernels that return at once. The front end still checks each body and instantiates
/// what it uses, and the optimiser then has next to nothing to do.
pub(super) fn unreachable(source: &str) -> String {
    rewritten(source, &|range, text| {
        text.extend(["return;", &source[range]])
    })
}

/// `source` with whatever `write` adds to the text in place of each kernel's body.
fn rewritten(source: &str, write: &dyn Fn(Range<usize>, &mut String)) -> String {
    let marker = MARKERS.into_iter().find(|it| source.contains(it));
    let (mut text, mut rest) = (String::with_capacity(source.len()), source);
    while let Some((before, after)) = marker.and_then(|it| rest.split_once(it)) {
        text.extend([before, marker.unwrap_or_default()]);
        rest = after;
        if let Some((start, end)) = body(after) {
            let offset = source.len() - after.len();
            text += &after[..start];
            write(offset + start..offset + end, &mut text);
            rest = &after[end..];
        }
    }
    text + rest
}

/// The range between the braces of the function that `text` goes on to define, if it does.
fn body(text: &str) -> Option<(usize, usize)> {
    let bytes = text.as_bytes();
    let (mut at, mut depth, mut start) = (0, 0_usize, None);
    loop {
        match bytes.get(at..)? {
            // A raw string may hold anything, so its kernel is left as it is.
            [] | [b'R', b'"', ..] => return None,
            [b';', ..] if depth == 0 => return None,
            [b'"', ..] => at += string_length(&bytes[at..])? - 1,
            [b'\'', b'\\', _, b'\'', ..] => at += 3,
            [b'\'', _, b'\'', ..] => at += 2,
            [open @ (b'(' | b'{'), ..] => {
                if depth == 0 && *open == b'{' {
                    start = Some(at + 1);
                }
                depth += 1;
            }
            [b')' | b'}', ..] => {
                depth = depth.checked_sub(1)?;
                if let (0, Some(start)) = (depth, start) {
                    return Some((start, at));
                }
            }
            _ => {}
        }
        at += 1;
    }
}

/// The length of the string literal that `bytes` starts with.
fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += match bytes.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => 2,
            _ => 1,
        };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_bodies_of_kernels_go() {
        let emptied = |source: &str| {
            let text = super::emptied(&source.replace("GLOBAL", super::MARKERS[0]));
            text.replace(super::MARKERS[0], "GLOBAL")
        };
        assert_eq!(
            emptied(
                r#"GLOBAL void a(P p = P{1}) { if (x) { f("}\"", '}', '\'', 1'000); } } int b() { c; }"#
            ),
            format!("GLOBAL void a(P p = P{{1}}) {{{:40}}} int b() {{ c; }}", "")
        );
        assert_eq!(
            emptied("GLOBAL void a() {\n#pragma unroll\nx;\n#pragma pack(1)\n# 3 \"a.h\"\n}"),
            "GLOBAL void a() {\n\n\n#pragma pack(1)\n# 3 \"a.h\"\n}"
        );
        for kept in [
            "GLOBAL void a(); struct S { int x; };",
            "GLOBAL void a() { R\"(})\"; }",
        ] {
            assert_eq!(emptied(kept), kept);
        }
    }
}
