//! Cuts one kernel out of a module's PTX.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use cudakit_core::ptx::{self, Module};

use crate::error::{Error, ErrorKind, Result};

/// The definition of the kernel `entry`, then those of the functions that it reaches, then the `.file`
/// directives that line information refers to.
pub(crate) fn kernel(text: &str, entry: &str) -> Result<String> {
    let module = Module::parse(text).map_err(|it| Error::new(ErrorKind::Compile, it))?;
    let definitions = definitions(text, &module);
    let (mut pending, mut seen, mut parts) = (vec![entry], BTreeSet::from([entry]), Vec::new());
    while let Some(name) = pending.pop() {
        let Some(definition) = definitions.get(name).map(|it| &text[it.clone()]) else {
            continue;
        };
        parts.push(format!("{definition}\n"));
        let words = ptx::tokens(definition).map(|span| &definition[span]);
        pending.extend(words.filter(|it| definitions.contains_key(it) && seen.insert(it)));
    }
    let files = text
        .lines()
        .filter(|it| it.trim_start().starts_with(".file"));
    let files = String::from_iter(files.flat_map(|line| [line.trim_start(), "\n"]));
    parts.extend(Some(files).filter(|it| !it.is_empty()));
    Ok(parts.join("\n"))
}

/// Where each kernel and function is in `text`, from its linkage to its closing brace.
fn definitions<'a>(text: &str, module: &'a Module) -> BTreeMap<&'a str, Range<usize>> {
    let (mut definitions, mut previous_end) = (BTreeMap::new(), 0);
    for (name, body) in module.functions() {
        // The last `.entry` or `.func` before the body is this one's. Others are declarations.
        let before = &text[previous_end..body.start];
        let (mut start, mut linkage) = (0, None);
        for span in ptx::tokens(before) {
            let token = &before[span.clone()];
            if matches!(token, ".entry" | ".func") {
                start = linkage.unwrap_or(span.start);
            }
            linkage = matches!(token, ".visible" | ".weak").then_some(span.start);
        }
        let end = body.end + "}".len();
        definitions.insert(name.as_str(), previous_end + start..end);
        previous_end = end;
    }
    definitions
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_kernel_comes_with_the_functions_that_it_reaches_and_no_others() {
        let text = ".version 8.0\n.target sm_80\n\
            .extern .func outside();\n\
            .func inner() { call inner; }\n\
            .weak .func (.param .b32 r) outer() { call inner; call outside; }\n\
            .func unused() { ret; } // not an .entry\n\
            .visible .entry other() { call unused; } .visible .entry k(.param .u64 p)\n\
            .maxntid 32\n{ { call outer; } /* unused */ }\n\
            \t.file 1 \"a.cu\"\n";
        assert_eq!(
            super::kernel(text, "k").unwrap(),
            ".visible .entry k(.param .u64 p)\n.maxntid 32\n{ { call outer; } /* unused */ }\n\n\
             .weak .func (.param .b32 r) outer() { call inner; call outside; }\n\n\
             .func inner() { call inner; }\n\n\
             .file 1 \"a.cu\"\n"
        );
    }
}
