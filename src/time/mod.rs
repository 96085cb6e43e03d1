//! Instants and durations, both as microseconds.
//!
//! `2026-01-01T01:00:00+01:00`, `2026-01-01 00:00:00`, `1767225600` and `1767225600000` are one instant.

mod format;

use jiff::Timestamp;
use jiff::fmt::rfc2822;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use rusqlite::types::ValueRef;
use serde::{Deserialize, Deserializer};

pub use self::format::{Spelling, TimeFormat, number_in};
use crate::json::{self, Json};

pub type Micros = i64;
pub const SECOND: Micros = 1_000_000;
pub const DAY: Micros = 86_400 * SECOND;

/// An option that gives a length of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span(pub Micros);

impl Span {
    pub fn ago(self) -> Micros {
        now().saturating_sub(self.0)
    }
}

impl serde::Serialize for Span {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0 as f64 / SECOND as f64)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        json::convert(deserializer, "a number of seconds or a span like \"30 days\"", |json| {
            let micros = match json {
                Json::String(text) => parse_duration(text),
                number => parse_duration(&number.as_f64()?.to_string()),
            };
            Some(Ok(Self(micros?)))
        })
    }
}

pub fn now() -> Micros {
    Timestamp::now().as_microsecond()
}

/// A number is Unix time, in the unit that its size implies.
pub fn read(value: ValueRef) -> Option<Micros> {
    match value {
        ValueRef::Text(text) => parse(str::from_utf8(text).ok()?),
        number => from_unix(number_in(number)?),
    }
}

/// A date as a column of such values is read. Without a `format`, a number that could be an Excel day is no date.
pub fn read_date(value: ValueRef, format: Option<TimeFormat>) -> Option<Micros> {
    let Some(count) = number_in(value) else { return read(value) };
    match (format, TimeFormat::lookalike(count)) {
        (Some(format), _) => format.read(count),
        // Apple's range is also Unix time before 2001.
        (None, None | Some(TimeFormat::Apple)) => from_unix(count),
        (None, Some(TimeFormat::Excel)) => None,
        // As Unix time these fall in 1970 or after 2350, which no application means.
        (None, Some(format)) => format.read(count),
    }
}

fn from_unix(count: f64) -> Option<Micros> {
    TimeFormat::unix(count).read(count)
}

pub fn parse(text: &str) -> Option<Micros> {
    let text = text.trim();
    if let Ok(count) = text.parse() {
        return from_unix(count);
    }
    let from_mail = || Some(rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?.as_microsecond());
    parse_iso(text).or_else(|| parse_with_zone(text)).or_else(|| parse_go(text)).or_else(from_mail)
}

/// A zone after a space, as in `10:00:00 +0100` and `10:00:00 UTC`.
fn parse_with_zone(text: &str) -> Option<Micros> {
    let (stamp, zone) = text.rsplit_once(' ')?;
    let is_utc = ["utc", "gmt", "z"].iter().any(|name| zone.eq_ignore_ascii_case(name));
    let zone = if is_utc { "Z" } else { zone.starts_with(['+', '-']).then_some(zone)? };
    parse_iso(&format!("{}{zone}", stamp.trim_end()))
}

/// Go's `Time.String()`: `2026-01-01 01:00:00.5 +0100 CET m=+0.01`.
fn parse_go(text: &str) -> Option<Micros> {
    let text = text.split_once(" m=").map_or(text, |(stamp, _monotonic)| stamp);
    match text.split(' ').collect::<Vec<_>>()[..] {
        [date, clock, offset, _zone] if offset.starts_with(['+', '-']) => parse_iso(&format!("{date}T{clock}{offset}")),
        _ => None,
    }
}

fn parse_iso(text: &str) -> Option<Micros> {
    let pieces = Pieces::parse(text).ok()?;
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    Some(pieces.to_numeric_offset().unwrap_or(Offset::UTC).to_timestamp(civil).ok()?.as_microsecond())
}

fn timestamp(at: Micros) -> Timestamp {
    Timestamp::from_microsecond(at).unwrap_or_default()
}

/// Like `2026-01-01T00:00:00Z`, with a fraction only where there is one.
pub fn iso(at: Micros) -> String {
    timestamp(at).to_string()
}

pub fn iso_now() -> String {
    iso(now() / SECOND * SECOND)
}

/// Like `20260101T000000Z`, which is safe in a file name.
pub fn compact(at: Micros) -> String {
    timestamp(at).strftime("%Y%m%dT%H%M%SZ").to_string()
}

/// Reads `30 days`, `1 hour 30 minutes`, `2w` or a bare count of seconds. A month is 30 days, a year 365.
pub fn parse_duration(text: &str) -> Option<Micros> {
    let seconds = text.trim().parse::<f64>().ok().or_else(|| seconds_in(&text.to_lowercase()))?;
    (seconds >= 0.0 && seconds.is_finite()).then_some((seconds * 1e6).round() as Micros)
}

fn seconds_in(text: &str) -> Option<f64> {
    let mut rest = text.trim();
    let mut total = None;
    while !rest.is_empty() {
        let (count, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let after = after.trim_start();
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(after.len()));
        let unit = match unit {
            "s" | "sec" | "secs" | "second" | "seconds" => 1,
            "m" | "min" | "mins" | "minute" | "minutes" => 60,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3_600,
            "d" | "day" | "days" => 86_400,
            "w" | "week" | "weeks" => 7 * 86_400,
            "month" | "months" => 30 * 86_400,
            "y" | "year" | "years" => 365 * 86_400,
            _ => return None,
        };
        total = Some(total.unwrap_or(0.0) + count.parse::<f64>().ok()? * f64::from(unit));
        rest = after.trim_start_matches([' ', ',']);
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW_YEAR: Micros = 1_767_225_600 * SECOND;

    #[test]
    fn spellings_of_one_instant_agree() {
        for text in [
            "2026-01-01T00:00:00Z",
            "2026-01-01t00:00:00z",
            "2026-01-01 00:00:00",
            "2026-01-01T01:00:00+01:00",
            "2025-12-31 19:00:00 -0500",
            "2026-01-01 00:00:00,000 UTC",
            "20260101T000000Z",
            "2026-01-01",
            " 1767225600 ",
            "1767225600000",
            "1767225600000000",
            "1767225600000000000",
            "Thu, 01 Jan 2026 01:00:00 +0100",
            "2026-01-01 01:00:00 +0100 CET m=+0.01",
        ] {
            assert_eq!(parse(text), Some(NEW_YEAR), "{text}");
        }
        for text in ["", "yesterday", "2026-13-01", "01/02/2026", "nan", "1e300"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn durations() {
        assert_eq!(parse_duration("30 Days"), Some(30 * DAY));
        assert_eq!(parse_duration("1h 30m"), Some(5_400 * SECOND));
        assert_eq!(parse_duration("90"), Some(90 * SECOND));
        for text in ["", "-1 day", "days", "3 fortnights", "inf"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }

    #[test]
    fn a_spelling_writes_what_it_read() {
        for text in ["2026-01-01 00:00:00", "2026-01-01T00:00:00.000Z", "2026-01-01T00:00:00.000000+00:00"] {
            assert_eq!(Spelling::of(text.into(), None).unwrap().write(NEW_YEAR), text.to_owned().into());
        }
    }
}
