//! A tuning file on disk.
//!
//! A choice is only ever added at the end, under the file's lock. So what other processes and people have
//! written stays as it is, with its comments.

use std::{
    fs,
    fs::File,
    io,
    io::{ErrorKind, Read, Write},
    path,
    path::{Path, PathBuf},
};

use super::format::{self, Choices, Question};
use crate::error::Error;

/// About 40,000 choices.
const MAX_BYTES: usize = 16 << 20;

/// A tuning file, and its content when it was last read. It is parsed again only if that has changed.
pub(super) struct TuningFile {
    pub(super) path: PathBuf,
    text: String,
    choices: Choices,
}

impl TuningFile {
    /// Reads nothing yet. A later change of the working directory does not move the file.
    pub(super) fn new(path: &Path) -> Result<Self, Error> {
        Ok(Self {
            path: path::absolute(path).map_err(|error| failure("find", path, error))?,
            text: String::new(),
            choices: Choices::new(),
        })
    }

    /// The choices that the file has now, and none if it does not exist.
    pub(super) fn read(&mut self) -> Result<&Choices, Error> {
        let file = open(&self.path, File::options().read(true));
        match file.and_then(|file| file.lock_shared().map(|()| file)) {
            Ok(file) => self.load(&file)?,
            Err(error) if error.kind() == ErrorKind::NotFound => self.load(io::empty())?,
            Err(error) => return Err(failure("read", &self.path, error)),
        }
        Ok(&self.choices)
    }

    /// Adds a choice unless the file has one for `question`, and gives the one that it then has.
    pub(super) fn add(&mut self, question: &Question, best: usize) -> Result<usize, Error> {
        let locked = || {
            self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let file = open(
                &self.path,
                File::options().read(true).write(true).create(true),
            )?;
            file.lock().map(|()| file)
        };
        let mut file = locked().map_err(|error| failure("write", &self.path, error))?;
        self.load(&file)?;
        if let Some(&earlier) = self.choices.get(question) {
            return Ok(earlier);
        }

        let (text, end) = (format::append(&self.text, question, best), self.text.len());
        self.check_size(text.len())?;
        let choices = format::parse("", &text).map_err(|_| {
            self.damaged("nothing can be added to `choice = [...]`; write each choice as a `[[choice]]` table")
        })?;
        let written = file.write_all(&text.as_bytes()[end..]);
        if let Err(error) = written.and_then(|()| file.sync_data()) {
            // A full disk must not leave half a choice.
            _ = file.set_len(end as u64);
            return Err(failure("write", &self.path, error));
        }
        (self.text, self.choices) = (text, choices);
        Ok(best)
    }

    /// Reads `file` to its end.
    fn load(&mut self, file: impl Read) -> Result<(), Error> {
        let mut bytes = Vec::new();
        let read = file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        self.check_size(read.map_err(|error| failure("read", &self.path, error))?)?;
        if bytes != self.text.as_bytes() {
            let text = String::from_utf8(bytes);
            let text = text.map_err(|error| self.damaged(format!("{error}; save it as UTF-8")))?;
            self.choices = format::parse(&self.path.display().to_string(), &text)?;
            self.text = text;
        }
        Ok(())
    }

    fn check_size(&self, bytes: usize) -> Result<(), Error> {
        if bytes > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(self.damaged(format!(
                "the limit is {limit} MiB; round the keys more coarsely"
            )));
        }
        Ok(())
    }

    fn damaged(&self, reason: impl Into<String>) -> Error {
        Error::TuningFile {
            origin: self.path.display().to_string(),
            reason: reason.into(),
        }
    }
}

fn open(path: &Path, options: &fs::OpenOptions) -> io::Result<File> {
    // Opening a pipe would wait for its other end.
    if fs::metadata(path).is_ok_and(|it| !it.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    options.open(path)
}

fn failure(verb: &str, path: &Path, error: io::Error) -> Error {
    let action = format!("{verb} the tuning file {}", path.display());
    Error::Io { action, error }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::{
        collection::vec,
        prelude::*,
        sample::{Index, select},
        test_runner::{RngSeed, TestRunner},
    };

    use super::{format::tests::question, *};

    /// What an edit inserts: TOML's punctuation, the file's own words, and awkward values.
    const PIECES: &[&str] = &[
        "",
        "\n",
        "\r\n",
        "\r",
        " ",
        "#",
        "\"",
        "'",
        "\"\"\"",
        "\\",
        "\\u0000",
        "[",
        "]",
        "{",
        "}",
        ",",
        "=",
        ".",
        ";",
        "-",
        "0",
        "9223372036854775808",
        "\0",
        "\u{feff}",
        "é",
        "format = 1\n",
        "[[choice]]\n",
        "[choice]\n",
        "choice = []\n",
        "\"a\", ",
        "device=",
        "artifacts=",
    ];

    fn written(choices: &Choices) -> String {
        let add = |text: String, (question, &best)| format::append(&text, question, best);
        choices.iter().fold(String::new(), add)
    }

    /// Checks what must hold of a file with any `bytes`, and returns whether it could be read.
    fn check(path: &Path, bytes: &[u8]) -> bool {
        fs::write(path, bytes).unwrap();
        let read = || TuningFile::new(path).unwrap().read().cloned();
        let (before, new) = (read(), question("new", vec!["x".into()], vec![7]));
        if let Ok(choices) = &before {
            assert_eq!(&format::parse("", &written(choices)).unwrap(), choices);
        }

        match TuningFile::new(path).unwrap().add(&new, 0) {
            Ok(_) => {
                let mut expected = before.as_ref().unwrap().clone();
                expected.insert(new, 0);
                assert_eq!(read().unwrap(), expected);
                assert!(fs::read(path).unwrap().starts_with(bytes));
            }
            Err(Error::TuningFile { .. }) => assert_eq!(fs::read(path).unwrap(), bytes),
            Err(other) => panic!("{other}"),
        }
        before.is_ok()
    }

    #[test]
    fn an_edited_file_reads_back_and_takes_a_choice_or_is_refused_and_left_alone() {
        const CASES: u32 = 2000;
        let names = || vec!["a".into(), "b".into()];
        let seed = written(&Choices::from([
            (question("scale", names(), vec![4, usize::MAX]), 1),
            (question("sum", names(), vec![]), 0),
        ]));
        let piece = prop_oneof![
            select(PIECES).prop_map(|it| it.as_bytes().to_vec()),
            vec(any::<u8>(), 1..3)
        ];
        let edits = vec(
            (any::<Index>(), select(&[0, 0, 1, 2, 12, 200][..]), piece),
            1..4,
        );

        let (folder, readable) = (tempfile::tempdir().unwrap(), Cell::new(0));
        let mut runner = TestRunner::new(ProptestConfig {
            cases: CASES,
            rng_seed: RngSeed::Fixed(20),
            failure_persistence: None,
            ..Default::default()
        });
        let outcome = runner.run(&edits, |edits| {
            let mut bytes = seed.clone().into_bytes();
            for (at, removed, piece) in edits {
                let start = at.index(bytes.len() + 1);
                bytes.splice(start..bytes.len().min(start + removed), piece);
            }
            let is_readable = check(&folder.path().join("tuning.toml"), &bytes);
            readable.set(readable.get() + u32::from(is_readable));
            Ok(())
        });
        outcome.unwrap();
        assert!(
            (CASES / 50..CASES / 2).contains(&readable.get()),
            "{readable:?}"
        );
    }

    #[test]
    fn an_inline_list_of_choices_is_read_and_says_why_it_takes_no_more() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tuning.toml");
        assert!(check(&path, b"format = 1\nchoice = []\n"));

        let new = question("new", vec!["x".into()], vec![]);
        let error = TuningFile::new(&path).unwrap().add(&new, 0).unwrap_err();
        assert!(
            error.to_string().contains("as a `[[choice]]` table"),
            "{error}"
        );
    }
}
