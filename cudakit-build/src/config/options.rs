//! Defines and flags, checked so that they reach the compiler as text.

use std::collections::BTreeMap;

use super::{Problem, flag_words::flag_words};
use crate::support::env::Env;

#[derive(Debug, Clone, Default, PartialEq, Hash)]
pub(crate) struct Options {
    pub defines: BTreeMap<String, String>,
    pub flags: Vec<String>,
}

const UNSEEN_FILE: &str = "it has a compiler read a file of further options or headers, where a change \
                           would go unseen; list the flags themselves in `flags`";

/// Options of nvcc, of ptxas and of the host compiler that lead to files which none of them reports.
/// GCC takes any start of `--specs`.
const READ_UNSEEN: &str = "optf options-file specs spec spe sp config fpch-preprocess include-pch \
                           ivfsoverlay vfsoverlay remap";

/// Flags that would undo what the build promises, and what to do instead.
const REFUSED: [(&str, &str); 4] = [
    (
        "arch gpu-architecture code gpu-code gencode generate-code",
        "set `archs` instead",
    ),
    (
        "ccbin compiler-bindir",
        "set `host-compiler` under `[toolkit]`, or NVCC_CCBIN, instead",
    ),
    (
        "rdc relocatable-device-code dc device-c dlink device-link dlto dlink-time-opt lto",
        "each area is one whole module, and is never linked; `#include` the other source",
    ),
    (
        "o output-file odir output-directory c compile E preprocess ptx cubin fatbin cuda lib \
         shared x keep keep-dir save-temps M MM MD MMD MF dryrun",
        "cudakit chooses the steps and the output files",
    ),
];

/// Variables whose flags go straight to one of the programs behind nvcc.
const PASSED_ON: [&str; 8] = [
    "PTXAS_FLAGS",
    "OCG_FLAGS",
    "CUDAFE_FLAGS",
    "NVVM_FLAGS",
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "CL",
    "_CL_",
];

impl Options {
    pub fn define(&mut self, name: &str, value: &str) -> Result<(), Problem> {
        let name = name.trim();
        let is_parameter = |it: char| it.is_ascii_alphanumeric() || "_,. ".contains(it);
        let valid = match name.strip_suffix(')').and_then(|it| it.split_once('(')) {
            Some((name, parameters)) => is_identifier(name) && parameters.chars().all(is_parameter),
            None => is_identifier(name),
        };
        if !valid {
            return Err(Problem::DefineName(name.into()));
        }
        if value.contains(char::is_control) {
            return Err(Problem::DefineValue(name.into()));
        }
        self.defines.insert(name.into(), value.into());
        Ok(())
    }

    /// Adds one argument, or several that were typed as one, such as `-Xptxas -O2`.
    pub fn flag(&mut self, text: &str) -> Result<(), Problem> {
        for flag in arguments(text.trim()) {
            if let Some(reason) = self.objection_to(flag) {
                return Err(Problem::Flag {
                    flag: flag.into(),
                    reason,
                });
            }
            self.flags.push(flag.into());
        }
        Ok(())
    }

    fn objection_to(&self, flag: &str) -> Option<&'static str> {
        // nvcc builds shell commands from its arguments. It puts a define in double quotes, and
        // much else in none.
        let special = if flag.starts_with("-D") {
            "$`"
        } else {
            "$`;|&<>"
        };
        if flag.contains(|it: char| it.is_control() || special.contains(it)) {
            return Some("nvcc would hand it to a shell; `defines` and `include` take any text");
        }
        if reads_unseen_file(flag) {
            return Some(UNSEEN_FILE);
        }
        let is_passed_on = self.flags.last().is_some_and(|last| {
            !last.contains('=') && (last.starts_with("-X") || last.ends_with("-options"))
        });
        if is_passed_on || flag.ends_with("=false") {
            return None;
        }
        let name = flag
            .strip_prefix('-')?
            .trim_start_matches('-')
            .split(['=', ' '])
            .next()?;
        let refused = REFUSED
            .iter()
            .find(|(names, _)| names.split_whitespace().any(|it| it == name));
        refused.map(|(_, reason)| *reason)
    }

    /// Holds the flags in nvcc's variables to the same rules.
    pub fn check_variables(env: &Env) -> crate::error::Result<()> {
        for name in ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"] {
            Self::check_variable(&env.var(name).unwrap_or_default()).map_err(|it| it.at(name))?;
        }
        for name in PASSED_ON {
            if let Some(flag) = env.var(name).filter(|it| reads_unseen_file(it)) {
                let reason = UNSEEN_FILE;
                return Err(Problem::Flag { flag, reason }.at(name).into());
            }
        }
        Ok(())
    }

    /// A variable may name the host compiler, as conda's do.
    fn check_variable(flags: &str) -> Result<(), Problem> {
        let mut options = Self::default();
        let names_compiler =
            |flag: &&str| flag.starts_with("-ccbin") || flag.starts_with("--compiler-bindir");
        flags
            .split_whitespace()
            .filter(|it| !names_compiler(it))
            .try_for_each(|flag| options.flag(flag))
    }

    pub fn overlay(&mut self, over: &Self) {
        self.defines.extend(over.defines.clone());
        self.flags.extend_from_slice(&over.flags);
    }
}

/// Whether `flag` names such a file, for nvcc or for any program that nvcc passes it on to.
fn reads_unseen_file(flag: &str) -> bool {
    let mut words = flag_words(flag);
    // What looks like an option in the value of a define is text.
    if flag.starts_with("-D") && !flag.contains(" -") {
        words.retain(|word| word.starts_with('@'));
    }
    words.iter().any(|word| match word.strip_prefix('-') {
        Some(name) => {
            let name = name.trim_start_matches('-');
            READ_UNSEEN.split_whitespace().any(|it| it == name)
        }
        None => word.starts_with('@'),
    })
}

/// Splits before each option, and between an option and its value. A value keeps its spaces.
fn arguments(text: &str) -> Vec<&str> {
    let starts_option =
        |at: &usize| text[at + 2..].starts_with(|it: char| it == '-' || it.is_ascii_alphabetic());
    let has_value =
        |option: &str| option.contains('=') || (option.len() > 2 && option.starts_with("-I"));
    let (mut arguments, mut start) = (Vec::new(), 0);
    for end in text
        .match_indices(" -")
        .map(|it| it.0)
        .filter(starts_option)
        .chain([text.len()])
    {
        let piece = text[std::mem::replace(&mut start, end)..end].trim();
        match piece.split_once(' ') {
            Some((option, value)) if option.starts_with('-') && !has_value(option) => {
                arguments.extend([option, value.trim_start()])
            }
            _ => arguments.extend(Some(piece).filter(|it| !it.is_empty())),
        }
    }
    arguments
}

pub(super) fn is_identifier(text: &str) -> bool {
    text.starts_with(|it: char| !it.is_ascii_digit())
        && text
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(typed: &[&str]) -> Result<Vec<String>, Problem> {
        let mut options = Options::default();
        typed.iter().try_for_each(|flag| options.flag(flag))?;
        Ok(options.flags)
    }

    #[test]
    fn flags_typed_as_one_are_split_and_a_path_is_not() {
        let found = flags(&["-DV=a - b  -maxrregcount 32 -include my file.h"]).unwrap();
        assert_eq!(
            found,
            ["-DV=a - b", "-maxrregcount", "32", "-include", "my file.h"]
        );
        let found = flags(&["-Xptxas -O2", "-Imy headers", " "]).unwrap();
        assert_eq!(found, ["-Xptxas", "-O2", "-Imy headers"]);
    }

    #[test]
    fn flags_that_the_build_owns_are_refused() {
        for flag in [
            "-arch=sm_80",
            "--generate-code",
            "-rdc=true",
            "-o",
            "-ccbin g++",
            "-Xcompiler @f",
        ] {
            assert!(flags(&[flag]).is_err(), "{flag}");
        }
        assert!(Options::check_variable("-O3 --options-file f").is_err());
        assert!(Options::check_variable(" -ccbin /env/bin/c++ -Xfatbin -compress-all").is_ok());
        assert!(flags(&["-rdc=false", "-O3", "-Xptxas", "-c"]).is_ok());
    }

    #[test]
    fn a_file_of_options_is_refused_at_any_depth() {
        for flag in [
            "-optf f",
            "-Xptxas=--options-file=f",
            "-Xptxas -optf,f",
            "--ptxas-options=-O2,-optf=f",
            "-Xcompiler=-Wp\\,@f",
            "-Xcompiler='-O2 @f'",
            "-Xcompiler \"-specs=f\"",
            "-Xcompiler=--specs,f",
            "-Xcicc=@f",
        ] {
            assert!(flags(&[flag]).is_err(), "{flag}");
        }
        assert!(flags(&["-Xlinker -Bsymbolic", "-DMAIL=a@b", "-DSIGN=-B", "-Iconfig"]).is_ok());
    }

    #[test]
    fn nothing_that_a_shell_would_run_gets_through() {
        for flag in ["-DX=$(id)", "-DX=`id`", "-Xcompiler=;id", "-O3\n-o x"] {
            assert!(flags(&[flag]).is_err(), "{flag}");
        }
        assert!(flags(&["-DSHIFT=1<<4"]).is_ok());
    }

    #[test]
    fn a_define_is_a_name_with_one_line_of_text() {
        let mut options = Options::default();
        assert!(options.define("MAX(a, b)", "$`\"").is_ok());
        for (name, value) in [("", "1"), ("1X", "1"), ("A B", "1"), ("X", "1\n2")] {
            assert!(options.define(name, value).is_err(), "{name}");
        }
    }
}
