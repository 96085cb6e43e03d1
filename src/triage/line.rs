//! Reads one line of a log: `<time> <lane> <text>`.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::time::{self, Micros};

/// Fewer digits than this at the start of a line are a counter, not Unix seconds.
const SHORTEST_UNIX_TIME: usize = 9;

static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[a-zA-Z]").expect("the pattern is valid"));

#[derive(Debug, PartialEq)]
pub struct Line<'a> {
    pub at: Micros,
    pub lane: Cow<'a, str>,
    /// Trimmed, with any white space as spaces and without colour codes.
    pub text: Cow<'a, str>,
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// `Ok(None)` for a blank line, and why for a malformed one.
pub fn parse(bytes: &[u8]) -> Result<Option<Line<'_>>, &'static str> {
    let line = str::from_utf8(bytes).map_err(|_| "not valid UTF-8")?;
    if !line.contains('\x1b') {
        return parse_plain(line);
    }
    let owned =
        |Line { at, lane, text }: Line| Line { at, lane: lane.into_owned().into(), text: text.into_owned().into() };
    Ok(parse_plain(&COLOUR.replace_all(line, ""))?.map(owned))
}

fn parse_plain(line: &str) -> Result<Option<Line<'_>>, &'static str> {
    // Truncating a log that its writer did not open for appending leaves a run of NULs before the next line.
    let line = line.trim_start_matches(['\u{feff}', '\0']).trim();
    if line.is_empty() {
        return Ok(None);
    }
    let (at, rest) = leading_time(line)?;
    let (lane, text) = first_word(rest);
    if text.is_empty() {
        return Err("it needs a lane and a text after the time");
    }
    let is_odd_space = |c: char| c.is_whitespace() && c != ' ';
    let text = if text.contains(is_odd_space) { text.replace(is_odd_space, " ").into() } else { text.into() };
    Ok(Some(Line { at, lane: lane.into(), text }))
}

/// The offset of a zone's name, or `Some(None)` for one that stands for several.
fn zone_named(name: &str) -> Option<Option<&'static str>> {
    Some(Some(match name {
        "UTC" | "utc" | "GMT" | "Z" => "Z",
        "CET" => "+01",
        "CEST" | "EET" => "+02",
        "EEST" | "MSK" => "+03",
        "JST" | "KST" => "+09",
        "AEST" => "+10",
        "AEDT" => "+11",
        "EDT" => "-04",
        "EST" | "CDT" => "-05",
        "MDT" => "-06",
        "MST" | "PDT" => "-07",
        "PST" => "-08",
        "BST" | "CST" | "IST" => return Some(None),
        _ => return None,
    }))
}

/// A time is one word, or a date and a clock. An offset and a zone's name may each follow as a further word.
fn leading_time(line: &str) -> Result<(Micros, &str), &'static str> {
    const NO_TIME: &str = "it does not start with an ISO 8601 time";
    let word = |text| {
        let (word, rest) = first_word(text);
        (word.trim_matches(['[', ']']), rest)
    };
    let (first, mut rest) = word(line);
    let mut stamp = Cow::Borrowed(first);
    let (clock, after) = word(rest);
    let hour = clock.split_once(':').map(|(hour, _)| hour).filter(|hour| hour.len() <= 2 && hour.parse::<u8>().is_ok());
    if let Some(hour) = hour.filter(|_| first.len() == "2026-01-01".len()) {
        (stamp, rest) = (format!("{first} {}{clock}", &"0"[..2 - hour.len()]).into(), after);
    } else if first.len() == "20260101000000".len() && first.bytes().all(|byte| byte.is_ascii_digit()) {
        stamp = format!("{}T{}", &first[..8], &first[8..]).into();
    }
    let in_zone = |zone: &str| time::parse(&format!("{stamp} {zone}"));
    let (zone, after) = word(rest);
    if let Some(at) = Some(zone).filter(|zone| zone.starts_with(['+', '-'])).and_then(in_zone) {
        let (name, after_name) = word(after);
        return Ok((at, if zone_named(name).is_some() { after_name } else { after }));
    }
    // After a time that has its own zone, such a word is the lane.
    if let Some(offset) = zone_named(zone).filter(|_| in_zone("Z").is_some()) {
        let offset = offset.ok_or("its zone's name stands for several zones; write the offset, like +01:00")?;
        return Ok((in_zone(offset).ok_or(NO_TIME)?, after));
    }
    let is_long_enough = stamp.split('.').next().unwrap_or_default().len() >= SHORTEST_UNIX_TIME;
    Ok((time::parse(&stamp).filter(|_| is_long_enough).ok_or(NO_TIME)?, rest))
}
