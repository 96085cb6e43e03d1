//! Reads one line of a log: `<time> <lane> <text>`.

use std::borrow::Cow;

use crate::time::{self, Micros};

/// Fewer digits than this at the start of a line are a counter, not Unix seconds.
const SHORTEST_UNIX_TIME: usize = 9;

#[derive(Debug, PartialEq)]
pub struct Line<'a> {
    pub at: Micros,
    pub lane: &'a str,
    /// Trimmed, with tabs as spaces.
    pub text: Cow<'a, str>,
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// `Ok(None)` for a blank line, and why for a malformed one.
pub fn parse(bytes: &[u8]) -> Result<Option<Line<'_>>, &'static str> {
    let line = str::from_utf8(bytes).map_err(|_| "not valid UTF-8")?;
    // Truncating a log that its writer did not open for appending leaves a run of NULs before the next line.
    let line = line.trim_start_matches(['\u{feff}', '\0']).trim();
    if line.is_empty() {
        return Ok(None);
    }
    let (at, rest) = leading_time(line).ok_or("it does not start with an ISO 8601 time")?;
    let (lane, text) = first_word(rest);
    if text.is_empty() {
        return Err("it needs a lane and a text after the time");
    }
    Ok(Some(Line { at, lane, text: if text.contains('\t') { text.replace('\t', " ").into() } else { text.into() } }))
}

/// A time is one word, or a date and a clock, and either can have its zone as a further word.
fn leading_time(line: &str) -> Option<(Micros, &str)> {
    let (first, mut rest) = first_word(line);
    let mut stamp = Cow::Borrowed(first.trim_matches(['[', ']']));
    let (clock, after) = first_word(rest);
    if stamp.len() == "2026-01-01".len()
        && clock.as_bytes().get(2) == Some(&b':')
        && clock.starts_with(|c: char| c.is_ascii_digit())
    {
        (stamp, rest) = (format!("{stamp} {}", clock.trim_end_matches(']')).into(), after);
    }
    let (zone, after) = first_word(rest);
    let zone = zone.trim_end_matches(']');
    if (matches!(zone, "UTC" | "GMT" | "Z") || zone.starts_with(['+', '-']) && zone.len() >= "+0100".len())
        && let Some(at) = time::parse(&format!("{stamp} {zone}"))
    {
        return Some((at, after));
    }
    let whole_part = stamp.split('.').next().unwrap_or_default();
    if whole_part.len() < SHORTEST_UNIX_TIME {
        return None;
    }
    Some((time::parse(&stamp)?, rest))
}
