//! The terminal, used as Cargo uses it: reports on standard output, all else on standard error.

use std::{
    fmt::Display,
    io::{self, Write},
};

use clap::{
    ColorChoice,
    builder::styling::{AnsiColor, Style, Styles},
};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::{
    error::{Error, IoContext, Result},
    support::env::Env,
};

pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(super) const STRONG: Style = Style::new().bold();
const LITERAL: Style = AnsiColor::Cyan.on_default().bold();

pub(super) const HELP_STYLES: Styles = Styles::styled()
    .header(GOOD)
    .usage(GOOD)
    .literal(LITERAL)
    .placeholder(AnsiColor::Cyan.on_default());

pub(super) struct Shell {
    is_quiet: bool,
    is_json: bool,
}

impl Shell {
    pub fn new(color: ColorChoice, is_quiet: bool, is_json: bool) -> Self {
        let from_cargo = || Env::untracked("CARGO_TERM_COLOR")?.to_str()?.parse().ok();
        match if color == ColorChoice::Auto {
            from_cargo().unwrap_or(color)
        } else {
            color
        } {
            ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
            // This heeds NO_COLOR, and whether a stream is a terminal.
            ColorChoice::Auto => {}
        }
        Self { is_quiet, is_json }
    }

    pub fn status(&self, verb: &str, message: impl Display) {
        if !self.is_quiet {
            self.say(format_args!("{GOOD}{verb:>12}{GOOD:#} {message}"));
        }
    }

    pub fn warn(&self, message: impl Display) {
        if !self.is_quiet {
            self.say(format_args!("{WARNING}warning{WARNING:#}: {message}"));
        }
    }

    pub fn error(&self, error: &Error) {
        let message = error.for_terminal();
        match message.strip_prefix("error:") {
            Some(rest) => self.say(format_args!("{BAD}error{BAD:#}:{rest}")),
            None => self.say(message),
        }
    }

    /// Prints a line to standard error. A failure is ignored, since it could not be reported either.
    pub fn say(&self, message: impl Display) {
        let _ = writeln!(anstream::stderr(), "{message}");
    }

    /// Prints a command's report, as text or as JSON.
    pub fn report(&self, report: &(impl Serialize + Display)) -> Result<()> {
        if self.is_json {
            self.json(report)
        } else {
            self.print(report)
        }
    }

    /// Prints `report` if `--json` was given. It is for commands that otherwise print only status lines.
    pub fn json(&self, report: &impl Serialize) -> Result<()> {
        if !self.is_json {
            return Ok(());
        }
        let text = serde_json::to_string_pretty(report).map_err(io::Error::other);
        self.print(format_args!(
            "{}\n",
            text.cannot("write to", "standard output")?
        ))
    }

    pub fn print(&self, text: impl Display) -> Result<()> {
        match anstream::stdout().write_all(text.to_string().as_bytes()) {
            // The reader, such as `head`, has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result.cannot("write to", "standard output"),
        }
    }

    pub fn is_json(&self) -> bool {
        self.is_json
    }

    /// Lines that are redrawn in place, and show only on a terminal.
    pub fn live_text(&self) -> ProgressBar {
        let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
        ProgressBar::no_length().with_style(style)
    }

    /// A bar that shows only on a terminal.
    pub fn progress_bar(&self) -> ProgressBar {
        if self.is_quiet {
            return ProgressBar::hidden();
        }
        let has_color = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        let style = if has_color { LITERAL } else { Style::new() };
        let template = format!("{style}    Building{style:#} [{{bar:20}}] {{wide_msg}}");
        let style = ProgressStyle::with_template(&template).expect("the template is valid");
        ProgressBar::new(0).with_style(style.progress_chars("=> "))
    }
}

/// `1 area`, `2 areas`.
pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `12.30 KiB`.
pub(super) fn size(bytes: u64) -> String {
    HumanBytes(bytes).to_string()
}

/// A bundle's text, without the control characters that a terminal would obey.
pub(super) fn plain(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
