//! `#pragma cudakit instances`: names the instances of a template.

use super::{head, sites::Definition};
use crate::{frontend::cuda::identifiers::split_word, support::words};

/// The most instances that one pragma gives.
const MAX_INSTANCES: usize = 4096;

/// Each template parameter in the pragma's `text`, with its list: `T(float, double) COLUMNS(64)`.
pub(super) fn lists(text: &str) -> Result<Vec<(&str, &str)>, String> {
    let (mut lists, mut rest) = (Vec::new(), text.trim_start());
    while lists.is_empty() || !rest.is_empty() {
        let (name, list) = split_word(rest);
        let list = list.trim_start();
        let end = head::outermost(list)
            .nth(1)
            .filter(|_| !name.is_empty() && list.starts_with('('));
        let Some((end, ')')) = end else {
            return Err("`instances` takes each parameter with its arguments, as in `T(float, double) N(64, 128)`".into());
        };
        lists.push((name, list[1..end].trim()));
        rest = list[end + 1..].trim_start_matches([' ', '\t', ',']);
    }
    Ok(lists)
}

/// The name of each instance of `template` that `lists` combine to, such as `row_sums<float, 64>`.
pub(super) fn names(template: &Definition, lists: &[(&str, &str)]) -> Result<Vec<String>, String> {
    let (name, params) = (&template.name, &template.template_params);
    for (at, (param, _)) in lists.iter().enumerate() {
        if !params.iter().any(|it| it == param) {
            return Err(match params.is_empty() {
                true => format!("`{name}` is not a template, so it has no instances"),
                false => format!(
                    "`{param}` is unknown: the parameters of the template `{name}` are {}",
                    words::list(params)
                ),
            });
        }
        if lists[..at].iter().any(|it| it.0 == *param) {
            return Err(format!(
                "`{param}` has two lists; join them, or give the second a pragma of its own"
            ));
        }
    }
    // The compiler gives the parameters after these their defaults.
    let mut instances = vec![Vec::new()];
    for param in &params[..lists.len()] {
        let Some((_, list)) = lists.iter().find(|it| it.0 == param) else {
            return Err(format!(
                "the parameter `{param}` has no arguments; add `{param}(…)`"
            ));
        };
        let arguments = head::items(list);
        if arguments.contains(&"") {
            return Err(format!("an argument for `{param}` is missing"));
        }
        if let Some(argument) = arguments.iter().find(|it| !head::is_balanced(it)) {
            return Err(format!(
                "the angle brackets in `{argument}` do not pair up; {}",
                head::PARENTHESES
            ));
        }
        if instances.len() * arguments.len() > MAX_INSTANCES {
            return Err(format!(
                "it is over the limit of {MAX_INSTANCES} instances; list only those that are launched"
            ));
        }
        let extended = |start: &Vec<_>| {
            Vec::from_iter(arguments.iter().map(|&it| [&start[..], &[it]].concat()))
        };
        instances = instances.iter().flat_map(extended).collect();
    }
    Ok(Vec::from_iter(
        instances
            .iter()
            .map(|it| format!("{name}<{} >", it.join(", "))),
    ))
}
