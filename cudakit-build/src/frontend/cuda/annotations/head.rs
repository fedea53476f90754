//! Reads the head of a declaration, and lists of template arguments, by their brackets alone.

use crate::frontend::cuda::identifiers::{is_word, last_word, words};

/// The way out where a `<` or a `>` may have been taken for a bracket.
pub(super) const PARENTHESES: &str =
    "put parentheses around each expression with a `<` or a `>` in it, as in `(N < 4)`";

/// Words before a parenthesis that are not the name of a function.
const NOT_NAMES: [&str; 7] = [
    "__attribute__",
    "__declspec",
    "alignas",
    "decltype",
    "__decltype",
    "requires",
    "sizeof",
];

/// Each character of `text` that no bracket encloses, with its position. An outermost bracket counts too.
///
/// A `<` or a `>` that is sure to be an operator is left out. A `<` after a name is taken for a bracket.
pub(super) fn outermost(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut round, mut angle) = (0_usize, 0_usize);
    text.char_indices().filter(move |&(at, it)| {
        let was_outside = round + angle == 0;
        match it {
            '(' | '[' | '{' => round += 1,
            ')' | ']' | '}' => round = round.saturating_sub(1),
            '<' | '>' if round > 0 || is_operator(text, at) => return false,
            '<' => angle += 1,
            '>' => angle = angle.saturating_sub(1),
            _ => {}
        }
        was_outside || round + angle == 0
    })
}

/// Whether the `<` or the `>` at `at` of `text` can be no bracket.
fn is_operator(text: &str, at: usize) -> bool {
    let (before, after) = (text[..at].trim_end(), &text[at..]);
    if after.starts_with('>') {
        return after.starts_with(">=") || text[..at].ends_with('-');
    }
    after[1..].starts_with(['<', '='])
        || before.ends_with(['<', ')', ']'])
        || last_word(before).starts_with(char::is_numeric)
}

/// Whether the angle brackets of `text` pair up.
pub(super) fn is_balanced(text: &str) -> bool {
    let count = |mark| outermost(text).filter(|it| it.1 == mark).count();
    count('<') == count('>')
}

/// The items of a list, between its outermost commas.
pub(super) fn items(list: &str) -> Vec<&str> {
    let ends = outermost(list).filter(|it| it.1 == ',').map(|it| it.0);
    let mut start = 0;
    let item = |end| list[std::mem::replace(&mut start, end + 1)..end].trim();
    ends.chain([list.len()]).map(item).collect()
}

/// The names in the `template <…>` that `head` starts with, and what follows that.
pub(super) fn template_head(head: &str) -> (Vec<String>, &str) {
    let list = head.strip_prefix("template").map(str::trim_start);
    let end = list
        .filter(|it| it.starts_with('<'))
        .and_then(|it| outermost(it).nth(1));
    let Some((list, (end, '>'))) = list.zip(end) else {
        return (Vec::new(), head);
    };
    let name = |param: &str| {
        let default = outermost(param).find(|it| it.1 == '=');
        let declared = param[..default.map_or(param.len(), |it| it.0)].trim_end();
        let before = declared.trim_end_matches(is_word);
        // A parameter without a name is one word, or ends in a type's.
        let has_name = !before.is_empty() && !before.ends_with("::");
        declared[before.len()..].repeat(has_name.into())
    };
    let params = items(&list[1..end]).into_iter().filter(|it| !it.is_empty());
    (params.map(name).collect(), &list[end + 1..])
}

/// The name before the parameters of a `declarator`, without template arguments, and whether `void` precedes it.
pub(super) fn function_name(declarator: &str) -> Option<(String, bool)> {
    let mut before = String::new();
    for (_, it) in outermost(declarator) {
        if it == '(' {
            let code = before.trim_end().trim_end_matches("<>").trim_end();
            let name = &code[code.trim_end_matches(|it| is_word(it) || it == ':').len()..];
            if !name.is_empty() && !NOT_NAMES.contains(&name) {
                return Some((name.into(), words(code).any(|it| it == "void")));
            }
        }
        before.push(it);
    }
    None
}

/// Whether a `{` after `head` opens a namespace, or a block such as `extern "C"`.
pub(super) fn opens_namespace(head: &str) -> bool {
    words(head).take(2).any(|it| it == "namespace")
        || (head.starts_with("extern") && head.trim_end().ends_with('"'))
}

/// Whether a `{` after `head` ends a declaration, as a function's body does and an initialiser does not.
pub(super) fn opens_function(head: &str) -> bool {
    let has = |mark| outermost(head).any(|it| it.1 == mark);
    head.is_empty() || (has('(') && !has('='))
}

/// Whether a `{` after `head` opens a requires-expression, as in `requires requires(T a) { a % a; }`.
pub(super) fn opens_requirements(head: &str) -> bool {
    let Some((before, after)) = head.rsplit_once("requires") else {
        return false;
    };
    let params = String::from_iter(outermost(after).map(|it| it.1));
    let before = before.trim_end();
    // After anything else the keyword starts a clause, and the brace a body.
    matches!(params.trim(), "" | "()")
        && (matches!(last_word(before), "requires" | "and" | "or") || before.ends_with(['&', '|']))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_operator_is_no_bracket() {
        for param in [
            "int N = 1 << 4",
            "bool N = M <= 4",
            "bool N = M >= 4",
            "bool N = sizeof(T) < 4",
            "bool N = 2 < M",
            "If<sizeof(T) <= 4, A<int>> N = 0",
        ] {
            let head = format!("template <class T, {param}, int L> void k()");
            let (names, rest) = super::template_head(&head);
            assert_eq!(
                (names.join(" "), rest),
                ("T N L".into(), " void k()"),
                "{param}"
            );
        }
        assert_eq!(
            super::items("1 << 4, A2<1, 2>, 3"),
            ["1 << 4", "A2<1, 2>", "3"]
        );
    }
}
