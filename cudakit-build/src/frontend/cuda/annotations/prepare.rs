//! The pragmas' part in a scan: they are checked, their macros expanded, and instances written.

use std::ops::Range;

use cudakit_core::contract::{self, Contract};

use super::{
    Mistake, exports, head, instances, macros,
    sites::{self, Definition, Site, Sites, Subject},
    unused,
};
use crate::{
    error::Result,
    frontend::{Pass, Unit, contracts},
    project::HostPart,
};

/// A range of bytes in a text, and their replacement.
pub(super) type Edit = (Range<usize>, String);

/// The preprocessor's output for `unit`, with all that its pragmas add.
pub(in crate::frontend::cuda) fn prepare(unit: &Unit, mut raw: Vec<u8>) -> Result<Vec<u8>> {
    let given = &unit.area.annotations;
    if given.is_empty() && str::from_utf8(&raw).is_ok_and(|it| sites::pragmas(it).next().is_none())
    {
        return Ok(raw);
    }
    let text = super::as_text(&raw);
    raw.resize(text.len(), b'\n');
    let found = sites::find(&text, &|_| false);
    let located = |it: Mistake| it.into_error(unit);
    let mut texts = check(&found).map_err(located)?;

    // Contracts and exports concern the device's side alone.
    let is_host = unit.pass == Pass::Host;
    for (site, texts) in found.sites.iter().zip(&mut texts) {
        if let Subject::Definition(definition) = &site.subject {
            let names = given.contracts.iter().flat_map(|it| it.contract.names());
            texts.extend(
                names
                    .filter(|it| may_expand(it, definition))
                    .map(String::from),
            );
        }
    }
    texts.push(given.exports.iter().map(|it| it.0.clone()).collect());
    let expansions = macros::expand(unit, &texts)?;

    for (at, expansions) in expansions.iter().enumerate() {
        macros::check_restored(expansions).map_err(|it| match found.sites.get(at) {
            Some(site) => located(Mistake(
                site.pragmas.first().map_or(site.line, |it| it.line),
                it,
            )),
            None => contracts::error(&given.exports[0].1, it),
        })?;
    }

    let mut edits = instantiate(&found, &expansions).map_err(located)?;
    if unit.area.host != HostPart::Whole {
        let results = expansions.iter().flatten().map(|it| &it.1);
        let named = texts.iter().flatten().chain(results);
        edits.extend(unused::allow(&text, &found, named.map(String::as_str)));
    }
    for (site, expansions) in found.sites.iter().zip(&expansions) {
        if is_host {
            // With `-Wall`, the host compiler would warn of each.
            edits.extend(
                site.pragmas
                    .iter()
                    .map(|it| (it.range.clone(), String::new())),
            );
            if let Subject::Export(_, range) = &site.subject {
                edits.push((range.clone(), String::new()));
            }
        } else if !expansions.is_empty() {
            edits.push((
                site.start..site.start,
                macros::pragmas(expansions) + &site.line.marker(),
            ));
        }
    }
    if !is_host && !given.exports.is_empty() {
        let expansions = macros::pragmas(expansions.last().map_or(&[], Vec::as_slice));
        let lines = format!(
            "# 1 \"{}\"{expansions}\n#pragma cudakit export\n",
            super::CONFIGURED
        );
        edits.push((text.len()..text.len(), lines));
    }
    Ok(apply(&raw, edits))
}

/// `text` with `edits`, which do not overlap.
pub(super) fn apply(text: &[u8], mut edits: Vec<Edit>) -> Vec<u8> {
    edits.sort_by_key(|it| it.0.start);
    let (mut edited, mut copied) = (Vec::new(), 0);
    for (range, replacement) in edits {
        edited.extend_from_slice(&text[copied..range.start]);
        edited.extend_from_slice(replacement.as_bytes());
        copied = range.end;
    }
    edited.extend_from_slice(&text[copied..]);
    edited
}

/// Whether a `name` in the contract of `definition` may hold a macro. Of `shape.rows`, only `shape` may be one.
fn may_expand(name: &str, definition: &Definition) -> bool {
    macros::may_expand(contract::root(name), &definition.head)
}

/// Checks the place and the syntax of every pragma. Returns each site's texts that may hold a macro.
pub(super) fn check<'a>(found: &Sites<'a>) -> Result<Vec<Vec<String>>, Mistake<'a>> {
    let unknown = |keyword| {
        format!(
            "there is no `#pragma cudakit {keyword}`; there are `contract`, `instances` and `export`"
        )
    };
    if let Some(pragma) = found.unread.first() {
        let reason = format!(
            "the head of the kernel after this pragma cannot be read; {}",
            head::PARENTHESES
        );
        return Err(Mistake(pragma.line, reason));
    }
    if let Some(stray) = found.strays.first() {
        return Err(Mistake(
            stray.line,
            match stray.keyword {
                "export" => "`export` must stand outside any function".into(),
                keyword @ ("contract" | "instances") => format!(
                    "`{keyword}` must stand right before the definition of a `__global__` function, with its body"
                ),
                keyword => unknown(keyword),
            },
        ));
    }
    let of_site = |site: &Site<'a>| {
        let mut texts = Vec::new();
        if let Subject::Export(names, _) = site.subject {
            texts.extend(
                exports::names(names)
                    .map_err(|it| Mistake(site.line, it))?
                    .into_iter()
                    .map(String::from),
            );
        }
        for pragma in &site.pragmas {
            let mistake = |reason| Mistake(pragma.line, reason);
            match (pragma.keyword, &site.subject) {
                ("contract", Subject::Definition(definition)) => {
                    let contract = Contract::parse(pragma.text).map_err(|it| {
                        mistake(format!("in the contract of `{}`, {it}", definition.name))
                    })?;
                    texts.extend(
                        contract
                            .names()
                            .filter(|it| may_expand(it, definition))
                            .map(String::from),
                    );
                }
                ("instances", Subject::Definition(_)) => {
                    let lists = instances::lists(pragma.text).map_err(mistake)?.into_iter();
                    texts.extend(
                        lists
                            .filter(|it| macros::may_expand(it.1, ""))
                            .map(|it| it.1.into()),
                    );
                }
                (keyword, _) => return Err(mistake(unknown(keyword))),
            }
        }
        Ok(texts)
    };
    found.sites.iter().map(of_site).collect()
}

/// The edits that instantiate templates: after each definition, a host function that takes the address of
/// each instance. Unlike an explicit instantiation, that may name one twice. Line markers make the compiler
/// report errors at the pragma.
pub(super) fn instantiate<'a>(
    found: &Sites<'a>,
    expansions: &[Vec<(String, String)>],
) -> Result<Vec<Edit>, Mistake<'a>> {
    let mut edits = Vec::new();
    for (site, expansions) in found.sites.iter().zip(expansions) {
        let Subject::Definition(definition) = &site.subject else {
            continue;
        };
        let mut lines = String::new();
        for pragma in site.pragmas.iter().filter(|it| it.keyword == "instances") {
            let mistake = |reason| Mistake(pragma.line, reason);
            let mut lists = instances::lists(pragma.text).map_err(mistake)?;
            for (_, list) in &mut lists {
                *list = expansions
                    .iter()
                    .find(|it| it.0 == *list)
                    .map_or(list, |it| &it.1);
            }
            for name in instances::names(definition, &lists).map_err(mistake)? {
                lines += &format!("{}(void)&{name};", pragma.line.marker());
            }
        }
        if !lines.is_empty() {
            let (after, number) = (definition.body.end + "}".len(), edits.len());
            let function = format!(
                " [[maybe_unused]] static inline void __cudakit_instances_{number}() {{{lines}}}"
            );
            edits.push((after..after, function + &definition.end.marker()));
        }
    }
    Ok(edits)
}
