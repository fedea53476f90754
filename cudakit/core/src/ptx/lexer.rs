//! PTX as tokens, with a fast way past the blocks that make up most of a file.

use std::ops::Range;

use super::{Error, ErrorKind};

/// A cursor over PTX text.
///
/// A token is a directive (`.param`), a name, a number, a quoted string or one mark of punctuation.
#[derive(Debug)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    /// Where each of [`MARKS`] was last found, so that no byte is searched twice for one mark.
    marks: [Option<usize>; 4],
}

/// All that can open, close or hide a brace.
const MARKS: [char; 4] = ['{', '}', '/', '"'];

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            text,
            at: 0,
            marks: [None; 4],
        }
    }

    pub(super) fn next(&mut self) -> Option<&'a str> {
        self.next_span().map(|span| &self.text[span])
    }

    pub(super) fn peek(&mut self) -> Option<&'a str> {
        let span = self.next_span()?;
        self.at = span.start;
        Some(&self.text[span])
    }

    /// Takes the next token if it is `token`.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.peek() == Some(token) && {
            self.at += token.len();
            true
        }
    }

    pub(super) fn next_span(&mut self) -> Option<Range<usize>> {
        let bytes = self.text.as_bytes();
        loop {
            let start = self.at;
            if start >= bytes.len() {
                return None;
            }
            self.at += 1;
            match bytes[start] {
                b' ' | b'\t' | b'\r' | b'\n' | 0x80.. => continue,
                b'/' if self.skip_comment() => continue,
                b'"' => self.skip_string(),
                first @ (b'.' | b'_' | b'$' | b'%' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z') => {
                    while self.at < bytes.len() {
                        match bytes[self.at] {
                            b'_' | b'$' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => self.at += 1,
                            b'.' if first.is_ascii_digit() => self.at += 1,
                            _ => break,
                        }
                    }
                }
                _ => {}
            }
            return Some(start..self.at);
        }
    }

    /// Moves past the `}` that closes the `{` just taken.
    ///
    /// This jumps from mark to mark with `str::find`, whose search for one character is compiled
    /// into the standard library and so is fast in an unoptimised build script too.
    pub(super) fn skip_block(&mut self) -> Result<(), Error> {
        let opened = self.at;
        let mut depth = 1_usize;
        while depth > 0 {
            let next = self.mark(0).min(self.mark(1));
            let next = next.min(self.mark(2)).min(self.mark(3));
            if next == self.text.len() {
                self.at = opened;
                return Err(self.error(ErrorKind::Unclosed));
            }
            self.at = next + 1;
            match self.text.as_bytes()[next] {
                b'{' => depth += 1,
                b'}' => depth -= 1,
                b'"' => self.skip_string(),
                _ => _ = self.skip_comment(),
            }
        }
        Ok(())
    }

    /// Skips a block, and returns the span between its braces.
    pub(super) fn skip_body(&mut self) -> Result<Range<usize>, Error> {
        let start = self.at;
        self.skip_block().map(|()| start..self.at - 1)
    }

    /// An error on the current line.
    pub(super) fn error(&self, kind: ErrorKind) -> Error {
        let before = &self.text.as_bytes()[..self.at];
        Error {
            line: 1 + before.iter().filter(|&&byte| byte == b'\n').count(),
            kind,
        }
    }

    /// The position of the next `MARKS[index]`, or the end of the text.
    fn mark(&mut self, index: usize) -> usize {
        match self.marks[index] {
            Some(found) if found >= self.at => found,
            _ => {
                let found = self.find(MARKS[index]);
                self.marks[index] = Some(found);
                found
            }
        }
    }

    fn find(&self, mark: char) -> usize {
        match self.text[self.at..].find(mark) {
            Some(offset) => self.at + offset,
            None => self.text.len(),
        }
    }

    /// Moves past a comment, if the `/` just taken starts one.
    fn skip_comment(&mut self) -> bool {
        match self.text.as_bytes().get(self.at) {
            Some(b'/') => self.at = self.find('\n'),
            Some(b'*') => {
                let body = self.at + 1;
                self.at = match self.text[body..].find("*/") {
                    Some(offset) => body + offset + 2,
                    None => self.text.len(),
                };
            }
            _ => return false,
        }
        true
    }

    /// Moves past the string whose `"` was just taken. It ends with its line at the latest.
    ///
    /// A backslash escapes nothing: producers write Windows paths as they are.
    fn skip_string(&mut self) {
        let rest = &self.text.as_bytes()[self.at..];
        let end = rest.iter().position(|&byte| matches!(byte, b'"' | b'\n'));
        self.at += end.map_or(rest.len(), |end| end + 1);
    }
}
