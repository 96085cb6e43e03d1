//! Reads one line of a log: `<time> <lane> <text>`.

use std::borrow::Cow;

use super::stamp::{self, Year, first_word};
use crate::time::Micros;

/// The one character that stands for `ESC [`.
const CONTROL_SEQUENCE: char = '\u{9b}';

#[derive(Debug, PartialEq)]
pub struct Line<'a> {
    pub at: Micros,
    pub lane: Cow<'a, str>,
    /// Trimmed, and [`plain`].
    pub text: Cow<'a, str>,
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

pub fn parse(bytes: &[u8]) -> Parsed<'_> {
    parse_dated(bytes, None)
}

/// Also reads a line that starts with a syslog time.
pub fn parse_in_year(bytes: &[u8], year: Year) -> Parsed<'_> {
    parse_dated(bytes, Some(year))
}

fn parse_dated(bytes: &[u8], year: Option<Year>) -> Parsed<'_> {
    let owned =
        |Line { at, lane, text }: Line| Line { at, lane: lane.into_owned().into(), text: text.into_owned().into() };
    match plain(str::from_utf8(bytes).map_err(|_| "not valid UTF-8")?) {
        Cow::Borrowed(line) => parse_plain(line, year),
        Cow::Owned(line) => Ok(parse_plain(&line, year)?.map(owned)),
    }
}

fn parse_plain(line: &str, year: Option<Year>) -> Parsed<'_> {
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.is_empty() {
        return Ok(None);
    }
    let (at, rest) = stamp::read(line, year)?;
    let (lane, text) = first_word(rest);
    if text.is_empty() {
        return Err("it needs a lane and a text after the time");
    }
    Ok(Some(Line { at, lane: lane.into(), text: text.into() }))
}
