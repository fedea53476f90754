//! What a kernel takes of a device.

use std::{fmt, str::FromStr};

use crate::{parse, parse::ParseError};

/// The resources of one kernel in one cubin, as ptxas reports them. Sizes are in bytes.
///
/// Stored as one line, such as `registers=32 shared=1024`, with zeros left out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    /// Registers for each thread.
    pub registers: u32,
    /// Static shared memory for each block.
    pub shared: u32,
    /// Stack frame for each thread.
    pub stack: u32,
    /// Stores of spilled registers.
    pub spill_stores: u32,
    /// Loads of spilled registers.
    pub spill_loads: u32,
}

impl Usage {
    fn fields(&mut self) -> [(&'static str, &mut u32); 5] {
        [
            ("registers", &mut self.registers),
            ("shared", &mut self.shared),
            ("stack", &mut self.stack),
            ("spill-stores", &mut self.spill_stores),
            ("spill-loads", &mut self.spill_loads),
        ]
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for (name, &mut value) in { *self }.fields() {
            if value != 0 {
                write!(f, "{separator}{name}={value}")?;
                separator = " ";
            }
        }
        Ok(())
    }
}

impl FromStr for Usage {
    type Err = ParseError;

    /// Skips the names that it does not know, so that later versions can add some.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let invalid = || parse::error(text, "a resource list such as `registers=32 shared=1024`");
        let mut usage = Self::default();
        for pair in text.split_ascii_whitespace() {
            let (name, value) = pair.split_once('=').ok_or_else(invalid)?;
            if let Some((_, field)) = usage.fields().into_iter().find(|(it, _)| *it == name) {
                *field = parse::digits(value).ok_or_else(invalid)?;
            }
        }
        Ok(usage)
    }
}
