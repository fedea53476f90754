//! What `nvcc --dryrun` says that it would do.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::support::{env::program, process};

/// The variables that nvcc would set and the commands that it would run.
#[derive(Debug, Default)]
pub(crate) struct DryRun {
    pub variables: Vec<(String, String)>,
    /// Each command's words.
    commands: Vec<Vec<String>>,
}

impl DryRun {
    /// The command that lists what `nvcc` would do.
    pub fn command_for(nvcc: &Command) -> Command {
        let mut dry_run = Command::new(nvcc.get_program());
        dry_run.arg("--dryrun").args(nvcc.get_args());
        dry_run.envs(
            nvcc.get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        if let Some(folder) = nvcc.get_current_dir() {
            dry_run.current_dir(folder);
        }
        dry_run.stdin(Stdio::null());
        dry_run
    }

    /// What `nvcc` would do, which is nothing if it refuses.
    pub fn of(nvcc: &Command) -> Self {
        let said = Self::command_for(nvcc)
            .output()
            .map(|it| [it.stdout, it.stderr].concat());
        Self::parse(&process::text(&said.unwrap_or_default()))
    }

    pub fn parse(text: &str) -> Self {
        let mut dry_run = Self::default();
        for line in text.lines().filter_map(|line| line.strip_prefix("#$ ")) {
            match line
                .split_once('=')
                .filter(|(name, _)| name.chars().all(is_name_char))
            {
                Some((name, value)) => dry_run.variables.push((name.into(), value.trim().into())),
                None => dry_run.commands.push(dry_run.words(line)),
            }
        }
        dry_run.commands.retain(|words| !words.is_empty());
        dry_run
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        let last = self.variables.iter().rfind(|(known, _)| known == name);
        last.map(|(_, value)| value.as_str())
    }

    /// The file of the program `name`, found as nvcc would find it.
    pub fn locate(&self, name: &str) -> Option<PathBuf> {
        let folders = |variable| std::env::split_paths(self.variable(variable).unwrap_or_default());
        let folders = folders("CICC_PATH")
            .chain(folders("PATH"))
            .filter(|it| it.is_absolute());
        folders
            .map(|folder| program(&folder, name))
            .find(|path| path.is_file())
    }

    /// The folder of the nvcc that answered, behind any wrappers.
    pub fn bin(&self) -> Option<&str> {
        self.variable("_HERE_")
    }

    /// The compiler that would preprocess.
    pub fn host_compiler(&self) -> Option<PathBuf> {
        let mut commands = self.commands.iter();
        self.locate(&commands.find(|words| words.iter().any(|it| it == "-E"))?[0])
    }

    /// The arguments of all the commands, less the names of temporary files and the toolkit's folder.
    pub fn portable_arguments(&self, scratch: &Path) -> Vec<String> {
        let (scratch, bin) = (scratch.to_string_lossy(), self.bin().unwrap_or_default());
        let arguments = self.commands.iter().flat_map(|words| &words[1..]);
        arguments
            .filter(|it| !it.contains("tmpxft_") && !it.contains(&*scratch))
            .map(|it| it.replace(bin, ""))
            .collect()
    }

    /// The arguments that the program `name` would get.
    pub fn arguments(&self, name: &str) -> Option<&[String]> {
        let runs = |words: &&Vec<String>| {
            Path::new(&words[0])
                .file_stem()
                .is_some_and(|it| it == name)
        };
        self.commands.iter().find(runs).map(|words| &words[1..])
    }

    /// Each command's words, in order.
    pub fn steps(&self) -> &[Vec<String>] {
        &self.commands
    }

    /// The command for `words`, with the variables that nvcc would give it.
    pub fn command(&self, words: &[String]) -> Command {
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .envs(self.variables.iter().cloned());
        command.env("LC_ALL", "C").stdin(Stdio::null());
        command
    }

    /// Splits a line as the shell would, with nvcc's own variables.
    pub fn words(&self, line: &str) -> Vec<String> {
        // `cmd` drops the quotes around a whole command, and knows neither `'` nor `$`.
        let inner = line
            .strip_prefix("\"\"")
            .and(line.trim_end().get(1..))
            .and_then(|it| it.strip_suffix('"'));
        let line = inner.filter(|_| cfg!(windows)).unwrap_or(line);
        let mut words = Vec::new();
        let (mut word, mut quote) = (None::<String>, None);
        let mut chars = line.chars().peekable();
        while let Some(next) = chars.next() {
            match (next, quote) {
                (' ' | '\t', None) => words.extend(word.take()),
                ('"' | '\'', None) if next == '"' || cfg!(unix) => {
                    quote = Some(next);
                    word.get_or_insert_default();
                }
                _ if quote == Some(next) => quote = None,
                ('\\', None | Some('"')) if cfg!(unix) => {
                    let escaped = chars.next_if(|&it| quote.is_none() || "\\\"$`".contains(it));
                    word.get_or_insert_default().push(escaped.unwrap_or('\\'));
                }
                ('$', None | Some('"')) if cfg!(unix) => {
                    let name: String =
                        std::iter::from_fn(|| chars.next_if(|&it| is_name_char(it))).collect();
                    let value = self.variable(&name).map_or(format!("${name}"), Into::into);
                    word.get_or_insert_default().push_str(&value);
                }
                _ => word.get_or_insert_default().push(next),
            }
        }
        words.extend(word);
        words
    }
}

fn is_name_char(it: char) -> bool {
    it.is_ascii_alphanumeric() || it == '_'
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn commands_are_split_and_expanded_as_by_the_shell() {
        let dry_run = DryRun::parse(
            "nvcc warning : old\n#$ CICC_PATH=/a b/bin\n\
             #$ \"$CICC_PATH/cicc\" -ftz=0  --name \"x\\\"y\" '$z' \"\"\n#$ ptxas -m64",
        );
        assert_eq!(dry_run.variable("CICC_PATH"), Some("/a b/bin"));
        assert_eq!(
            dry_run.commands[0],
            ["/a b/bin/cicc", "-ftz=0", "--name", "x\"y", "$z", ""]
        );
        assert_eq!(dry_run.arguments("ptxas").unwrap(), ["-m64"]);
    }
}
