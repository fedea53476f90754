//! A tuning file on disk.
//!
//! A choice is only ever added at the end, under the file's lock. So what other processes and people have
//! written stays as it is, with its comments.

use std::{
    fs,
    fs::File,
    io,
    io::{ErrorKind, Read, Write},
    path::Path,
};

use super::format::{self, Choices, Question};
use crate::error::Error;

/// About 40,000 choices.
const MAX_BYTES: usize = 16 << 20;

/// The choices in the file at `path`, and none if there is no such file.
pub(super) fn read(path: &Path) -> Result<Choices, Error> {
    let locked = || {
        let file = open(path, File::options().read(true))?;
        file.lock_shared()?;
        Ok(file)
    };
    match locked() {
        Ok(file) => Ok(load(path, &file)?.1),
        Err::<_, io::Error>(error) if error.kind() == ErrorKind::NotFound => Ok(Choices::new()),
        Err(error) => Err(failure("read", path, error)),
    }
}

/// Adds a choice unless the file has one for `question`, and gives the one that it then has.
pub(super) fn add(path: &Path, question: &Question, best: usize) -> Result<usize, Error> {
    let failed = |error| failure("write", path, error);
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .map_err(failed)?;
    let mut file =
        open(path, File::options().read(true).write(true).create(true)).map_err(failed)?;
    file.lock().map_err(failed)?;
    let (text, choices) = load(path, &file)?;
    if let Some(&earlier) = choices.get(question) {
        return Ok(earlier);
    }

    let mut more = String::new();
    if !text.is_empty() && !text.ends_with('\n') {
        more.push('\n');
    }
    if choices.is_empty() && format::is_blank(&text) {
        more += format::HEADER;
    }
    more += &format::entry(question, best);
    // The result must be readable too. It would not be past the limit, or after an inline `choice = [...]`.
    parse(path, format!("{text}{more}").into_bytes())?;
    if let Err(error) = file
        .write_all(more.as_bytes())
        .and_then(|()| file.sync_data())
    {
        // A full disk must not leave half a choice.
        _ = file.set_len(text.len() as u64);
        return Err(failed(error));
    }
    Ok(best)
}

fn open(path: &Path, options: &fs::OpenOptions) -> io::Result<File> {
    // Opening a pipe would wait for its other end.
    if fs::metadata(path).is_ok_and(|it| !it.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    options.open(path)
}

/// Reads `file` to its end.
fn load(path: &Path, file: &File) -> Result<(String, Choices), Error> {
    let mut bytes = Vec::new();
    let read = file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| failure("read", path, error))?;
    parse(path, bytes)
}

fn parse(path: &Path, bytes: Vec<u8>) -> Result<(String, Choices), Error> {
    let origin = path.display().to_string();
    let damaged = |reason| Error::TuningFile {
        origin: origin.clone(),
        reason,
    };
    if bytes.len() > MAX_BYTES {
        return Err(damaged(format!(
            "the limit is {} MiB; round the keys more coarsely",
            MAX_BYTES >> 20
        )));
    }
    let text =
        String::from_utf8(bytes).map_err(|error| damaged(format!("{error}; save it as UTF-8")))?;
    let choices = format::parse(&origin, &text)?;
    Ok((text, choices))
}

pub(super) fn failure(verb: &str, path: &Path, error: io::Error) -> Error {
    let action = format!("{verb} the tuning file {}", path.display());
    Error::Io { action, error }
}
