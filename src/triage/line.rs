//! Reads one line of a log: `<time> <lane> <text>`, or a JSON object.

use std::borrow::Cow;

use super::json_line;
use super::stamp::{self, Year, first_word};
use crate::time::Micros;

/// The one character that stands for `ESC [`.
const CONTROL_SEQUENCE: char = '\u{9b}';
/// The lane of a line that names none.
pub const NO_LANE: &str = "-";

#[derive(Debug, PartialEq)]
pub struct Line<'a> {
    pub at: Micros,
    pub lane: Cow<'a, str>,
    /// Trimmed, and [`plain`].
    pub text: Cow<'a, str>,
    /// The spaces that the text was trimmed of.
    pub indent: usize,
    /// True where it stands for a traceback, or its level is fatal.
    pub is_crash: bool,
}

impl Line<'_> {
    pub fn into_owned(self) -> Line<'static> {
        Line { lane: self.lane.into_owned().into(), text: self.text.into_owned().into(), ..self }
    }

    /// A line that has no time and lane of its own, with those that it is given.
    pub fn bare(bytes: &[u8], at: Micros, lane: &str) -> Option<Line<'static>> {
        let line = plain(str::from_utf8(bytes).ok()?);
        let (text, indent) = (line.trim().to_owned().into(), line.len() - line.trim_start().len());
        Some(Line { at, lane: lane.to_owned().into(), text, indent, is_crash: false })
    }
}

/// The text with any white space as spaces, and without escape sequences or other control characters.
pub fn plain(text: &str) -> Cow<'_, str> {
    let is_odd_space = |c: char| c.is_whitespace() && c != ' ';
    // With no early exit, the compiler checks many bytes at a time. Most lines end here.
    let is_printable_ascii = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if is_printable_ascii || !text.contains(|c: char| c.is_control() || is_odd_space(c)) {
        return text.into();
    }
    let spaced = text.replace(is_odd_space, " ").replace(CONTROL_SEQUENCE, "\x1b[");
    let stripped = if spaced.contains('\x1b') { strip_ansi_escapes::strip_str(spaced) } else { spaced };
    stripped.replace(char::is_control, "").into()
}

/// `Ok(None)` for a blank line, and why for a malformed one.
pub type Parsed<'a> = Result<Option<Line<'a>>, &'static str>;

/// A line that starts with a syslog time needs a `year`.
pub fn parse(bytes: &[u8], year: Option<Year>) -> Parsed<'_> {
    match plain(str::from_utf8(bytes).map_err(|_| "not valid UTF-8")?) {
        Cow::Borrowed(line) => parse_plain(line, year),
        Cow::Owned(line) => Ok(parse_plain(&line, year)?.map(Line::into_owned)),
    }
}

fn parse_plain(line: &str, year: Option<Year>) -> Parsed<'_> {
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.is_empty() {
        return Ok(None);
    }
    if line.starts_with('{') {
        return json_line::parse(line).map(Some);
    }
    let (at, rest) = stamp::read(line, year)?;
    let (lane, text) = first_word(rest);
    if text.is_empty() {
        return Err("it needs a lane and a text after the time");
    }
    let indent = rest.len() - lane.len() - text.len() - 1;
    Ok(Some(Line { at, lane: lane.into(), text: text.into(), indent, is_crash: false }))
}
